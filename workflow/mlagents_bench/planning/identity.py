"""Compares runs by what they mean. A run's key depends on how its settings are written, and this does not."""

from dataclasses import fields, replace
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.contract import Budget, Identity, Spec, as_json
from mlagents_bench.planning.setup import Setup
from mlagents_bench.study.trainer_defaults import with_defaults


def identity_of(spec: Spec) -> Identity:
    was = Identity(**{key.name: getattr(spec, key.name) for key in fields(Identity)})
    return replace(was, evaluation=was.evaluation and replace(was.evaluation, seed=None))


def meaning(identity: Identity) -> dict[str, Any]:
    """As JSON, with ML-Agents' defaults written out."""
    return dict(_whole_numbers(as_json(replace(identity, trainer=with_defaults(identity.trainer)))))


def training_digest(identity: Identity) -> str:
    """Of all that reaches the trainer. The goal and the budget only say where a run is stopped."""
    return files.digest(meaning(replace(identity, goal=None, budget=Budget())))


def _whole_numbers(value: Any) -> Any:
    """1 and 1.0 are one value, and two texts in JSON."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def adopt_equal_runs(
    slots: list[store.Slot], setups: dict[str, Setup], stored: list[store.Attempt], since: str
) -> None:
    """A slot with no finished run takes the key of one whose settings mean the same. No attempt serves twice."""
    matched = store.match(slots, stored, since)
    unfinished = [slot for slot, attempt in zip(slots, matched, strict=True) if not (attempt and attempt.finished)]
    taken, seeds = {attempt.folder for attempt in matched if attempt}, {slot.seed for slot in unfinished}
    spare: dict[tuple[int, str], list[Spec]] = {}
    for attempt in reversed(stored):
        spec = attempt.spec
        if spec.seed in seeds and spec.batch >= since and attempt.folder not in taken and attempt.finished:
            spare.setdefault((spec.seed, files.digest(meaning(identity_of(spec)))), []).append(spec)
    if not spare:
        return
    meanings = {name: files.digest(meaning(setup.identity)) for name, setup in setups.items()}
    for own_name_only in (True, False):
        for slot in list(unfinished):
            equal = spare.get((slot.seed, meanings[slot.configuration]), [])
            if found := [spec for spec in equal if spec.configuration == slot.configuration or not own_name_only]:
                slot.key = found[0].key
                equal.remove(found[0])
                unfinished = [other for other in unfinished if other is not slot]
