"""A 12-run study against the same trainings under bare mlagents-learn, interleaved run by run."""

import os
import signal
import subprocess

import numpy as np
import psutil

from mlagents_bench import assets, runtimes
from mlagents_bench.analysis import stats
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.players import builtin
from mlagents_bench.runtimes import local
from mlagents_bench.store import events
from mlagents_bench.wording import estimate
from support import ROLLERBALL, cli, finish, rollerball, start, table, write

STEPS = 15_000  # about what nine areas need to learn RollerBall
SEEDS = range(1000, 13_000, 1000)


def bare(folder, seed):
    """In a network namespace of its own, since the bare trainer listens on every interface."""
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    command = ["mlagents-learn", "trainer.yaml", f"--env={builtin.find('rollerball').folder}/player", "--no-graphics"]
    command += ["--num-areas=9", f"--seed={seed}", "--results-dir=bare", f"--run-id={seed}"]
    environment = os.environ | {
        "PATH": f"{local.prefix()}/bin:{os.environ['PATH']}:/usr/sbin",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    subprocess.run([*isolated, *command], cwd=folder, env=environment, check=True, capture_output=True)


def rate(run):
    """Steps per second from the first summary to the last."""
    scalars = events.read(next(run.rglob(events.PATTERN)), "").scalars.of(REWARD_TAG)
    return np.ptp(scalars.step) / np.ptp(scalars.seconds)


def training(folder):
    for runtime in ("docker", "local"):
        runtimes.named(runtime).prepare("mlagents")
    write(folder / "trainer.yaml", (assets.ROOT / ROLLERBALL["trainer"]).read_text().replace("500000", str(STEPS)))
    rollerball(folder, trainer="trainer.yaml", defaults={"areas": 9}, seeds=list(SEEDS))
    seeds = iter(SEEDS)
    command = start(folder, "run", "study.yaml", "--runtime", "docker")
    for line in command.stdout:
        if "steps/s)" in line:  # a run has ended: the workflow stands still while its peer trains
            (snakemake,) = psutil.Process(command.pid).children()
            os.killpg(snakemake.pid, signal.SIGSTOP)
            try:
                bare(folder, next(seeds))
            finally:
                os.killpg(snakemake.pid, signal.SIGCONT)
    finish(command, 0)
    runs = table(folder)

    ours = np.array([rate(folder / "results" / path) for path in runs["path"]])
    theirs = np.array([rate(folder / "bare" / str(seed)) for seed in runs["seed"]])
    ratio = stats.ratio_in_blocks(ours, theirs)
    yield (
        "Steps per second in our container, over bare mlagents-learn",
        estimate(*ratio),
        "at least 0.97",
        bool(ratio.value >= 0.97),
    )
    share = float((runs["players_cpu_seconds"] / runs["seconds"]).median())
    yield "The built-in player's share of a run's time", f"{share:.0%}", "at most 25%", share <= 0.25


def bridge(folder):
    """The player's CPU time holds the bridge and CartPole itself, so it bounds the bridge's share from above."""
    game = {"environment": {"gymnasium": "CartPole-v1"}, "trainer": str(assets.CONFIG / "trainers" / "cartpole.yaml")}
    rollerball(folder, **game, configurations={}, matrix={"areas": [1, 8]}, budget={"seconds": 20}, seeds=3)
    cli(folder, "run", "study.yaml", "--runtime", "docker")
    runs = table(folder)
    for areas, share in (runs["players_cpu_seconds"] / runs["seconds"]).groupby(runs["areas"]).median().items():
        yield f"The bridge's share of a CartPole run with {areas} area(s)", f"{share:.0%}", "at most 25%", share <= 0.25
