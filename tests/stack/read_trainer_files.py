"""Runs on the trainer stack: prints the settings that mlagents-learn makes of each file, or null if it refuses it."""

import json
import sys

from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.cli_utils import load_config
from mlagents.trainers.settings import RunOptions, TrainerSettings


def settings(path):
    TrainerSettings.default_override = None
    try:
        return RunOptions.from_dict(load_config(path)).as_dict()
    except Exception:
        return None


register_trainer_plugins()
print(json.dumps([settings(path) for path in sys.argv[1:]]))
