"""Writes small runs and console logs as ML-Agents does, and imports them."""

from mlagents_bench import store
from mlagents_bench.contract import REWARD_TAG
from support import import_runs, table, write, write_events

START = 1_700_000_000


def learning(seconds_per_summary, steps=range(1, 11), **tags):
    """Returns scalars with a summary every 1,000 steps. The reward rises evenly, and is 1 at step 10,000.

    `steps` are in thousands. Each of `tags` is a function from those thousands to the tag's value.
    """
    values = {REWARD_TAG: lambda n: n / 10} | tags
    return [
        (tag, 1000 * thousands, seconds_per_summary * position, value(thousands))
        for position, thousands in enumerate(steps, 1)
        for tag, value in values.items()
    ]


def events(folder, scalars, start=START):
    """Writes one event file, and returns its path."""
    return write_events(folder / f"events.out.tfevents.{start}.host.1.0", scalars, start)


def run(folder, scalars, behavior="Bot", own=None, **settings):
    """Writes a run's configuration.yaml and event file. `own` holds the behavior's settings."""
    write(folder / "configuration.yaml", {"behaviors": {behavior: own or {}}} | settings)
    return events(folder / behavior, scalars)


def log(scalars, name="Bot", training="Training"):
    """Returns the console log of those scalars. Its clock is 3 s ahead, since it includes the start-up."""
    line = "[INFO] {}. Step: {}. Time Elapsed: {:.3f} s. Mean Reward: {:.3f}. Std of Reward: 0.100. {}.\n"
    return "".join(line.format(name, step, seconds + 3, value, training) for _, step, seconds, value in scalars)


def imported(folder, *paths, goal=1, tag=None, group=None, **options):
    """Imports the paths. Returns runs.csv, summary.csv, and the import's own notes from study.json, one a line."""
    import_runs(list(paths or [folder / "runs"]), "study", goal, tag, group, folder / "results", **options)
    notes = "\n".join(store.read_manifest(folder / "results" / "study").notes)
    return table(folder).set_index("run"), table(folder, "summary").set_index("configuration"), notes
