"""How a search divides its --time. The shares are design choices, and docs/results.md has what they achieve."""

from mlagents_bench.store.search_state import Shortage

THROUGHPUT_SHARE = 0.12  # With a goal, rates only shortlist candidates, so the race gets most of the search.
ACCELERATOR_SHARE = 0.05  # for one short run of the winner with each trainer
CONFIRMATION_SHARE = 0.42  # It holds about six seeds if --time is 20 runs of the baseline.
CUTOFF_SHARE = 0.08  # for one run to the goal, so that the race has time for six runs that hit this cutoff
RATE_RUN_SHARE = 0.003  # for one run that only measures a rate. A longer search thus gets steadier rates.
EVALUATION_SHARE = 0.004  # for evaluating one model
OVERRUN_SHARE = 0.07  # A run of the confirmation may go this far past --time. The documented limit is 10%.
SHORTEST_RUN_SECONDS = 4.0  # A trainer takes one or two seconds to start.
REPORT_SECONDS = 8.0


class TooShortError(Exception):
    """The search's time, or the study's budget, is too short to confirm anything."""

    def __init__(self, shortage: Shortage) -> None:
        super().__init__(shortage.code)
        self.shortage = shortage
