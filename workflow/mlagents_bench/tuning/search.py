"""A search from start to end: the baseline, the settings outside the algorithm, the race, and the confirmation."""

import math
import statistics
from dataclasses import asdict, replace

from mlagents_bench import files
from mlagents_bench.errors import Stop
from mlagents_bench.study.trainers import LEAST_CYCLES
from mlagents_bench.tuning import throughput_search
from mlagents_bench.tuning.evaluation_gate import Gate
from mlagents_bench.tuning.log import Ask, Confirmation, Entry, Extent, Log, seed
from mlagents_bench.tuning.race import Race
from mlagents_bench.tuning.space import Changes, Space
from mlagents_bench.wording import duration, number, time_option

# Shares of the whole time.
SHORT_RUN, PLAY, LONGEST_RUN, PACE, CONFIRMATION, OVERRUN = 0.003, 0.004, 0.08, 0.12, 0.42, 1.07
ACCELERATOR = 0.05  # for its trial
SHORTEST_RUN = 4.0  # seconds, of which a trainer takes one or two to start
LEAST_EPISODES, MOST_EPISODES = 10, 50  # of a model's evaluation; with fewer, the gate could pass nothing
LEAST_BLOCKS, USUAL_BLOCKS, MOST_BLOCKS = 4, 6, 12  # four give an interval, and ten allow for two misses
PLANNED_BLOCKS = 8
RIVALS_SEEDS = 8  # against so many, six runs of the baseline give a finite interval even if one misses
FAST_SHARE = 0.6  # of the stock time, as planned for: much of a short run is start-up
REPORT_SECONDS = 8
FIRST_CONFIRMING_SEED = 100_001_000


class TooShort(Exception):
    """The text says what would fit."""


