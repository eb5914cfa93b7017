"""Plans and runs the confirmation: an ordinary study of the baseline against its challengers, on held-out seeds.

The challengers are the search's winner with the stock trainer, and the same settings with mlagents-fast. A block is
one seed of every configuration. Only the clock ends a confirmation, never a look at its results, so its 95% intervals
keep their error rate.
"""

import math
from dataclasses import dataclass

from mlagents_bench import files
from mlagents_bench.store.search_state import Changes, ConfirmationPlan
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
    challenger: float  # With no goal, this is the least that gives a rate.
    longest: float  # that the study's own budget allows
    overhead: float  # for each run, outside its clock, with its evaluation


def seeds(plan: ConfirmationPlan, count: int) -> list[int]:
    """Returns the confirmation's first `count` seeds."""
    return [plan.first_seed + SEED_SPACING * block for block in range(count)]


def plan_confirmation(
    stock: Changes, fast: Changes | None, costs: RunCosts, has_goal: bool, time_left: float, limit: float
) -> ConfirmationPlan | None:
    """Gives each run a budget under which the fewest useful blocks fit into `time_left`. Returns None if none does.

    `stock` and `fast` are the challengers, if there are any, and `limit` is the search's --time.
    """
    challengers = bool(stock) + bool(fast)
    blocks = MIN_BLOCKS_FOR_TIMES if has_goal else MIN_BLOCKS_FOR_RATES
    training_seconds = time_left / blocks - (1 + challengers) * costs.overhead  # for each block
    if not has_goal:  # Every run lasts its whole budget.
        budget = training_seconds / (1 + challengers)
    elif challengers:  # The baseline may take all that the quicker challengers leave.
        budget = training_seconds - challengers * costs.challenger
    else:  # The baseline runs only once, to fill the tables.
        budget = time_left - costs.overhead
    if challengers and budget < min(costs.baseline, costs.challenger):
        return None
    budget = max(budget, SHORTEST_RUN_SECONDS if has_goal else costs.challenger)
    challenger_seconds = challengers * ((costs.challenger if has_goal else min(budget, costs.longest)) + costs.overhead)

    # Each winner and each --time has seeds of its own, so that no confirmation reuses seeds that have chosen something.
    offset = int(files.digest([stock or fast or {}, limit]), 16) % 10_000
    return ConfirmationPlan(
        changes=stock,
        fast=fast,
        first_seed=FIRST_SEED + 100 * SEED_SPACING * offset,
        seconds=float(math.ceil(budget)) if budget < costs.longest else None,
        least_blocks=blocks if challengers else 1,
        block_seconds=min(costs.baseline, budget) + costs.overhead + challenger_seconds,
        rivals_seconds=challenger_seconds if has_goal and challengers else None,
        limit=limit,
    )


def run_confirmation(history: SearchHistory, plan: ConfirmationPlan, max_seeds: int) -> SeedCounts:
    """Trains seed after seed while the time allows, and returns how many are complete."""
    state, runner = history.state, history.runner
    deadline = (1 + OVERRUN_SHARE) * plan.limit - REPORT_SECONDS
    most = min(max_seeds, MAX_BLOCKS) if plan.changes or plan.fast else 1
    done = SeedCounts(state.baseline_seeds, max(state.baseline_seeds, state.challenger_seeds))
    runner.confirm(plan, done, math.inf)  # This retries the runs that failed under an earlier command.
    while wanted := _next_seeds(history, plan, done, most, deadline):
        if not runner.confirm(plan, wanted, deadline - history.spent):
            break
        done = wanted
        state.baseline_seeds, state.challenger_seeds = done
        history.save()
    history.save()
    return done


def _next_seeds(
    history: SearchHistory, plan: ConfirmationPlan, done: SeedCounts, most: int, deadline: float
) -> SeedCounts | None:
    """Returns the seed counts after the next step, or None if there is no time for one.

    When a whole block no longer fits, the quicker challengers use up the time. Their extra seeds narrow the interval,
    and keep it finite if the baseline misses the goal once.
    """
    spent, step = history.spent, history.runner.blocks_at_once
    block_seconds = plan.block_seconds
    if done.baseline:
        block_seconds = (spent - history.state.confirmation_start) / done.baseline
    is_needed = done.baseline < plan.least_blocks and spent < deadline
    fits = spent + block_seconds <= plan.limit - REPORT_SECONDS
    if done.baseline < most and (is_needed or fits):
        blocks = min(done.baseline + step, most)
        return SeedCounts(blocks, max(blocks, done.challengers))
    if plan.challenger_seconds and 0 < done.challengers < most and spent + plan.challenger_seconds <= deadline:
        return SeedCounts(done.baseline, min(done.challengers + step, most))
    return None
