"""Runs inside a job, on the trainer stack's Python: starts the trainer, stops it and measures it.

It imports nothing from the driver. contract.py says what goes in and what comes out.
"""
