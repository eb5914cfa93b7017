"""`make perf`: the project's own performance, each figure beside its target. Run it on an idle machine.

Name parts to run only those: training, bridge, accelerator, gradients, learning, peer, estimates, planning,
reading, importing, reporting, race_methods, overall_coverage, gate_errors, gate.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from estimates import estimates
from gate import gate
from intervals import gate_errors, overall_coverage
from offline import importing, planning, reading, reporting
from peer import peer
from race import race_methods
from training import bridge, training

from accelerator import accelerator, gradients, learning

EVERY = training, bridge, accelerator, gradients, learning, peer, estimates
EVERY += planning, reading, importing, reporting, race_methods, overall_coverage, gate_errors, gate
PARTS = {part.__name__: part for part in EVERY}

missed = 0
for name in sys.argv[1:] or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        for figure, measured, target, met in PARTS[name](Path(folder)):
            missed += met is False
            state = {True: "ok", False: "MISSED", None: ""}[met]
            print(f"{state:7}{figure}: {measured}" + f" (target: {target})" * bool(target), flush=True)
sys.exit(bool(missed))
