"""Prints the arguments that Stable-Baselines3's algorithms and policies take, with their plain defaults."""

import inspect
import json

from harness.trainers.sb3_model import ALGORITHMS


def arguments(function):
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    return {name: default if isinstance(default, int | float) else None for name, default in defaults.items()}


found = {kind: [arguments(one), arguments(one.policy_aliases["MlpPolicy"])] for kind, one in ALGORITHMS.items()}
print(json.dumps(found))
