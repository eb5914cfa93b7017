"""Usage: python3 -m harness.trainers.refusals

For a probe, in a user's own stack: questions.json in, refusals.json out.
"""

import json
from pathlib import Path

from harness.trainers.mlagents import refusal

asked = json.loads(Path("questions.json").read_bytes())["trainers"]
Path("refusals.json").write_text(json.dumps([refusal(one["settings"], []) for one in asked]))
