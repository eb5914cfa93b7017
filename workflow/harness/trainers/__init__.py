"""One module for each trainer, under its name in mlagents_bench/study/trainers.py. A module has:

- a `python3 -m` entry that takes CHANNEL_FD PLAYER PORT FILES_JSON, reads spec.json, trains, writes event files and a
  model under trainer/, and reports through harness.watch;
- `refusal(settings, behaviors)`, which says why it cannot train a probed player under those settings, or None;
- `load(path)`, which turns a saved model into a harness.episodes.Model.
"""

import importlib
from types import ModuleType


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")
