"""The figures that need no training."""

import shutil
import statistics
import sys
import time

import numpy as np
from tbparse import SummaryReader

from linux_support import store_runs
from mlagents_bench import assets, store
from mlagents_bench.collect import schema
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.store import events
from support import BIN, cli, rollerball, write, write_events

PAIRS = 3
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
TAGS = [REWARD_TAG, *(f"Policy/Statistic {number}" for number in range(9))]


def cost(folder, *arguments):
    """Seconds and peak megabytes of one command. A child's peak starts at its parent's size, so a small one runs it."""
    began = time.monotonic()
    output = cli(folder, "-c", MEASURE, BIN / "mlagents-bench", *arguments, program=sys.executable)
    return time.monotonic() - began, int(output.split()[-1]) / 1024


def scalars(summaries, pace=1.0):
    return [(tag, 1000 * n, pace * n, n / summaries) for n in range(1, summaries + 1) for tag in TAGS]


def planning(folder):
    for name, levels in (("small", 10), ("large", 100)):
        rollerball(
            folder,
            name,
            configurations={},
            seeds=10,
            matrix={"envs": list(range(1, 11)), "areas": list(range(1, levels + 1))},
        )
    small, large = np.array(
        [[cost(folder, "run", f"{n}.yaml", "--dry-run") for n in ("small", "large")] for _ in range(PAIRS)]
    ).swapaxes(0, 1)
    (seconds, megabytes), growth = np.median(small, axis=0), np.median(large / small, axis=0)
    yield (
        "--dry-run of 1,000 runs",
        f"{seconds:.1f} s, {megabytes:.0f} MB",
        "under 15 s and 500 MB",
        bool(seconds < 15 and megabytes < 500),
    )
    yield (
        "--dry-run of 10,000 runs, over that",
        f"{growth[0]:.1f} in time, {growth[1]:.1f} in memory",
        "at most 12",
        bool(growth.max() <= 12),
    )
    store_runs(rollerball(folder))
    cost(folder, "run", "study.yaml")
    seconds = statistics.median(cost(folder, "run", "study.yaml")[0] for _ in range(PAIRS))
    yield "A command with nothing to do", f"{seconds:.1f} s", "under 5 s", seconds < 5


def reading(folder):
    path, ratios = write_events(folder / "events.out.tfevents.1.h", scalars(100_000)), []
    for _ in range(PAIRS):
        began = time.monotonic()
        ours = schema.scalars_table([{}], [events.read(path, "").scalars])
        between = time.monotonic()
        theirs = SummaryReader(str(path)).scalars
        ratios.append((time.monotonic() - between) / (between - began))
    ours, theirs = (table.sort_values(["tag", "step"])[["tag", "step", "value"]].to_numpy() for table in (ours, theirs))
    ratio, equal = statistics.median(ratios), np.array_equal(ours, theirs)
    measured = f"{ratio:.1f} times as fast, with {'equal' if equal else 'UNEQUAL'} values"
    yield "Reading a million scalars, against tbparse", measured, "at least 5", ratio >= 5 and equal


def importing(folder):
    first = write_events(folder / "first", scalars(200))
    settings = (assets.CONFIG / "trainers" / "rollerball.yaml").read_text()
    for count in (100, 1000):
        for number in range(count):
            run = write(
                folder / str(count) / f"run{number}" / "configuration.yaml",
                f"{settings}env_settings: {{seed: {number}}}",
            ).parent
            (run / "RollerBall").mkdir()
            shutil.copy(first, run / "RollerBall" / "events.out.tfevents.1.h")
    small, (seconds, megabytes) = (
        cost(folder, "import", n, "--name", "s", "--goal", "0.9", "--results", f"r{n}") for n in (100, 1000)
    )
    met = seconds < 60 and megabytes < 1024
    yield (
        "Import and report of 1,000 runs of 2,000 scalars",
        f"{seconds:.0f} s, {megabytes:.0f} MB",
        "under 60 s and 1 GB",
        met,
    )
    yield "  over that of 100 runs", f"{seconds / small[0]:.1f}", "at most 10", seconds / small[0] <= 10


def reporting(folder):
    """On this checkout's own results if it has them, and otherwise on made-up runs of the same study."""
    name, generator = "rollerball-speedups", np.random.default_rng(1)
    if real := (assets.ROOT / "results" / name).exists():
        shutil.copytree(assets.ROOT / "results" / name, folder / "results" / name)
    else:
        text = (assets.CONFIG / "studies" / f"{name}.yaml").read_text().replace("..", str(assets.CONFIG))
        usage = dict.fromkeys([*schema.USAGE, "cpu_seconds", "peak_memory_mb"], 1)
        store_runs(
            write(folder / f"{name}.yaml", text), lambda _: {"rate": generator.uniform(200, 600), "usage": usage}
        )
        for path in list(folder.rglob(events.PATTERN)):
            write_events(path, scalars(40, generator.uniform(1, 4)))
            write(path.parents[1] / "run_logs" / "timers.json", {"children": {"env_step": {"total": 9}}})
    seconds = statistics.median(cost(folder, "report")[0] for _ in range(PAIRS))
    megabytes = (folder / "results" / store.REPORT).stat().st_size / 1e6
    figure = f"The report for {name}{'' if real else ' (made-up runs)'}"
    yield figure, f"{seconds:.1f} s, {megabytes:.1f} MB", "under 15 s and 3 MB", seconds < 15 and megabytes < 3
