"""Nested settings and their dotted keys, and finding a factor that a study gives both ways."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from mlagents_bench.study.yamlfile import Document


def nest(dotted: object) -> object:
    """Turns `trainer.hyperparameters.batch_size: 64` into nested mappings, and an empty entry into no factors."""
    if not isinstance(dotted, dict):
        return {} if dotted is None else dotted
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        first, *rest = str(key).split(".", 1 if str(key).startswith("environment_parameters.") else -1)
        for inner in reversed(rest):
            value = {inner: value}
        nested = merge(nested, {first: value})
    return nested


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def flat(settings: dict[str, Any], above: str = "") -> dict[str, Any]:
    inner = (flat(v, f"{above}{k}.") if isinstance(v, dict) else {above + k: v} for k, v in settings.items())
    return {key: value for part in inner for key, value in part.items()}


def without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: without_nulls(v) if isinstance(v, dict) else v for k, v in settings.items() if v is not None}


def given_twice(document: Document) -> Iterator[str]:
    """Notices for a study that has passed its checks."""
    data = document.data
    named = [(("configurations", name), factors) for name, factors in data.get("configurations", {}).items()]
    for under, factors in [(("defaults",), data.get("defaults")), *named]:
        for later, keys, lost in _overridden(factors or {}):
            said = f"{_text(_at(nest(factors), keys))} is used, and not {_text(lost)}"
            yield _notice(document, under, later, keys, said)


def refuse_clashing_levels(document: Document) -> None:
    """A matrix names each configuration after its levels, and one that was overridden would make that name false."""
    matrix = document.data.get("matrix", {})
    for levels in itertools.product(*matrix.values()):
        for later, keys, _ in _overridden(dict(zip(matrix, levels, strict=True))):
            cause = f"{'.'.join(keys)} is given twice, dotted and nested"
            raise document.error(("matrix", later), cause, "remove one of the two.")


def _notice(document: Document, under: tuple[str, ...], later: str, keys: tuple[str, ...], said: str) -> str:
    place = f"{document.place((*under, later))}: {'.'.join(under)}"
    return f"{place}: {'.'.join(keys)} is given twice, dotted and nested; {said}. Remove one of the two."


def _overridden(factors: dict[str, Any]) -> Iterator[tuple[str, tuple[str, ...], object]]:
    """The later key, the keys of the setting that it gives again, and the value that is lost."""
    earlier: dict[str, Any] = {}
    for key, value in factors.items():
        own: Any = nest({key: value})
        yield from ((key, keys, lost) for keys, lost in _shared(earlier, own))
        earlier = merge(earlier, own)


def _shared(old: Any, new: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in filter(new.__contains__, old):
            yield from _shared(old[key], new[key], (*above, key))
    else:
        yield above, old


def _at(settings: Any, keys: tuple[str, ...]) -> object:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
