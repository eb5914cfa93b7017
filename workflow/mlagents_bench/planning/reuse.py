"""Finds the stored runs that answer a study's question, although they were trained under another goal or budget.

Neither reaches the trainer: they only say where a run is stopped. So a run that went far enough shows what a new one
would have done.

Whether a run went far enough depends on how it went: under a larger budget, those that reached the goal did, and the
misses did not. To keep the first and train the others again would give each unlucky run a second chance. So the runs
of one earlier goal and budget are reused all together or not at all, unless training them again would repeat them.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from mlagents_bench import files, store
from mlagents_bench.contract import Budget, GoalRule, Identity, as_json, behaviors, on_gpu
from mlagents_bench.planning.identity import identity_of, training_digest
from mlagents_bench.planning.setup import Setup

Spent = dict[str, float | None]
ALL_OR_NONE = (
    "Some stored runs give no answer under this goal and budget. The others are trained again with them, since to "
    "repeat only some would bias the result."
)


@dataclass
class _Candidate:
    """A stored run that was trained as a slot's would be, under another goal or budget."""

    slot: store.Slot
    attempt: store.Attempt
    answers: list[store.Cut | None]  # one or none, from _answer
    repeats: bool  # whether training it again would give the same run

    @property
    def question(self) -> str:
        return files.digest([as_json(self.attempt.spec.goal), as_json(self.attempt.spec.budget)])


def mark(
    slots: list[store.Slot], setups: dict[str, Setup], stored: list[store.Attempt], since: str, before: list[store.Slot]
) -> bool:
    """Sets `reuses` and `cut` of each slot that has no finished run of its own. No attempt serves twice.

    Returns whether a run that gives the answer is to be trained again, only because another does not.
    """
    matched = store.match(slots, stored, since)
    unfinished = {id(slot) for slot, own in zip(slots, matched, strict=True) if not (own and own.finished)}
    if not unfinished:
        return False
    taken = {attempt.folder for attempt in matched if attempt}
    spare = [attempt for attempt in stored if attempt.spec.batch >= since and attempt.folder not in taken]
    # Of every slot: one that has since been trained again still shows that its question's runs were selected.
    candidates = list(_candidates(slots, setups, spare, before))
    unanswered = [one for one in candidates if not one.answers]
    timed_out = {one.question for one in unanswered if _ran_out_of_time(one.attempt)}
    incomplete = timed_out | {one.question for one in unanswered if not one.repeats}
    answering = [one for one in candidates if one.answers and id(one.slot) in unfinished]
    usable = [one for one in answering if one.question not in (timed_out if one.repeats else incomplete)]
    # A run under the slot's own name comes first, and then one that needs no cut.
    usable.sort(key=lambda one: (one.attempt.spec.configuration != one.slot.configuration, one.answers[0] is not None))
    for one in usable:
        if not one.slot.reuses and one.attempt.folder not in taken:
            one.slot.reuses, one.slot.cut = one.attempt.id, one.answers[0]
            taken.add(one.attempt.folder)
    return any(not one.slot.reuses and one.attempt.folder not in taken for one in answering)


def _candidates(
    slots: list[store.Slot], setups: dict[str, Setup], spare: list[store.Attempt], before: list[store.Slot]
) -> Iterator[_Candidate]:
    """For each slot, the latest first."""
    seeds = {slot.seed for slot in slots}
    alike: dict[tuple[int, str], list[store.Attempt]] = defaultdict(list)
    for attempt in reversed(spare):
        if attempt.spec.seed in seeds and attempt.finished:
            alike[attempt.spec.seed, training_digest(identity_of(attempt.spec))].append(attempt)
    if not alike:
        return
    trainings = {name: training_digest(setup.identity) for name, setup in setups.items()}
    known = {(slot.key, slot.reuses): slot.cut for slot in before}  # it stands even if the event files have since gone
    for slot in slots:
        setup = setups[slot.configuration]
        for attempt in alike[slot.seed, trainings[slot.configuration]]:
            key = slot.key, attempt.id
            answers = [known[key]] if key in known else list(_answer(attempt, setup.identity))
            yield _Candidate(slot, attempt, answers, _repeats(setup))


def _repeats(setup: Setup) -> bool:
    """Only the built-in example scenes are known to play the same from the same seed."""
    trainer = setup.identity.trainer
    is_built_in_scene = setup.player.engine == "builtin" and setup.player.example is not None
    threaded = any(settings["threaded"] for settings in behaviors(trainer))
    return is_built_in_scene and trainer["env_settings"]["num_envs"] == 1 and not threaded and not on_gpu(trainer)


def _ran_out_of_time(attempt: store.Attempt) -> bool:
    """Even a run that repeats step for step would have a second chance on the clock."""
    limit = attempt.spec.budget.seconds
    return limit is not None and (attempt.record.seconds or 0) >= limit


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
