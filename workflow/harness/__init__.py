"""Runs inside a job, on the trainer stack's Python: starts the trainer, stops it and measures it.

It imports nothing from the driver. `spec.json` goes in and `run.json` comes out.
"""
