"""The execute stage: runs in, records out. engine.py is the way in, and the rest starts and follows one job."""
