"""Holds TensorBoard scalars in memory as NumPy columns."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import numpy.typing as npt


class Series(NamedTuple):
    """The scalars of one behavior in one run, as parallel columns."""

    tag: Sequence[str]
    step: npt.NDArray[np.int64]
    seconds: npt.NDArray[np.float64]
    value: npt.NDArray[np.float64]

    def of(self, tag: str) -> "Series":
        """Selects the scalars with one tag."""
        chosen = np.fromiter((name == tag for name in self.tag), bool, len(self.tag))
        return Series([tag] * int(chosen.sum()), self.step[chosen], self.seconds[chosen], self.value[chosen])

    def where(self, chosen: npt.NDArray[np.bool_]) -> "Series":
        """Selects the scalars for which the mask `chosen` is true."""
        if chosen.all():
            return self
        return Series(list(compress(self.tag, chosen)), self.step[chosen], self.seconds[chosen], self.value[chosen])


NO_SCALARS = Series([], np.empty(0, np.int64), np.empty(0), np.empty(0))


def joined(parts: Sequence[Series]) -> Series:
    """Concatenates several series into one."""
    steps, seconds, values = (np.concatenate([part[column] for part in (NO_SCALARS, *parts)]) for column in (1, 2, 3))
    return Series([tag for part in parts for tag in part.tag], steps, seconds, values)
