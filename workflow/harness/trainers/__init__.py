"""One module for each trainer, under its name in mlagents_bench/study/trainers.py. A module has:

- a `python3 -m` entry that takes CHANNEL and ARGUMENTS (see arguments.py), reads spec.json, trains, writes event files
  and a model under trainer/, and reports through harness.watch;
- `refusal(settings, behaviors)`, which says why it cannot train a probed player under those settings, or None;
- `load(path)`, which turns a saved model into a harness.episodes.Model. If that needs fewer imports than training
  does, it lies in NAME_model.py.
"""

import importlib.util
from types import ModuleType


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def model_module(name: str) -> ModuleType:
    return module(f"{name}_model" if importlib.util.find_spec(f"{__name__}.{name}_model") else name)
