"""Usage: fallbacks.py FILE... Prints the features that fall back, for each file that ML-Agents accepts."""

import json
import sys

from mlagents.trainers import learn
from mlagents.trainers.settings import TrainerSettings

from mlagents_fast.factory import unsupported_features

found = {}
for path in sys.argv[1:]:
    TrainerSettings.default_override = None
    try:
        options = learn.parse_command_line([path, "--env=player"])
    except Exception:
        continue
    every = [*options.behaviors.values(), *filter(None, [options.default_settings])]
    found[path] = sorted({part for settings in every for part in unsupported_features(settings)})
print(json.dumps(found))
