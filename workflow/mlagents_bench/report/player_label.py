"""Says that figures come from the built-in player, and what cost of a step was assumed for it."""

from collections import defaultdict

from mlagents_bench.store import Manifest
from mlagents_bench.wording import listing

MAX_NAMED = 3  # configurations for each cost


def step_cost(manifest: Manifest) -> str:
    """Returns a sentence on the study's `step_cost_ms`, such as follows a mention of the player. It may be empty."""
    names_by_cost = defaultdict(list)
    for configuration in manifest.configurations:
        names_by_cost[configuration.step_cost_ms].append(configuration.name)
    costs = sorted(cost for cost in names_by_cost if cost)
    if not costs:
        return ""
    if len(names_by_cost) == 1:
        return f"The player computes for an assumed {costs[0]:g} ms in each exchange (step_cost_ms)."
    parts = "; ".join(f"{cost:g} ms in {listing(names_by_cost[cost], MAX_NAMED)}" for cost in costs)
    return f"The player computes for an assumed time in each exchange (step_cost_ms): {parts}."


def short(manifest: Manifest) -> str:
    """Returns the label that stands under each figure and table of a study with the built-in player."""
    return f"Built-in player, not Unity. {step_cost(manifest)}".rstrip()
