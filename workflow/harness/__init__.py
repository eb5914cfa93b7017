"""Runs inside a job, on the stack's Python. It starts the trainer, stops it and measures it.

It imports nothing from the driver. contract.py describes the files that go in and come out.
"""
