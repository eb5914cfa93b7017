"""A plan as the jobs that Snakemake is to run. It is computed once, and all later processes read it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from mlagents_bench import files, store
from mlagents_bench.planning.plan import Run, StudyPlan, Unevaluated
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.runtimes import slurm


class Task(BaseModel):
    """What a job needs. It lies in a file of its own, since a plan may have 10,000."""

    setups: list[Setup] = []
    manifest: store.Manifest | None = None
    run: Run | None = None
    evaluation: Unevaluated | None = None


class Step(BaseModel):
    rule: str
    wildcards: dict[str, str]
    due: bool = True
    studies: set[str] = set()  # that need this image or this player
    number: int = 0  # its place in the order of the runs, or of the evaluations
    attempt: str = ""  # the name of a run's folder
    resources: dict[str, Any] = {}

    @property
    def configuration(self) -> tuple[str, str]:
        return self.wildcards["study"], self.wildcards["configuration"]


class Work(BaseModel):
    request: Request
    by_engine: bool = False  # which shows the errors and the ranking itself
    whole: bool = False  # whether all that is due will be done, on this host: then one job may do the next ones' work
    names: list[str] = []  # of the studies to report on
    steps: dict[str, Step] = {}
    title: str = ""  # for lines of progress, in place of the count of runs

    def due(self, rule: str) -> dict[str, Step]:
        return {name: step for name, step in self.steps.items() if step.rule == rule and step.due}

    def usual_seconds(self, name: str, done: dict[str, float]) -> tuple[float, float] | None:
        """Of that run, and of all after it: each by the finished runs of its configuration, or else by all."""
        if not done:
            return None
        alike = defaultdict(list)
        for other, seconds in done.items():
            alike[self.steps[other].configuration].append(seconds)
        means, overall = {key: fmean(values) for key, values in alike.items()}, fmean(done.values())
        later = (step for step in self.due("train").values() if step.number > self.steps[name].number)
        return means.get(self.steps[name].configuration, overall), sum(
            means.get(step.configuration, overall) for step in later
        )


def step_name(rule: str, wildcards: dict[str, str]) -> str:
    return f"{rule}-{files.digest(wildcards)}"


def study_wildcard(name: str) -> str:
    """Snakemake reads braces in a path, and hands a wildcard to a cluster's shell. An odd name gets a stand-in."""
    return name if re.fullmatch(r"[\w .+-]+", name) else f".{store.slug(name)}"


def _of_run(study: str, configuration: str, seed: int) -> dict[str, str]:
    return {"study": study_wildcard(study), "configuration": store.slug(configuration), "seed": str(seed)}


def work_for(
    request: Request,
    runs: Sequence[Run],
    plans: Sequence[StudyPlan],
    plays: Sequence[Unevaluated] = (),
    ready: bool = False,
) -> tuple[Work, dict[str, Task]]:
    """To train the runs, and then to evaluate and report on the plans' studies. If `ready`, nothing needs building."""
    work, tasks = Work(request=request, names=[plan.manifest.name for plan in plans]), dict[str, Task]()

    def add(rule: str, wildcards: dict[str, str], task: Task | None = None, **more: Any) -> Step:
        """The first one stands."""
        if task:
            tasks.setdefault(step_name(rule, wildcards), task)
        return work.steps.setdefault(step_name(rule, wildcards), Step(rule=rule, wildcards=wildcards, **more))

    for number, run in enumerate(runs, 1):
        wildcards = _of_run(run.spec.study, run.spec.configuration, run.spec.seed)
        asked = slurm.for_run(run.spec) if request.slurm else {}
        folder = store.attempt_folder(request.results, run.spec)
        add("train", wildcards, Task(run=run), number=number, attempt=folder.name, resources=asked)
    plays = [*plays, *(due for plan in plans for due in plan.to_evaluate)]
    for number, due in enumerate(plays, 1):
        wildcards = _of_run(due.setup.study, due.setup.configuration, due.attempt.spec.seed)
        add("evaluate", wildcards, Task(evaluation=due), number=number)
    for plan in plans:
        study = {"study": study_wildcard(plan.manifest.name)}
        filmed = list(plan.loaded.setups.values()) if plan.manifest.goal or plan.manifest.evaluation else []
        add("tables", study, Task(manifest=plan.manifest, setups=filmed), due=not plan.tabled)
        if plan.to_train or plan.to_evaluate:
            add("probe", study, Task(manifest=plan.manifest))
        for slot, attempt in zip(plan.manifest.runs, plan.matched, strict=True):
            wildcards = _of_run(plan.manifest.name, slot.configuration, slot.seed)
            for rule in ("train", "evaluate") if slot.evaluation else ("train",):
                add(rule, wildcards, due=False, attempt=attempt.folder.name if attempt else "")
    busy = [*(run.setup for run in runs), *(due.setup for due in plays)]
    # A player that fails only under some arguments fails those runs, so the probe sees the finished ones too.
    started = {(setup.study, setup.player.digest, setup.stack) for setup in busy}
    busy += [s for plan in plans for s in plan.loaded.setups.values() if (s.study, s.player.digest, s.stack) in started]
    for setup in {id(setup): setup for setup in busy}.values():
        study = {"study": study_wildcard(setup.study)}
        needs = {"image": {"stack": setup.stack}, "player": {"digest": setup.player.digest}, "probe": study}
        add("probe", study, Task())
        for rule, wildcards in () if ready else needs.items():
            add(rule, wildcards, Task()).studies.add(study["study"])
            tasks[step_name(rule, wildcards)].setups.append(setup)
    if plans:
        add("report", {}, due=not all(plan.current for plan in plans))
    return work, tasks
