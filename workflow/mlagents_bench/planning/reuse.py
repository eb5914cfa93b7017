"""Finds the stored runs that answer a study's question, although they were trained under another goal or budget.

Neither reaches the trainer: they only say where a run is stopped. So a run that went far enough shows what a new one
would have done.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import groupby

from mlagents_bench import files, store
from mlagents_bench.contract import Budget, GoalRule, Identity, Spec, as_json, behaviors
from mlagents_bench.planning.setup import Setup

Spent = dict[str, float | None]
SECOND_CHANCES = (
    "Runs that reached the goal were kept, and misses were trained again under the new budget. With several players or "
    "a trainer thread that is a second chance, which flatters them. --again trains all afresh."
)


def identity_of(spec: Spec) -> Identity:
    was = Identity(**{key.name: getattr(spec, key.name) for key in fields(Identity)})
    return replace(was, evaluation=was.evaluation and replace(was.evaluation, seed=None))


def _training(identity: Identity) -> str:
    return files.digest(as_json(replace(identity, goal=None, budget=Budget())))


def mark(
    slots: list[store.Slot], setups: dict[str, Setup], stored: list[store.Attempt], since: str, before: list[store.Slot]
) -> None:
    """Sets `reuses` and `cut` of each slot that has no finished run of its own. No attempt serves twice."""
    matched = store.match(slots, stored, since)
    unfinished = [slot for slot, attempt in zip(slots, matched, strict=True) if not (attempt and attempt.finished)]
    taken, seeds = {attempt.folder for attempt in matched if attempt}, {slot.seed for slot in unfinished}
    spare: dict[tuple[int, str], list[store.Attempt]] = defaultdict(list)
    for attempt in reversed(stored):
        if attempt.spec.seed in seeds and attempt.spec.batch >= since and attempt.folder not in taken:
            spare[attempt.spec.seed, _training(identity_of(attempt.spec))] += [attempt] * attempt.finished
    trainings = {name: _training(setup.identity) for name, setup in setups.items()} if spare else {}
    known = {(slot.key, slot.reuses): slot.cut for slot in before}  # it stands even if the event files have since gone
    for own_name in (True, False) if spare else ():
        for slot in (slot for slot in unfinished if not slot.reuses):
            alike, wanted = spare[slot.seed, trainings[slot.configuration]], setups[slot.configuration].identity
            answers: list[tuple[store.Attempt, store.Cut | None]] = []
            for attempt in (one for one in alike if own_name == (one.spec.configuration == slot.configuration)):
                key = slot.key, attempt.id
                answers += [(attempt, cut) for cut in ([known[key]] if key in known else _answer(attempt, wanted))]
            if answers:
                attempt, slot.cut = min(answers, key=lambda answer: answer[1] is not None)
                slot.reuses = attempt.id
                alike.remove(attempt)


def _reached(budget: Budget, spent: Spent) -> dict[str, float]:
    """The limits that so much comes up to. A count that is not known might."""
    return {unit: limit for unit, limit in as_json(budget).items() if (has := spent[unit]) is None or has >= limit}


def _answer(attempt: store.Attempt, wanted: Identity) -> Iterator[store.Cut | None]:
    """Nothing if it gives no answer, None if all of it is what a new run would be, and otherwise where that ends."""
    spec, record, goal = attempt.spec, attempt.record, wanted.goal
    measured, followed = record.behaviors or {}, {own and own.behavior for own in (goal, spec.goal)}
    if len(measured) > 1 and len(followed) > 1:  # each budget would count another behavior's steps
        return
    name = (goal and goal.behavior) or max(measured, key=lambda name: measured[name].steps)
    if name not in measured:
        return
    spent: Spent = {"steps": measured[name].steps, "episodes": measured[name].episodes, "seconds": record.seconds}
    was, now = _reached(spec.budget, spent), _reached(wanted.budget, spent)
    overran = not now.items() <= was.items()
    ends_alike = not overran and (bool(now) or not was)  # by the same limit, or at the trainer's max_steps
    whole = ends_alike and record.outcome == "budget"
    if (goal == spec.goal and not overran and record.outcome == "reached") or (goal in (None, spec.goal) and whole):
        yield None
    elif goal and (replayed := _replay(attempt, name, wanted)):
        if replayed.outcome == "reached" or overran:
            yield replayed
        elif whole or now:
            yield None if whole else replayed


def _replay(attempt: store.Attempt, behavior: str, wanted: Identity) -> store.Cut | None:
    """Up to the goal, or to the last summary within the budget. None unless the curve is whole."""
    from mlagents_bench.store import events, series  # NumPy is slow to import, and most plans need none

    read = events.read_all(sorted((attempt.folder / "trainer" / behavior).glob(events.PATTERN)), str)
    curve, record = series.joined([file.scalars for file in read]), attempt.record
    episodes_at = (record.episodes_at or {}).get(behavior, {})
    if not wanted.goal or wanted.goal.tag not in curve.tag or any(file.problem for file in read):
        return None
    if max(map(int, episodes_at), default=0) > curve.step.max():
        return None
    rule, cut, limits = GoalRule(wanted.goal), None, as_json(wanted.budget)
    for step, indices in groupby(range(len(curve.tag)), key=lambda index: int(curve.step[index])):
        values = {curve.tag[index]: float(curve.value[index]) for index in indices}
        seconds = float(curve.seconds[curve.step == step].min()) - (record.clock_start or 0)
        spent: Spent = {"steps": step, "seconds": seconds, "episodes": episodes_at.get(str(step))}
        if any((has := spent[unit]) is None or has > limit for unit, limit in limits.items()):
            break
        rule.observe(step, seconds, values)
        cut = store.Cut(outcome="budget", steps=step, seconds=seconds, episodes=episodes_at.get(str(step)))
        if crossing := rule.crossing:
            cut.outcome, (cut.steps_to_goal, cut.seconds_to_goal) = "reached", crossing
            cut.episodes_to_goal = episodes_at.get(str(crossing.step))
            break
    return cut


def second_chances(slots: list[store.Slot], setups: dict[str, Setup], stored: list[store.Attempt], since: str) -> bool:
    """Whether misses are tried again beside runs that are kept, in a configuration whose runs do not repeat exactly."""
    for name in {slot.configuration for slot in slots if slot.reuses}:
        identity = setups[name].identity
        threaded = any(settings["threaded"] for settings in behaviors(identity.trainer))
        if identity.goal and (threaded or identity.trainer["env_settings"]["num_envs"] > 1):
            anew = {slot.seed: slot.key for slot in slots if slot.configuration == name and not slot.reuses}
            earlier = (a for a in stored if a.spec.batch >= since and anew.get(a.spec.seed, a.spec.key) != a.spec.key)
            missed = (attempt.spec for attempt in earlier if attempt.record.outcome == "budget")
            if _training(identity) in {_training(identity_of(spec)) for spec in missed}:
                return True
    return False
