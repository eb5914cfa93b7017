"""mlagents-fast against the stock trainer, on the shipped study's five workloads."""

import statistics

from linux_support import in_stack, planned
from mlagents_bench import assets, store
from mlagents_bench.analysis import acceleration, arms
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import stored
from mlagents_bench.wording import estimate
from support import cli

STUDY = assets.CONFIG / "studies" / "accelerator.yaml"
CEILINGS, CEILING_SECONDS = 3, 4


def ceiling(setup):
    env, player = setup.identity.trainer["env_settings"], setup.player.folder / setup.player.executable
    arguments = player, env["num_envs"], env["num_areas"], CEILING_SECONDS
    return statistics.median(in_stack("ceiling.py", *arguments) for _ in range(CEILINGS))


def accelerator(folder):
    cli(folder, "run", STUDY, "--runtime", "local", seconds=7200)
    yield from figures(folder / "results" / STUDY.stem)


def figures(study):
    summary, gains = Summary(store.read_manifest(study), stored.read_runs(study)), []
    setups = planned(STUDY, results=study.parent, runtime="local").loaded.setups
    for fast, stock in acceleration.twins(summary).items():
        gains.append(gain := arms.rate_ratio(summary.arms[fast], summary.arms[stock]))
        least = 1.2 if stock == "sac" else 2.5
        yield f"{stock}: steps per second over stock", estimate(*gain), f"at least {least}", bool(gain.value >= least)
        (ours, theirs), most = (summary.rows[name] for name in (fast, stock)), ceiling(setups[stock])
        rates = f"{theirs['steps_per_second']:.0f}, {ours['steps_per_second']:.0f} and {most:.0f}"
        yield "  stock, fast and the ceiling", f"{rates} ({ours['steps_per_second'] / most:.0%} of it)", "", None
        memory = ours["peak_memory_mb"], theirs["peak_memory_mb"]
        yield (
            "  peak memory in MB",
            f"{memory[0]:.0f}",
            f"at most stock's {memory[1]:.0f}",
            bool(memory[0] <= memory[1]),
        )
    mean = statistics.geometric_mean(gain.value for gain in gains)
    yield "The geometric mean of those gains", f"{mean:.2f}", "at least 3", mean >= 3
