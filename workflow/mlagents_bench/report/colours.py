"""Gives each configuration one colour, for every figure of a report."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import cycle

from mlagents_bench.report.canvas import BASELINE, PALETTE
from mlagents_bench.store import Manifest

Colours = dict[str, tuple[float, float, float]]


def shared(manifests: Iterable[Manifest]) -> dict[str, Colours]:
    """Returns, under each baseline's name, the colours of the configurations that several of its studies have."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for manifest in manifests:
        counts[manifest.baseline].update(one.name for one in manifest.configurations if one.name != manifest.baseline)
    return {
        baseline: dict(zip([name for name, studies in names.most_common() if studies > 1], cycle(PALETTE)))
        for baseline, names in counts.items()
    }


def of_study(ranked: list[str], baseline: str, fixed: Colours) -> Colours:
    """Returns the colours of one study. Those that are not `fixed` go by rank, so that the leaders differ most."""
    others = [name for name in ranked if name not in fixed and (name != baseline or len(ranked) == 1)]
    unused_first = sorted(PALETTE, key=lambda colour: colour in fixed.values())
    return dict.fromkeys(ranked, BASELINE) | fixed | dict(zip(others, cycle(unused_first)))
