"""Plans and runs the confirmation: an ordinary study of the baseline against its challengers, on held-out seeds.

The challengers are the search's winner with the stock trainer, and the same settings with mlagents-fast. A block is
one seed of every configuration. A confirmation runs until its time is spent. It never stops early because its results
look good, which would bias them.
"""

import math
from dataclasses import dataclass

from mlagents_bench import files
from mlagents_bench.store.search_state import Changes, ConfirmationPlan, SearchState
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.time_budget import OVERRUN_SHARE, REPORT_SECONDS, SHORTEST_RUN_SECONDS
from mlagents_bench.tuning.trials import SEED_SPACING, SeedCounts

MIN_BLOCKS_FOR_TIMES = 4  # the fewest seeds that give a 95% interval for a ratio of times to the goal
MIN_BLOCKS_FOR_RATES = 6  # and for a ratio of rates, whose runs are paired
MAX_BLOCKS = 12
FIRST_SEED = 100_001_000  # This keeps its seeds apart from those of the search.


@dataclass(frozen=True)
class RunCosts:
    """The seconds that the confirmation's runs are expected to take."""

    baseline: float
    challenger: float  # With no goal, this is the shortest run that measures steps per second.
    study_cap: float  # the longest run that the study's own budget allows
    overhead: float  # for each run, outside its clock, with its evaluation


def seeds(plan: ConfirmationPlan, count: int) -> list[int]:
    """Returns the confirmation's first `count` seeds."""
    return [plan.first_seed + SEED_SPACING * block for block in range(count)]


def plan_confirmation(
    stock: Changes, fast: Changes | None, costs: RunCosts, has_goal: bool, time_left: float, total_time: float
) -> ConfirmationPlan | None:
    """Caps each run so that the minimum number of blocks fits into `time_left`. Returns None if they cannot fit.

    `stock` and `fast` are the challengers, if there are any, and `total_time` is the search's --time.
    """
    challengers = bool(stock) + bool(fast)
    blocks = MIN_BLOCKS_FOR_TIMES if has_goal else MIN_BLOCKS_FOR_RATES
    training_seconds = time_left / blocks - (1 + challengers) * costs.overhead  # for each block
    if not has_goal:  # Every run lasts its whole budget.
        run_cap = training_seconds / (1 + challengers)
    elif challengers:  # The cap is the block's training time, less the challengers' expected time.
        run_cap = training_seconds - challengers * costs.challenger
    else:  # With no challenger, the baseline runs once, so that the report has data.
        run_cap = time_left - costs.overhead
    if challengers and run_cap < min(costs.baseline, costs.challenger):
        return None
    run_cap = max(run_cap, SHORTEST_RUN_SECONDS if has_goal else costs.challenger)
    seconds_per_challenger = costs.challenger if has_goal else min(run_cap, costs.study_cap)
    challenger_seconds = challengers * (seconds_per_challenger + costs.overhead)

    # Each winner and each --time has seeds of its own, so a later search never reuses an earlier confirmation's seeds.
    offset = int(files.digest([stock or fast or {}, total_time]), 16) % 10_000
    return ConfirmationPlan(
        changes=stock,
        fast=fast,
        first_seed=FIRST_SEED + 100 * SEED_SPACING * offset,
        seconds=float(math.ceil(run_cap)) if run_cap < costs.study_cap else None,
        least_blocks=blocks if challengers else 1,
        block_seconds=min(costs.baseline, run_cap) + costs.overhead + challenger_seconds,
        total_time=total_time,
    )


def run_confirmation(history: SearchHistory, plan: ConfirmationPlan, max_seeds: int) -> SeedCounts:
    """Trains block after block while the time allows, and returns how many seeds are complete.

    Every configuration gets the same seeds, at about the same time. Extra seeds for the quicker ones would be cheap,
    but they would run later, when the machine's speed may differ. In simulation that led to more false claims.
    """
    state, runner = history.state, history.runner
    hard_deadline = (1 + OVERRUN_SHARE) * plan.total_time - REPORT_SECONDS
    max_blocks = min(max_seeds, MAX_BLOCKS) if plan.changes or plan.fast else 1
    runner.confirm(plan, _counts(state, state.blocks), math.inf)  # This retries an earlier command's failed runs.
    while state.blocks < max_blocks and _has_time_for_a_block(history, plan):
        blocks = min(state.blocks + runner.blocks_at_once, max_blocks)
        if not runner.confirm(plan, _counts(state, blocks), hard_deadline - history.spent):
            break
        state.blocks = blocks
        history.save()
    history.save()
    return _counts(state, state.blocks)


def _counts(state: SearchState, blocks: int) -> SeedCounts:
    """Returns `blocks` for both, unless an earlier release has stored extra seeds for the challengers."""
    return SeedCounts(baseline=blocks, challengers=max(blocks, state.challenger_seeds))


def _has_time_for_a_block(history: SearchHistory, plan: ConfirmationPlan) -> bool:
    """The minimum number of blocks is always tried. A further one must be expected to end within --time."""
    state = history.state
    if state.blocks < max(1, plan.least_blocks):
        return True
    block_seconds = (history.spent - state.confirmation_start) / state.blocks
    return history.spent + block_seconds <= plan.total_time - REPORT_SECONDS
