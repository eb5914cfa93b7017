"""Between Gymnasium's spaces and the protocol's vectors and branches."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces

from builtin_player.gym import Refused

PLAIN = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete)
SUPPORTED = "use Gymnasium's Box, Discrete or MultiDiscrete, or a Dict of those; a wrapper can convert it."


class Parts:
    """A space as named plain spaces: the entries of a flat Dict, or else the space itself."""

    def __init__(self, space: Any, kind: str) -> None:
        self.is_dict = isinstance(space, spaces.Dict)
        self.parts: dict[str, Any] = dict(space) if self.is_dict else {kind: space}
        for name, part in self.parts.items():
            if not isinstance(part, PLAIN):
                where = f"holds {name!r}, which is" if self.is_dict else "is"
                raise Refused(f"its {kind} space {where} an unsupported {_type_name(part)}", SUPPORTED)
        if not self.parts or not all(spaces.flatdim(part) for part in self.parts.values()):
            raise Refused(f"its {kind} space is empty", SUPPORTED)

    def describe(self) -> list[dict[str, Any]]:
        return [array(str(name), part.shape, part.dtype, *_bounds(part)) for name, part in self.parts.items()]


def _type_name(space: object) -> str:
    return f"{type(space).__module__.split('.')[0]} {type(space).__name__}"


def array(name: str, shape: Sequence[int], dtype: Any, low: Any = None, high: Any = None) -> dict[str, Any]:
    dtype = np.dtype(dtype)

    def plain(bound: Any) -> Any:
        """As the dtype prints it. An infinite bound is the dtype's greatest number, as in TF-Agents and in JSON."""
        values = np.asarray(bound, dtype)
        if dtype.kind == "f":
            values = np.nan_to_num(values).astype(str).astype(float)
        return values.flat[0].item() if len(np.unique(values)) == 1 else values.tolist()

    bounds = {"minimum": None, "maximum": None} if low is None else {"minimum": plain(low), "maximum": plain(high)}
    return {"name": name, "shape": [int(size) for size in shape], "dtype": dtype.name, **bounds}


def _bounds(part: Any) -> tuple[Any, Any]:
    """Both inclusive."""
    if isinstance(part, spaces.Box):
        return part.low, part.high
    return part.start, part.start + (part.n if isinstance(part, spaces.Discrete) else part.nvec) - 1


class Observations(Parts):
    """Each part is one vector sensor. A Box is flattened, and a discrete value is one-hot."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, "observation")
        self.sensors = tuple((str(name), spaces.flatdim(part)) for name, part in self.parts.items())

    def vector(self, observation: Any) -> list[float]:
        if not self.is_dict:
            observation = {"observation": observation}
        elif not isinstance(observation, Mapping) or observation.keys() != self.parts.keys():
            given = f"the keys {list(observation)}" if isinstance(observation, Mapping) else repr(observation)[:60]
            raise Refused(
                f"an observation has {given}, and observation_space declares the keys {list(self.parts)}",
                "make the two agree.",
            )
        vector: list[float] = []
        for name, part in self.parts.items():
            vector += _flat(name, part, observation[name]).tolist()
        return vector


def _flat(name: str, part: Any, given: Any) -> Any:
    try:
        value = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise Refused(f"{name!r} is not an array of numbers: {given!r:.60}", "return what is declared.") from None
    if value.shape != part.shape:
        cause = f"{name!r} has the shape {value.shape}, and observation_space declares {part.shape}"
        raise Refused(cause, "make the two agree.")
    if isinstance(part, spaces.Box):
        return value.ravel()
    low, high = _bounds(part)
    if not np.all((low <= value) & (value <= high)):  # it would light another value's place, or none
        raise Refused(f"{name!r} is {given}, and observation_space declares {low} to {high}", "make the two agree.")
    return spaces.flatten(part, value.astype(part.dtype)[()])


class Actions(Parts):
    """Each number of a float Box is a continuous action, and each whole number is a discrete branch."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, "action")
        self.continuous, branches = 0, []
        self._ranges = {}
        for name, part in self.parts.items():
            if isinstance(part, spaces.Box) and not part.is_bounded():
                cause = f"its action {name!r} has no finite bounds, to which the trainer's -1 to 1 could be rescaled"
                raise Refused(cause, "give the Box finite bounds.")
            real = part.dtype.kind == "f"
            low, high = (np.asarray(bound, np.float64 if real else np.int64) for bound in _bounds(part))
            self._ranges[name] = low, high
            if real:
                self.continuous += low.size
            else:
                branches += np.ravel(high - low + 1).tolist()
        self.branches = tuple(branches)

    def action(self, numbers: Sequence[float]) -> Any:
        """From the protocol's continuous actions followed by its branches, to the declared shapes and bounds."""
        continuous, discrete = iter(numbers[: self.continuous]), iter(numbers[self.continuous :])
        chosen = {name: self._take(name, continuous, discrete) for name in self.parts}
        return chosen if self.is_dict else chosen["action"]

    def _take(self, name: str, continuous: Iterator[float], discrete: Iterator[float]) -> Any:
        part, (low, high) = self.parts[name], self._ranges[name]
        if isinstance(part, spaces.Discrete):
            return int(low) + int(next(discrete))
        if part.dtype.kind != "f":
            return np.asarray(low + np.reshape(list(islice(discrete, low.size)), part.shape), part.dtype)
        share = (np.array(list(islice(continuous, low.size))).reshape(part.shape) + 1) / 2
        scaled = low + share * (high - low)
        return np.asarray(np.minimum(np.maximum(scaled, low), high), part.dtype)  # np.clip takes far longer
