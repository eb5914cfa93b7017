"""mlagents-fast against the stock trainer: its rate in the shipped study's five workloads, and its steps to a goal."""

from linux_support import in_stack
from mlagents_bench import assets, runtimes
from mlagents_bench.analysis import acceleration, arms
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.players import builtin
from mlagents_bench.players.build import build
from mlagents_bench.wording import estimate
from support import cli, write

STUDY = assets.CONFIG / "studies" / "accelerator.yaml"
# The logarithm of steps to the goal has a deviation of 0.15 to 0.17 in the reference results of these two set-ups.
# At 0.25, and if the trainers are alike, 16 seeds give an upper bound under 1.35 nine times in ten.
SEEDS = list(range(201_000, 217_000, 1000))
QUICK_ROLLERBALL = {
    "areas": 32,
    "trainer.hyperparameters": {"batch_size": 128, "buffer_size": 512, "learning_rate": 3.0e-3, "lambd": 0.9},
    "trainer.network_settings": {"normalize": True, "hidden_units": 64},
}
GAMES = {
    "rollerball": {"environment": {"example": "rollerball"}, "goal": {"reward": 1.0}, "defaults": QUICK_ROLLERBALL},
    "cartpole": {"environment": {"gymnasium": "CartPole-v1"}, "goal": {"reward": 195}, "defaults": {"areas": 8}},
}


def summary_of(study):
    return StudyAnalysis.load(study).summary


def accelerator(folder):
    """Yields the gain in steps per second, the ceiling and the memory for each workload of the shipped study."""
    cli(folder, "run", STUDY, "--runtime", "local", seconds=7200)
    pairs = acceleration.pairs(summary_of(folder / "results" / STUDY.stem))
    for pair in pairs:
        least = 1.2 if pair.stock == "sac" else 2.5
        theirs, ours = pair.memory
        gain = estimate(*pair.gain)
        yield f"{pair.stock}: steps per second over stock", gain, f"at least {least}", bool(pair.gain.value >= least)
        rates = f"{pair.stock_rate:.0f}, {pair.fast_rate:.0f} and {pair.ceiling:.0f} ({pair.share:.0%} of it)"
        yield "  stock, fast and the ceiling", rates, "", None
        yield "  peak memory in MB", f"{ours:.0f}", f"at most stock's {theirs:.0f}", bool(ours <= theirs)
    mean = acceleration.mean_gain(pairs)
    yield "The geometric mean of those gains", f"{mean:.2f}", "at least 3", mean >= 3


def gradients(folder):
    """Yields how much longer a PPO minibatch takes with autograd than with the hand-written gradients."""
    runtimes.named("local").prepare("mlagents")
    player = builtin.find("rollerball")
    build(player, folder)
    for batch, units, layers in ((10, 128, 2), (64, 128, 2), (2048, 256, 3)):
        settings = {"hyperparameters": {"batch_size": batch, "buffer_size": 4 * batch}, "max_steps": 4000 + 12 * batch}
        settings |= {"trainer_type": "ppo", "network_settings": {"hidden_units": units, "num_layers": layers}}
        file, game = write(folder / "t.yaml", {"default_settings": settings}), player.folder / player.executable
        flags = [f"--env={game}", "--no-graphics", "--num-areas=32", f"--results-dir={folder}", f"--run-id={batch}"]
        by_hand, autograd = in_stack("gradients.py", file, *flags)
        measured = f"{autograd / by_hand:.2f} ({1000 * autograd:.2f} and {1000 * by_hand:.2f} ms)"
        yield f"A batch of {batch}, {layers} x {units}: autograd over by hand", measured, "over 1", autograd > by_hand


def learning(folder):
    """Yields the ratio of the two trainers' steps to a goal, on two games."""
    for name, game in GAMES.items():
        study = game | {"trainer": str(assets.CONFIG / "trainers" / f"{name}.yaml"), "budget": {"steps": 60_000}}
        study |= {"seeds": SEEDS, "configurations": {"stock": {}, "fast": {"accelerate": True}}}
        cli(folder, "run", write(folder / f"{name}.yaml", study), "--runtime", "local", seconds=7200)
        summary = summary_of(folder / "results" / name)
        ratio = arms.goal_ratio(summary.arms["stock"], summary.arms["fast"], "steps")
        medians = " and ".join(f"{summary.rows[side]['median_steps']:,.0f}" for side in ("fast", "stock"))
        figure = f"{name}: mlagents-fast's steps to the goal over stock's"
        yield figure, f"{estimate(*ratio)}; medians {medians}", "an upper bound under 1.35", bool(ratio.high < 1.35)
