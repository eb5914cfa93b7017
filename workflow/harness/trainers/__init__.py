"""One module for each trainer, named as in mlagents_bench/study/trainers.py. Each module must offer three things.

- An entry for `python3 -m`, which takes CHANNEL and ARGUMENTS (see arguments.py). It reads spec.json, trains, writes
  event files and a model under trainer/, and reports through a `harness.monitor.RunMonitor`.
- `refusal(settings, behaviors)`, which says why it cannot train the probed behaviors with those settings, or is None.
- `load(path)`, which turns a saved model into a `harness.episodes.Model`. If that needs fewer imports than training
  does, put it in NAME_model.py.

library_run.py has the player, the clock and the summaries for a trainer that is a library.
"""

import importlib.util
from types import ModuleType


def module(name: str) -> ModuleType:
    """Imports a trainer's module."""
    return importlib.import_module(f"{__name__}.{name}")


def model_module(name: str) -> ModuleType:
    """Imports the module that has a trainer's `load`."""
    return module(f"{name}_model" if importlib.util.find_spec(f"{__name__}.{name}_model") else name)
