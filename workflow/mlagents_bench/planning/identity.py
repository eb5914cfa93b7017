"""Compares runs by what their settings mean.

A run's key hashes its settings as they are written. So writing out one of ML-Agents' defaults changes the key, although
the run is the same. The comparisons here fill in the defaults first.
"""

from collections import defaultdict
from dataclasses import fields, replace
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.contract import Budget, Identity, Spec, as_json
from mlagents_bench.planning.setup import Setup
from mlagents_bench.study.trainer_defaults import with_defaults


def identity_of(spec: Spec) -> Identity:
    """Extracts from a run's spec the part that all seeds of its configuration share."""
    identity = Identity(**{field.name: getattr(spec, field.name) for field in fields(Identity)})
    if identity.evaluation:
        identity.evaluation = replace(identity.evaluation, seed=None)
    return identity


def normalized(identity: Identity) -> dict[str, Any]:
    """Returns an identity as JSON data, with ML-Agents' defaults filled in and 1.0 written as 1."""
    return dict(_floats_to_ints(as_json(replace(identity, trainer=with_defaults(identity.trainer)))))


def training_digest(identity: Identity) -> str:
    """Hashes everything that affects learning. It leaves out the goal and the budget, which only stop a run."""
    return files.digest(normalized(replace(identity, goal=None, budget=Budget())))


def _floats_to_ints(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _floats_to_ints(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_floats_to_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def unmatched(
    slots: list[store.Slot], stored: list[store.Attempt], since: str
) -> tuple[list[store.Slot], list[store.Attempt]]:
    """Returns the slots that have no finished attempt, and the finished attempts that no slot uses, newest first."""
    matched = store.match(slots, stored, since)
    open_slots = [slot for slot, attempt in zip(slots, matched, strict=True) if not (attempt and attempt.finished)]
    used = {attempt.folder for attempt in matched if attempt}
    seeds = {slot.seed for slot in slots}
    spare = [
        attempt
        for attempt in reversed(stored)
        if attempt.spec.seed in seeds
        and attempt.spec.batch >= since
        and attempt.folder not in used
        and attempt.finished
    ]
    return open_slots, spare


def adopt_equal_runs(
    slots: list[store.Slot], setups: dict[str, Setup], stored: list[store.Attempt], since: str
) -> None:
    """Gives each slot with no finished attempt the key of a stored run whose settings mean the same, if there is one.

    Each stored run serves at most one slot. Slots first take the runs that were trained under their own name.
    """
    open_slots, spare = unmatched(slots, stored, since)
    equal_runs: dict[tuple[int, str], list[Spec]] = defaultdict(list)
    for attempt in spare:
        equal_runs[attempt.spec.seed, files.digest(normalized(identity_of(attempt.spec)))].append(attempt.spec)
    digests = {name: files.digest(normalized(setup.identity)) for name, setup in setups.items()}
    for same_name_only in (True, False):
        still_open = []
        for slot in open_slots:
            specs = equal_runs[slot.seed, digests[slot.configuration]]
            if found := [spec for spec in specs if spec.configuration == slot.configuration or not same_name_only]:
                slot.key = found[0].key
                specs.remove(found[0])
            else:
                still_open.append(slot)
        open_slots = still_open
