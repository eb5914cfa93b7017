"""A lead that rests on too few runs for an interval, and how to confirm it."""

import math
from typing import NamedTuple

from mlagents_bench import store
from mlagents_bench.analysis import recipe
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.store.analysis import Command, Confirming
from mlagents_bench.study.model import LEAST_SEEDS


class Lead(NamedTuple):
    leader: str
    rival: str
    gain: float


def lead(summary: Summary) -> Lead | None:
    """Over the baseline; or the baseline's, over the next."""
    order, baseline = summary.order, summary.manifest.baseline
    if summary.reward_leads:  # that level comes from the runs themselves, so a lead over a miss says little
        order = [name for name in order if math.isfinite(summary.rows[name]["seconds_to_common_reward"])]
    if len(order) < 2 or order[0] != summary.recommended:
        return None
    rival = baseline if baseline in order[1:] else order[1]
    gain = summary.gain(order[0], rival)
    return Lead(order[0], rival, gain.value) if math.isnan(gain.low) and gain.value > 1 else None


def runs_each(summary: Summary, found: Lead) -> str:
    counts = {len(summary.arms[name].runs) for name in (found.leader, found.rival)}
    return "one run each" if counts == {1} else "so few runs"


def confirming(summary: Summary) -> Confirming | None:
    manifest = summary.manifest
    if not (found := lead(summary)) or manifest.tune:
        return None
    if not manifest.imported:
        return Confirming(words="To confirm it, set `seeds: auto` in the study file, and run it again.", commands=[])
    named, commands = {one.name: one for one in manifest.configurations}, list[Command]()
    ids = {name: store.plain(name) for name in (found.rival, found.leader)}
    ids = ids if len(set(ids.values())) > 1 else dict(zip(ids, ("before", "after"), strict=True))
    for name, run_id in ids.items():
        made = recipe.of_study(manifest, named[name], summary.arms[name], f"{run_id}-again_1")
        commands += [made.command] if made and made.command else []
    check: Command = ["mlagents-bench", "import", "results", "--name", "repeats", "--group", r"(.+-again)_\d+"]
    check += ["--baseline", f"{ids[found.rival]}-again"]
    if goal := manifest.goal:
        check += [f"--goal={goal['reward']:g}", *["--tag", goal["tag"]] * (goal["tag"] != REWARD_TAG)]
    first, second = (f"{run_id}-again_1" for run_id in ids.values())
    words = (
        f"To confirm it, train both {LEAST_SEEDS} times by turns, with new seeds, as {first} and {second} "
        f"up to _{LEAST_SEEDS}. Then import those:"
    )
    return Confirming(words=words, commands=[*commands * (len(commands) == 2), check])
