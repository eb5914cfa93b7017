"""`make perf`: the project's own performance, each figure beside its target. Run it on an idle machine."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from ablation import ablation
from estimates import estimates
from gate import gate
from intervals import gate_errors, overall_coverage
from offline import importing, planning, reading, reporting
from peer import peer
from placement import placement
from race import race_methods
from relay import relay
from suite import retention, suite_targets
from training import bridge, training
from watching import watch_cost, watch_findings
from workloads import LONG, USUAL, WORKLOADS

from accelerator import PAIRS, accelerator, gradients, learning

EVERY = training, bridge, accelerator, gradients, learning, ablation, peer, estimates, placement
EVERY += planning, reading, importing, reporting, race_methods, overall_coverage, gate_errors, gate
EVERY += watch_findings, watch_cost, relay, suite_targets, retention
PARTS = {part.__name__: part for part in EVERY}

parser = argparse.ArgumentParser("python tests/perf", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"run only these, of: {', '.join(PARTS)}")
group = parser.add_argument_group("options of the part `accelerator`")
group.add_argument(
    "--workloads",
    nargs="+",
    choices=WORKLOADS,
    default=USUAL,
    metavar="NAME",
    help=f"by default {', '.join(USUAL)}. Any name with {LONG} is one pair of runs that are ten times as long.",
)
group.add_argument("--pairs", type=int, default=PAIRS, help="pairs of runs in each workload (default: %(default)s)")
group.add_argument(
    "--keep", type=Path, metavar="FOLDER", help="keep the runs there, and go on from them; also for `retention`"
)
group.add_argument("--again", action="store_true", help="with --keep, train the workloads afresh")
options = parser.parse_args()
if unknown := set(options.parts) - PARTS.keys():
    parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(PARTS)}.")
if options.pairs < 1:
    parser.error("--pairs must be at least 1")
PARTS["accelerator"] = partial(accelerator, workloads=options.workloads, pairs=options.pairs, again=options.again)

missed = 0
for name in options.parts or PARTS:
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep.resolve() if options.keep and name in ("accelerator", "retention") else Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for figure, measured, target, met in PARTS[name](folder):
            missed += met is False
            state = {True: "ok", False: "MISSED", None: ""}[met]
            print(f"{state:7}{figure}: {measured}" + f" (target: {target})" * bool(target), flush=True)
sys.exit(bool(missed))
