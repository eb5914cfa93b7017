"""The analysis stage: it turns a study's collected tables into estimates and codes. `study.py` is the way in.

Nothing here writes a file or builds a sentence. The `report` package does both.
"""
