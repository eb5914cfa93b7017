"""Small runs and logs, as ML-Agents leaves them."""

from mlagents_bench import store
from mlagents_bench.contract import REWARD_TAG
from support import import_runs, table, write, write_events

START = 1_700_000_000


def learning(pace, steps=range(1, 11), **tags):
    """A summary every 1,000 steps and `pace` seconds. The reward is 1 at step 10,000."""
    values = {REWARD_TAG: lambda n: n / 10} | tags
    return [(tag, 1000 * n, pace * at, value(n)) for at, n in enumerate(steps, 1) for tag, value in values.items()]


def events(folder, scalars, start=START):
    return write_events(folder / f"events.out.tfevents.{start}.host.1.0", scalars, start)


def run(folder, scalars, behavior="Bot", own=None, **settings):
    write(folder / "configuration.yaml", {"behaviors": {behavior: own or {}}} | settings)
    return events(folder / behavior, scalars)


def log(scalars, name="Bot", training="Training"):
    line = "[INFO] {}. Step: {}. Time Elapsed: {:.3f} s. Mean Reward: {:.3f}. Std of Reward: 0.100. {}.\n"
    return "".join(line.format(name, step, seconds + 3, value, training) for _, step, seconds, value in scalars)


def imported(folder, *paths, goal=1, tag=None, group=None, **options):
    """The runs, the summary, and all that is said."""
    import_runs(list(paths or [folder / "runs"]), "study", goal, tag, group, folder / "results", **options)
    found = store.read_analysis(folder / "results" / "study")
    said = "\n".join([found.answer, *map(" | ".join, found.ranking), *found.notes, *found.warnings])
    return table(folder).set_index("run"), table(folder, "summary").set_index("configuration"), said
