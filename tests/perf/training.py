"""A 12-run study against the same trainings under bare mlagents-learn, interleaved run by run."""

import os
import signal
import subprocess
import time

import numpy as np
import psutil

from mlagents_bench import assets, runtimes, store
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


def pace(run):
    """Steps per second from the first summary to the last, and the seconds between them: alike for both sides."""
    scalars = events.read(next(run.rglob(events.PATTERN)), "").scalars.of(REWARD_TAG)
    return np.ptp(scalars.step) / np.ptp(scalars.seconds), np.ptp(scalars.seconds)


def training(folder):
    for runtime in ("docker", "local"):
        runtimes.named(runtime).prepare("mlagents")
    write(folder / "trainer.yaml", (assets.ROOT / ROLLERBALL["trainer"]).read_text().replace("500000", str(STEPS)))
    rollerball(folder, trainer="trainer.yaml", defaults={"areas": 9}, seeds=list(SEEDS))
    began, loop, seeds = time.monotonic(), 0.0, iter(SEEDS)
    command = start(folder, "run", "study.yaml", "--runtime", "docker")
    for line in command.stdout:
        if "steps/s)" in line:  # a run has ended: the workflow stands still while its peer trains
            (snakemake,) = psutil.Process(command.pid).children()
            os.killpg(snakemake.pid, signal.SIGSTOP)
            paused = time.monotonic()
            try:
                bare(folder, next(seeds))
            finally:
                loop += time.monotonic() - paused
                os.killpg(snakemake.pid, signal.SIGCONT)
    finish(command, 0)
    study, runs = time.monotonic() - began - loop, table(folder)

    ours = np.array([pace(folder / "results" / path) for path in runs["path"]])
    theirs = np.array([pace(folder / "bare" / str(seed)) for seed in runs["seed"]])
    ratio = stats.ratio_in_blocks(ours[:, 0], theirs[:, 0])
    yield (
        "Steps per second in our container, over bare mlagents-learn",
        estimate(*ratio),
        "at least 0.97",
        bool(ratio.value >= 0.97),
    )
    measured = f"{study / loop:.3f} ({study:.0f} s and {loop:.0f} s)"
    yield "Wall time of a 12-run study, over a shell loop", measured, "at most 1.00", study / loop <= 1.00
    outside = f"{study - ours[:, 1].sum():.0f} s and {loop - theirs[:, 1].sum():.0f} s"
    yield "  of which before each first summary or after each last", outside, "", None
    share = float((runs["players_cpu_seconds"] / runs["seconds"]).median())
    yield "The built-in player's share of a run's time", f"{share:.0%}", "at most 25%", share <= 0.25


def overhead(folder):
    """With arguments for Snakemake, each step has a job of its own, and no run is started ahead."""
    runtimes.named("docker").prepare("mlagents")
    spent = {}
    for name, arguments in {"ahead": [], "one by one": ["--", "--quiet"]}.items():
        began = time.time()
        cli(
            folder,
            "run",
            assets.CONFIG / "studies" / "quick.yaml",
            "--runtime",
            "docker",
            "--results",
            name,
            *arguments,
        )
        wall, records = time.time() - began, [attempt.record for attempt in store.attempts(folder / name / "quick")]
        before = min(record.clock_start for record in records) - began
        after = began + wall - max(record.clock_start + record.seconds for record in records)
        spent[name] = wall - sum(record.seconds for record in records)
        parts = f"{before:.1f} before the first, {spent[name] - before - after:.1f} between, {after:.1f} after the last"
        yield f"Seconds of `quick` outside its runs' clocks, {name}", f"{spent[name]:.1f} ({parts})", "", None
    ratio = spent["ahead"] / spent["one by one"]
    yield "  the one over the other", f"{ratio:.2f}", "at most 0.50", ratio <= 0.5


def bridge(folder):
    """The player's CPU time holds the bridge and CartPole itself, so it bounds the bridge's share from above."""
    game = {"environment": {"gymnasium": "CartPole-v1"}, "trainer": str(assets.CONFIG / "trainers" / "cartpole.yaml")}
    rollerball(folder, **game, configurations={}, matrix={"areas": [1, 8]}, budget={"seconds": 20}, seeds=3)
    cli(folder, "run", "study.yaml", "--runtime", "docker")
    runs = table(folder)
    for areas, share in (runs["players_cpu_seconds"] / runs["seconds"]).groupby(runs["areas"]).median().items():
        yield f"The bridge's share of a CartPole run with {areas} area(s)", f"{share:.0%}", "at most 25%", share <= 0.25