class Search:
    def __init__(self, log: Log, space: Space, limit: float, most_blocks: int, evaluation: dict[str, int] | None):
        """`evaluation` is the study's own."""
        self.log, self._space, self._limit, self._evaluation = log, space, limit, evaluation
        self._most_blocks, self._has_goal = min(most_blocks, MOST_BLOCKS), log.arena.goal is not None
        self._race: Race | None = None
        self.fast_gain: float | None = None  # as in Confirmation, also where too little time is left for one

    def run(self) -> tuple[Confirmation, Extent]:
        """Returns the confirmation, and how much of it is whole."""
        asked = Confirmation(**stored) if (stored := self.log.get("confirmation")) else None
        again = (
            asked
            and self._limit > asked.limit
            and self._limit - self.log.spent > asked.block_seconds * 2 * USUAL_BLOCKS
        )
        if again or not asked:
            self.log.note(confirmation=None, blocks=0, seeds=0)
            asked = self._plan_with_accelerator(self._search())
            self.log.note(confirmation=asdict(asked), confirming_from=self.log.spent)
        return asked, self._confirm(asked)

    def _search(self) -> Changes:
        log, short = self.log, self._short_seconds()
        if not self._has_goal:
            self._measure_the_baseline(short)
            until = self._limit - self._reserve()
            candidates = throughput_search.shortlist(log, self._space, short, until)
            return throughput_search.fastest(log, candidates, short, until)
        self._meet_the_baseline()
        if log.get("shortlist") is None:
            until = min(log.spent + max(PACE * self._limit, 3 * (short + log.overhead)), self._limit - self._reserve())
            found = throughput_search.shortlist(log, self._space, short, until)
            log.note(shortlist=found + throughput_search.unmeasured(log, self._space, next(iter(found), {})))
        self._race = Race(log, self._space, log.get("shortlist"), LONGEST_RUN * self._limit, self._plays_well)
        self._race.run(lambda: self._limit - self._reserve())
        if self._race.incumbent is None:
            raise TooShort(
                f"No run reached the goal within {duration(LONGEST_RUN * self._limit)}. {self._what_would_fit()}"
                if any(entry.result.outcome == "stopped" and entry.seed == seed(0) for entry in log.entries)
                else "No run reached the goal within the study's budget. Raise the budget, or lower the goal."
            )
        return self._race.incumbent

    def _baseline(self, one: int, cap: float) -> Entry:
        (entry,) = self.log.train([Ask({}, one, cap)])
        if entry.result.outcome == "failed":
            self.log.forget(entry)
            raise Stop(f"The baseline failed: {entry.result.reason}. Logs: {entry.result.path}")
        return entry

    def _short_seconds(self) -> float:
        """The least length of a run for a rate. The baseline runs so long, to see early if the time will do."""
        seconds = self.log.get("short_seconds") or max(SHORTEST_RUN, SHORT_RUN * self._limit)
        first = self._baseline(throughput_search.SEEDS[0], seconds)
        while first.result.outcome == "stopped" and not first.result.rate and 2 * seconds <= self._limit / 40:
            self.log.forget(first)
            seconds *= 2
            first = self._baseline(throughput_search.SEEDS[0], seconds)
        self.log.note(short_seconds=seconds)
        if not first.result.rate:
            self.log.forget(first)
            self.log.note(short_seconds=4 * seconds)
            raise TooShort(f"The baseline took no step in {duration(seconds)}. Try {time_option(4 * self._limit)}.")
        runs = 2 * LEAST_BLOCKS + 3
        if runs * min(seconds, self._worst) + runs * (1 + self._has_goal / 2) * self.log.overhead > self._limit:
            raise TooShort(f"{duration(self._limit)} is too short for this game. {self._what_would_fit()}")
        return float(seconds)

    def _measure_the_baseline(self, seconds: float) -> None:
        """With no goal, nothing can be compared unless the baseline has a rate."""
        ask = Ask({}, throughput_search.SEEDS[0], seconds)
        if throughput_search.measure(self.log, ask, self._limit / LEAST_BLOCKS):
            return
        last = self._baseline(ask.seed, seconds).result
        cause = f"A rate needs {LEAST_CYCLES} whole update cycles after the first update"
        if last.outcome == "stopped":
            raise TooShort(f"{cause}, and {duration(last.seconds)} held {last.cycles}. {self._what_would_fit()}")
        raise TooShort(f"{cause}, and the study's budget holds {last.cycles}. Raise it to five buffers or more.")

    def _rate_seconds(self, changes: Changes) -> float:
        return throughput_search.seconds_for_a_rate(self.log, changes, self.log.get("short_seconds"))

    @property
    def _worst(self) -> float:
        """The seconds that the study's budget gives the baseline, at the rate of its longest run so far."""
        return self.log.arena.longest(max(self.log.of({}), key=lambda entry: entry.result.steps).result.rate)

    @property
    def _baseline_seconds(self) -> float:
        """What one of its runs is expected to take."""
        results = [entry.result for entry in self.log.of({}) if entry.seed not in throughput_search.SEEDS]
        known = results and all(result.outcome != "stopped" for result in results)
        return statistics.fmean(result.seconds for result in results) if known else self._worst

    def _what_would_fit(self) -> str:
        one = self._baseline_seconds
        needed = USUAL_BLOCKS * (1.5 * one + 4 * self.log.overhead) / CONFIRMATION + REPORT_SECONDS
        takes = "takes about" if one < self._worst or not self._has_goal else "may take up to"
        option = time_option(max(needed, 1.5 * self._limit))
        return f"A run of the baseline {takes} {duration(one)}, so {option} would fit."

    def _meet_the_baseline(self) -> None:
        entry = self._baseline(seed(0), longest := LONGEST_RUN * self._limit)
        if entry.result.outcome == "stopped" and 1.25 * entry.result.seconds < longest:  # under a shorter --time
            self.log.forget(entry)
            entry = self._baseline(seed(0), longest)
        if self.gate:
            self.log.note(evaluation=self._evaluation_for_the_gate(entry))
        if self.gate and entry.result.outcome == "reached" and not self._returns(entry):
            raise Stop(f"The baseline's model could not be evaluated, so no winner could be. Logs: {entry.result.path}")
        if USUAL_BLOCKS * (self._baseline_seconds + 4 * self.log.overhead) > CONFIRMATION * self._limit:
            print(
                f"Note: {duration(self._limit)} may not hold six whole runs of the baseline, and then a gain gets only "
                f"a lower bound. {self._what_would_fit()} The same command with that goes on from here.",
                flush=True,
            )

    def _evaluation_for_the_gate(self, baseline: Entry) -> dict[str, int]:
        """The study's, or as many episodes as a small share of the time holds. A stuck model must not play for long."""
        if self._evaluation:
            return self._evaluation | {"episodes": max(self._evaluation["episodes"], LEAST_EPISODES)}
        longest = math.ceil((baseline.result.episode_length or 1000) / 20) * 100
        episodes = PLAY * self._limit * baseline.result.rate / (longest / 2)  # a model often outlasts its training
        return {"episodes": round(min(max(episodes, LEAST_EPISODES), MOST_EPISODES)), "max_episode_steps": longest}

    def _returns(self, *entries: Entry) -> list[float]:
        played = self.log.get("played", {})
        if (key := files.digest([(entry.trial, entry.seed) for entry in entries])) not in played:
            began, returns = self.log.spent, self.log.arena.play(entries, self.log.get("evaluation"))
            costs = [*self.log.get("play_seconds", []), (self.log.spent - began) / len(entries)]
            self.log.note(played=played | ({key: returns} if returns else {}), play_seconds=costs)
        return list(self.log.get("played").get(key, []))

    @property
    def gate(self) -> Gate | None:
        """What a winner's models must pass. There is none without a goal, or under self-play."""
        arena = self.log.arena
        if not self._has_goal or arena.self_play:
            return None
        rewards = [entry.result.first_reward for entry in (*self.log.of({}), *self.log.entries)]
        first_reward = next((reward for reward in rewards if reward is not None), 0.0)
        return Gate(arena.goal if arena.goal_is_reward else None, first_reward)

    def _plays_well(self, entries: list[Entry]) -> bool:
        """Screens a challenger by its last two models, so that no confirmation is spent on one that plays badly."""
        if not self.gate:
            return True
        first = self.log.find({}, seed(0))
        baseline = self._returns(first) if first and first.result.outcome == "reached" else []
        bar, returns = self.gate.screening_bar([baseline] if baseline else []), self._returns(*entries[-2:])
        if returns and statistics.fmean(returns) >= bar:
            return True
        played = f"its models' return is {number(statistics.fmean(returns))}" if returns else "its evaluation failed"
        print(f"Trial {entries[0].trial} reached the goal, but {played}, where {number(bar)} is asked.", flush=True)
        return False

    def _besides_the_baseline(self, stock: bool, fast: bool) -> tuple[float, float]:
        """With those rivals: the seconds of their runs, and all else that a block of the confirmation takes."""
        incumbent = self._race.incumbent if self._race else None
        own = statistics.median(self._race.times(incumbent)) if self._race and incumbent is not None else self._worst
        evaluated = self.gate or self._evaluation
        playing = statistics.median(self.log.get("play_seconds") or [self.log.overhead]) if evaluated else 0
        return 1.3 * own * (stock + fast * FAST_SHARE), (1 + stock + fast) * (self.log.overhead + playing)

    def _reserve(self) -> float:
        """The baseline's time is known from few runs, and varies severalfold."""
        fast = self._space.can_accelerate
        block = min(2 * self._baseline_seconds, self._worst) + sum(self._besides_the_baseline(True, fast))
        trying = self._accelerator_trial_seconds if fast else 0
        return float(min(CONFIRMATION * self._limit, PLANNED_BLOCKS * block) + trying + REPORT_SECONDS)

    @property
    def _accelerator_trial_seconds(self) -> float:
        """For one short run with each trainer, which may have to be made longer."""
        expected = 2 * (self._rate_seconds({}) + self.log.overhead)
        return min(2 * expected, max(expected, ACCELERATOR * self._limit), PACE * self._limit)

    def _plan_with_accelerator(self, winner: Changes) -> Confirmation:
        """mlagents-fast joins the confirmation unless its trial showed that it gains nothing.

        If the time holds only one rival of the baseline, that is the winner with mlagents-fast, being the faster.
        """
        if not self._space.can_accelerate:
            return self._plan(winner, None)
        until = self.log.spent + self._accelerator_trial_seconds
        self.fast_gain = throughput_search.accelerator_gain(self.log, winner, self.log.get("short_seconds"), until)
        if self.fast_gain is not None and self.fast_gain < throughput_search.GAIN:
            return self._plan(winner, None)
        fast = throughput_search.with_accelerator(winner)
        try:
            return self._plan(winner, fast)
        except TooShort:
            return replace(self._plan({}, fast), stock_left_out=bool(winner))

    def _plan(self, winner: Changes, fast: Changes | None) -> Confirmation:
        """Its seeds have chosen nothing: each winner, and each --time, has its own."""
        left, usual = self._limit - self.log.spent - REPORT_SECONDS, self._baseline_seconds
        (own, rest), rivals = self._besides_the_baseline(bool(winner), bool(fast)), bool(winner) + bool(fast)
        blocks, seconds = USUAL_BLOCKS, (left / USUAL_BLOCKS - rest) / (1 + rivals)
        if self._has_goal:  # fewer whole runs of the baseline say more than six that are cut short
            plans = [(number, left / number - rest - own) for number in range(USUAL_BLOCKS, LEAST_BLOCKS - 1, -1)]
            blocks, seconds = next(
                (plan for least in (usual, 3 * own) for plan in plans if plan[1] >= least), plans[-1]
            )
        if not rivals:  # one run of the baseline, for the tables
            seconds = max(left - rest if self._has_goal else seconds, self._rate_seconds({}))
        elif seconds < min(usual, own / rivals if self._has_goal else max(map(self._rate_seconds, ({}, winner)))):
            raise TooShort(f"Too little time is left to confirm the leader. {self._what_would_fit()}")
        block = min(usual, seconds) + min(own, rivals * seconds) + rest
        seconds = max(seconds, left / 3) if self._has_goal and seconds >= usual else seconds
        digest = files.digest([winner or fast or {}, self._limit])
        first_seed = FIRST_CONFIRMING_SEED + 100_000 * (int(digest, 16) % 10_000)
        budget = float(math.ceil(max(seconds, SHORTEST_RUN))) if seconds < self._worst else None
        evaluation = self.log.get("evaluation", self._evaluation)
        alone = own + rest if self._has_goal and rivals and own < usual else None
        least = blocks if rivals else 1
        return Confirmation(
            winner, first_seed, budget, evaluation, least, block, self._limit, fast, alone, self.fast_gain
        )

    def _confirm(self, asked: Confirmation) -> Extent:
        """Only the clock ends it, and never a look at the results."""
        log, deadline = self.log, OVERRUN * asked.limit - REPORT_SECONDS
        done = Extent(log.get("blocks"), log.get("seeds", log.get("blocks")))
        log.arena.confirm(asked, done, math.inf)  # runs that failed are tried again
        while (more := self._further(asked, done, deadline)) and log.arena.confirm(asked, more, deadline - log.spent):
            log.note(**(done := more)._asdict())
        log.note()
        return done

    def _further(self, asked: Confirmation, done: Extent, deadline: float) -> Extent | None:
        """The blocks that were planned come first, then the quick rivals' own seeds, and then more blocks."""
        spent, width, most = self.log.spent, self.log.arena.width, self._most_blocks if asked.has_rivals else 1
        usual = (spent - self.log.get("confirming_from")) / done.blocks if done.blocks else asked.block_seconds
        needed = done.blocks < asked.least_blocks and spent + usual / 2 <= deadline
        seeds = min(done.seeds + width, RIVALS_SEEDS, most)
        if not needed and asked.rivals_seconds and done.blocks and seeds > done.seeds:
            return Extent(done.blocks, seeds) if spent + asked.rivals_seconds <= deadline else None
        if done.blocks < most and (needed or spent + usual <= asked.limit - REPORT_SECONDS):
            return Extent(blocks := min(done.blocks + width, most), max(blocks, done.seeds))
        return None
