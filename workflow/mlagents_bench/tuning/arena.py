"""Makes a search's runs with the engine."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from mlagents_bench import files, store
from mlagents_bench.collect import attempt as collected
from mlagents_bench.collect import timers
from mlagents_bench.contract import REWARD_TAG, Budget, Spec, as_json
from mlagents_bench.errors import BadInput, Stop
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.engine import execute
from mlagents_bench.planning import schedule
from mlagents_bench.planning.plan import Run, Unevaluated, plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import seeded
from mlagents_bench.store.series import NO_SCALARS
from mlagents_bench.study.model import Evaluation
from mlagents_bench.tuning import replacement
from mlagents_bench.tuning.log import Ask, Confirmation, Entry, Extent, Result
from mlagents_bench.tuning.seeds import untried
from mlagents_bench.tuning.subject import Subject

SLURM_WIDTH = 6
MINOR_SHARE = 0.05  # a behavior with fewer steps than this hardly bears on the rate, and may never update
STOPPING_SECONDS = 5  # of a run that is capped: its start and its end lie outside its clock


class Engine:
    def __init__(self, subject: Subject, batch: Batch, request: Request, arguments: Sequence[str]) -> None:
        self._subject, self._batch, self._request, self._arguments = subject, batch, request, arguments
        self._goal, self._order = subject.setup.identity.goal, 0
        self.width = SLURM_WIDTH if request.slurm else 1
        self.goal = self._goal.reward if self._goal else None
        self.goal_is_reward = bool(self._goal and self._goal.tag == REWARD_TAG)
        self.self_play = subject.self_play
        self.status: Callable[[bool], str] = lambda confirming: ""  # what each line of progress starts with

    def now(self) -> float:
        return time.monotonic()

    def longest(self, rate: float) -> float:
        run = Run.of(self._subject.setup, 0, "", 0)
        return min(run.spec.budget.seconds or math.inf, run.most_steps / rate if rate else math.inf)

    def _execute(self, runs: Sequence[Run], plays: Sequence[Unevaluated] = (), confirming: bool = False) -> None:
        if runs or plays:
            execute(self._batch, self._request, runs, (), self._arguments, plays, self.status(confirming))
        if not all(store.attempt_folder(self._batch.results, run.spec).exists() for run in runs):
            raise Stop("Snakemake trained nothing.\nFix: check the arguments after --. To see the plan, use --dry-run.")

    def train(self, asks: Sequence[Ask], trials: Sequence[int]) -> list[Result]:
        made: list[Run | Result] = []
        for ask, trial in zip(asks, trials, strict=True):
            try:
                configuration, setup = self._subject.configure(ask.changes, f"trial-{trial}")
            except BadInput as refusal:  # levels that the user gave may not go together
                made.append(Result("failed", reason=str(refusal).splitlines()[0]))
                continue
            self._order += 1
            run = Run.of(
                setup, ask.seed, f"{self._batch.name}.{self._order}", self._order, cap=Budget(seconds=round(ask.cap, 1))
            )
            made.append(Result("failed", reason=configuration.not_run) if configuration.not_run else run)
        self._execute([run for run in made if isinstance(run, Run)])
        return [self._result(run.spec) if isinstance(run, Run) else run for run in made]

    def _result(self, spec: Spec) -> Result:
        attempt = store.Attempt(store.attempt_folder(self._batch.results, spec), spec)
        record, path = attempt.record, attempt.folder.relative_to(self._batch.results).as_posix()
        if record.outcome == "failed" or not record.behaviors:
            return Result(
                "failed" if record.outcome == "failed" else "stopped",
                record.seconds or 0,
                reason=record.reason,
                path=path,
            )
        name = (self._goal and self._goal.behavior) or max(
            record.behaviors, key=lambda n: (record.behaviors or {})[n].steps
        )
        measured = record.behaviors.get(name) or next(iter(record.behaviors.values()))
        scalars = next((series for own, series, _ in collected.behaviors(attempt, []) if own == name), NO_SCALARS)
        rewards, lengths = (
            [value for value in scalars.of(tag).value.tolist() if math.isfinite(value)]
            for tag in (REWARD_TAG, "Environment/Episode Length")
        )
        most_steps = max(one.steps for one in record.behaviors.values())
        split = timers.split(attempt.folder / collected.TIMERS)
        return Result(
            outcome=record.outcome,
            seconds=measured.seconds_to_goal or record.seconds or 0,
            steps=measured.steps_to_goal or measured.steps,
            rate=sum(one.steps_per_second for one in record.behaviors.values()),
            cycles=min(one.cycles for one in record.behaviors.values() if one.steps >= MINOR_SHARE * most_steps),
            first_reward=next(iter(rewards), None),
            episode_length=max(lengths, default=None),
            shares={part: seconds / sum(split.values()) for part, seconds in split.items()},
            reason=record.reason,
            path=path,
        )

    def play(self, entries: Sequence[Entry], evaluation: dict[str, int]) -> list[float]:
        plays, returns = [], list[float]()
        for entry in entries:
            setup, folder = (
                self._subject.configure(entry.changes, f"trial-{entry.trial}")[1],
                self._batch.results / entry.result.path,
            )
            time_scale = self._subject.configuration.factors["time_scale"]
            asked = seeded(
                schedule.evaluation(Evaluation(**evaluation), setup.identity.trainer, time_scale), entry.seed
            )
            assert asked
            plays.append(Unevaluated(store.Attempt(folder, store.read(folder / store.SPEC, Spec)), asked, setup))
        self._execute([], plays)
        for play in plays:
            played = play.attempt.evaluation(files.digest(as_json(play.asked)))
            if not (played and played.behaviors):
                return []
            followed = played.behaviors.get((self._goal and self._goal.behavior) or "")
            returns += (followed or next(iter(played.behaviors.values()))).returns
        return returns if all(map(math.isfinite, returns)) else []

    def confirm(self, asked: Confirmation, extent: Extent, within: float) -> bool:
        deadline, results = self.now() + within, self._batch.results
        plan = untried(plan_study(self._subject.loaded(asked, extent), self._request), results)
        if not replacement.has_outputs(results / self._subject.name):
            store.write_manifest(results, plan.manifest)
        for runs in [plan.to_train] if self._request.slurm else [[run] for run in plan.to_train]:
            if (left := deadline - self.now() - STOPPING_SECONDS) <= 0:
                return False
            cap = Budget(seconds=math.ceil(left)) if left < math.inf else None
            self._execute(capped := [replace(run, spec=replace(run.spec, cap=cap)) for run in runs], confirming=True)
            if any(self._result(run.spec).outcome == "stopped" for run in capped):
                return False
        newest = {seed for count in extent for seed in asked.seeds(count)[-self.width :]}
        untested = [due for due in plan.to_evaluate if within == math.inf or due.attempt.spec.seed in newest]
        self._execute([], untested, confirming=True)
        return True
