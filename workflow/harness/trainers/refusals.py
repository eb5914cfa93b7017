"""Usage: python3 -m harness.trainers.refusals

Asks the ML-Agents of a user's own stack whether it accepts each set of settings in a probe's questions.json.
It writes the answers to refusals.json.
"""

import json
from pathlib import Path

from harness.trainers.mlagents import refusal

asked = json.loads(Path("questions.json").read_bytes())["trainers"]
Path("refusals.json").write_text(json.dumps([refusal(one["settings"], []) for one in asked]))
