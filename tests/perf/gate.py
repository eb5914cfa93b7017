"""The CI gate on real runs: how often it fails an unchanged game, and whether it fails two real regressions.

Each side is a study of three seeds of its own, as two commits of a game that does not repeat exactly would be. That is
the hard case, since the sides' times then differ by the noise of learning as well as the machine's. As with the commits
of a branch, each unchanged study is compared with the one before it, so 20 pairs take 21 studies. Each fault is
compared with the first of them.

The runs are kept in results/gate, so after a stop it goes on. Delete that folder to measure afresh.
MLAGENTS_BENCH_GATE_PAIRS sets the number of unchanged pairs.
"""

import itertools
import json
import os

from mlagents_bench import assets
from support import CUE, TESTS, cli, start, write

FOLDER = assets.ROOT / "results" / "gate"
PAIRS = int(os.environ.get("MLAGENTS_BENCH_GATE_PAIRS", 20))
SEEDS = 3
STEP_COST_MS = 8
FAULTS = {"a game twice as slow": {"step_cost_ms": 2 * STEP_COST_MS}, "a blinded agent": {"blind": True}}


def write_study(number, step_cost_ms=STEP_COST_MS, blind=False):
    game = f"{TESTS / 'environments' / 'cue_env.py'}:Cue"
    study = {
        "environment": {"gymnasium": game, "arguments": {"blind": blind}, "max_episode_steps": 5},
        "trainer": "trainer.yaml",
        "goal": {"reward": 4},
        "budget": {"steps": 3000},
        "seeds": [1000 * (SEEDS * number + seed + 1) for seed in range(SEEDS)],
        "configurations": {"ppo": {"areas": 8, "step_cost_ms": step_cost_ms}},
    }
    return write(FOLDER / f"side{number}.yaml", study)


def verdict(a, b):
    """Returns the gate's exit status, and its code for the one configuration."""
    command = start(FOLDER, "compare", f"results/{a.stem}", f"results/{b.stem}", "--fail-below", 0.9, "--json")
    output = command.communicate()[0]
    assert command.returncode in (0, 1), output
    return command.returncode, json.loads(output)["studies"][0]["configurations"][0]["gate"]["code"]


def gate(_):
    write(FOLDER / "trainer.yaml", {"default_settings": CUE})
    faulty = {name: write_study(number, **fault) for number, (name, fault) in enumerate(FAULTS.items())}
    unchanged = [write_study(len(FAULTS) + number) for number in range(PAIRS + 1)]
    cli(FOLDER, "run", *faulty.values(), *unchanged, "--runtime", "local", seconds=7200)

    failed = sum(verdict(a, b)[0] for a, b in itertools.pairwise(unchanged))
    yield "Pairs of unchanged studies that the gate failed", f"{failed} of {PAIRS}", "at most 1", failed <= 1
    for name, study in faulty.items():
        status, code = verdict(unchanged[0], study)
        yield f"The gate's verdict on {name}", f"{code}, exit status {status}", "exit status 1", status == 1
