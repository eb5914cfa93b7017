"""What one configuration's runs say by themselves: where the time went, what to change first, and when to stop."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from mlagents_bench import files, store
from mlagents_bench.analysis import acceleration, course, recipe, remedies, time_use
from mlagents_bench.analysis.remedies import Remedy
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema
from mlagents_bench.contract import behaviors
from mlagents_bench.store.analysis import Command, Diagnosis, Place
from mlagents_bench.store.series import NO_SCALARS, Series
from mlagents_bench.wording import count, number, span

Run = dict[Any, Any]
NO_LIMIT = 50  # a bound beyond this says nothing
WHOLE_RUN = 0.9


def diagnoses(summary: Summary, rows: pd.DataFrame, scalars: pd.DataFrame) -> list[Diagnosis]:
    """Of every configuration that was imported; and in a study of ours, of the one to use and of the baseline."""
    manifest, runs = summary.manifest, defaultdict[str, list[Run]](list)
    named = {one.name: one for one in manifest.configurations}
    if not manifest.imported:
        first = summary.recommended or next(iter(summary.ranked), manifest.baseline)
        trained = [one for name, one in named.items() if summary.arms[name].runs]
        found = [
            _diagnosis(summary, named[name], summary.arms[name].runs, trained, name == first and not manifest.tune)
            for name in dict.fromkeys([first, manifest.baseline] * (not acceleration.is_all_pairs(summary)))
        ]
        return [one for one in found if one.lines]

    kept = rows[~rows["outcome"].isin(["failed"]) & ~rows["not_ranked"].isin([schema.LEFT_BEHIND])]
    kept = kept.assign(behaviors=kept.groupby("run")["tag"].transform("count"))
    for run in kept.sort_values("steps", ascending=False, kind="stable").drop_duplicates("run").to_dict("records"):
        runs[run["configuration"]].append(run)  # the behavior with the most steps speaks for its run
    curves = schema.by_behavior(scalars[scalars["tag"].isin(kept["tag"].dropna())])
    alike = defaultdict[str, list[store.Configuration]](list)
    for name in summary.ranked:  # runs with other trainer settings may be other people's, or of another game
        alike[files.digest(named[name].trainer)] += [named[name]] if named[name].factors else []
    found = []
    for name in (name for name in dict.fromkeys([*summary.by_reward, *summary.ranked, *named]) if runs[name]):
        learning = not any(schema.NOT_TRAINING in (run["not_ranked"] or "") for run in runs[name])
        one = _diagnosis(summary, named[name], runs[name], alike[files.digest(named[name].trainer)], learning)
        if not one.lines and behaviors(named[name].trainer):
            one.lines.append("It has no run_logs/timers.json, which says where the time went once training has ended.")
        one.further += _learning(runs[name], curves) if learning else []
        found += [one] if one.lines or one.further else []
    return found


def _diagnosis(
    summary: Summary, one: store.Configuration, runs: list[Run], others: list[store.Configuration], advise: bool
) -> Diagnosis:
    found, imported = Diagnosis(configuration=one.name, lines=[]), summary.manifest.imported
    if not (use := time_use.of(runs)):
        return found
    cpus = len(runs[0]["cpu_set"].split()) if runs[0]["cpu_set"] else None
    found.lines.append(f"{_covered(runs[0]) if imported else 'It'} spent {use}.")
    if cpus and runs[0]["envs"] > cpus:
        found.lines.append(f"Its {runs[0]['envs']} players shared {count(cpus, 'CPU')} with the trainer.")
    if not advise:
        return found
    untried = [r for r in remedies.possible(one, use, imported, cpus) if not any(map(r.is_in, [one, *others]))]
    if not untried:
        found.lines.append("`mlagents-bench tune` searches the settings that are left.")
        found.command = _search(runs[0], one) if imported else []
        return found
    first, *then = untried
    most = use.most_gain(*first.shortens)
    gain = f" That can give at most {number(most)}× as many steps a second." * (most < NO_LIMIT)
    found.lines.append(f"First, {first.words}.{gain}")
    found.gist = re.split(r"[,:]| \(", first.words)[0]
    found.further += [f"Then {remedy.words}." for remedy in then[:1]]
    if use.largest == time_use.UPDATING:
        found.lines.append("More players would not shorten the updates.")
    found.command = _command(summary, one, runs[0], first)
    if first.changes_learning or (found.command and first.factors is None):
        how = "This writes a study for it:" if found.command else ""
        found.lines.append(f"It changes the learning too, and `mlagents-bench tune` finds what pays. {how}".strip())
    return found


def _covered(run: Run) -> str:
    """timers.json is written anew by each --resume."""
    partly = run["loop_seconds"] < WHOLE_RUN * run["seconds"] - 60
    return f"In its last {span(run['loop_seconds'])}, which its timers cover, it" if partly else "It"


def _command(summary: Summary, one: store.Configuration, run: Run, remedy: Remedy) -> Command:
    if remedy.factors is None:
        return _search(run, one) if summary.manifest.imported else []
    changed = one.model_copy(update={"factors": one.factors | remedy.factors})
    made = recipe.of_study(summary.manifest, changed, summary.arms[one.name], f"{store.plain(one.name)}-{remedy.label}")
    return made.command if made else []


def _search(run: Run, one: store.Configuration) -> Command:
    """It prints the `tune` command."""
    folder = Place(path=run["path"]) if run["path"] else "YOUR_RUN"
    start: Command = ["mlagents-bench", "init", "bench", "--from-run", folder, "--build", recipe.BUILD]
    return start if behaviors(one.trainer) else []


def _learning(runs: list[Run], curves: dict[tuple[str, str], Series]) -> Iterator[str]:
    """Among repeats, of the one whose last reward is the median."""
    if not (having := [run for run in runs if run["tag"] and (run["run"], run["behavior"] or "") in curves]):
        if all(pd.isna(run["steps"]) and run["loop_seconds"] > 0 for run in runs):
            yield "It ended before its first summary. Train for longer, or lower summary_freq, to see it learn."
        return
    middle = statistics.median_low(run["final_reward"] for run in having)
    run = next((run for run in having if run["final_reward"] == middle), having[0])
    curve = curves.get((run["run"], run["behavior"] or ""), NO_SCALARS).of(run["tag"])
    curve = curve.where(~(curve.seconds < 0) & ~(curve.seconds > run["seconds"]))
    if run["counts_from_step"] and not (curve := curve.where(curve.step >= run["counts_from_step"])).tag:
        yield "It never came to its last lesson."
        return
    which = f"{run['run']} is the middle one of {len(having)}. " * (len(having) > 1)
    timed = not any(word in (run["not_ranked"] or "") for word in (schema.CLOCK, schema.INCOMPLETE))
    yield which + course.words(curve, run["tag"], timed, run["behavior"] if run["behaviors"] > 1 else None)
