"""Stands in for a heavier game, by keeping a core busy for a stated time (the factor `step_cost_ms`)."""

import time
from collections.abc import Callable

LONGEST_GAP_SECONDS = 50e-6  # one reading of the clock takes far less, and another process's turn far more


def compute_for(seconds: float, clock: Callable[[], float] = time.perf_counter) -> None:
    """Spins until this thread has run for `seconds`. The time for which it waits for a core does not count.

    So players that share a core slow each other down, as real games do, which they would not with a deadline on the
    wall clock. The thread's own CPU clock would say the same, but on Windows it advances only every 15.6 ms. So this
    adds up the gaps between readings of the wall clock, and takes a long gap to mean that the thread was not running.
    """
    previous = clock()
    while seconds > 0:
        now = clock()
        seconds -= min(now - previous, LONGEST_GAP_SECONDS)
        previous = now
