"""Runs the command as `python -m mlagents_fast`."""

from mlagents_fast.command import main

main()
