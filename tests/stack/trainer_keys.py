"""Runs on the trainer stack: prints the keys and defaults of the trainer's own settings classes."""

import json

import attr
from mlagents.plugins import all_trainer_settings
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers import settings

register_trainer_plugins()
classes = {name: value for name, value in vars(settings).items() if isinstance(value, type) and attr.has(value)}
classes |= all_trainer_settings | {"MemorySettings": settings.NetworkSettings.MemorySettings}
keys = {name: sorted(attr.fields_dict(value)) for name, value in classes.items()}
defaults = settings.RunOptions().as_dict() | {"behavior": settings.TrainerSettings().as_dict()}
print(json.dumps({"keys": keys, "defaults": defaults}))
