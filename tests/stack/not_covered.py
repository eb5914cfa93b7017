"""Usage: not_covered.py FILE... What mlagents-fast leaves to stock code, for each file that mlagents-learn accepts."""

import json
import sys

from mlagents.trainers import learn
from mlagents.trainers.settings import TrainerSettings

from mlagents_fast.factory import not_covered

found = {}
for path in sys.argv[1:]:
    TrainerSettings.default_override = None
    try:
        options = learn.parse_command_line([path, "--env=player"])
    except Exception:
        continue
    every = [*options.behaviors.values(), *filter(None, [options.default_settings])]
    found[path] = sorted({part for settings in every for part in not_covered(settings)})
print(json.dumps(found))
