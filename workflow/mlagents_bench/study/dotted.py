"""Converts between nested settings and dotted keys, such as `trainer.hyperparameters.batch_size`."""

import json
from collections.abc import Iterator
from typing import Any


def nest(dotted: object) -> object:
    """Turns a mapping with dotted keys into nested mappings. None, which is an empty YAML entry, becomes {}."""
    if dotted is None:
        return {}
    if not isinstance(dotted, dict):
        return dotted
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        is_parameter = str(key).startswith("environment_parameters.")  # a parameter's own name may contain dots
        first, *rest = str(key).split(".", 1 if is_parameter else -1)
        for inner in reversed(rest):
            value = {inner: value}
        nested = merge(nested, {first: value})
    return nested


def flat(settings: dict[str, Any], above: str = "") -> dict[str, Any]:
    """Turns nested mappings into one mapping with dotted keys. Each key starts with the prefix `above`."""
    dotted = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            dotted.update(flat(value, f"{above}{key}."))
        else:
            dotted[above + key] = value
    return dotted


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Merges two nested mappings into a new one. Where both have a value, that of `over` wins."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            value = merge(base[key], value)
        merged[key] = value
    return merged


def without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    """Returns a copy without the keys whose value is None, at any depth."""
    return {
        key: without_nulls(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value is not None
    }


def repeated_settings(factors: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Finds each setting that `nest` would overwrite. Yields the key that does so, and a description."""
    earlier: dict[str, Any] = {}
    for key, value in factors.items():
        nested: Any = nest({key: value})
        for description in _overwritten(earlier, nested, ()):
            yield key, description
        earlier = merge(earlier, nested)


def _overwritten(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() & new.keys()):
            yield from _overwritten(old[key], new[key], (*path, key))
    else:
        change = " replaces ".join(json.dumps(value, ensure_ascii=False) for value in (new, old))
        yield f"{'.'.join(path)} is given twice, once with dots and once nested, so {change}"
