"""Turns a plan into jobs. The graph is computed once, and every later process reads it from the batch's folder."""

import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, Field

from mlagents_bench import files, store
from mlagents_bench.execution import time_left
from mlagents_bench.execution.batch import Batch
from mlagents_bench.planning.plan import PendingEvaluation, Run, StudyPlan
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.runtimes import slurm
from mlagents_bench.scheduling import jobs
from mlagents_bench.scheduling.jobs import AnyJob, EvaluateJob, ImageJob, ProbeJob, ReportJob, TablesJob, TrainJob

Wildcards = dict[str, str]


class Node(BaseModel):
    """One rule with one set of wildcards. A finished run is a node too, since users can name it as a target."""

    rule: str
    wildcards: Wildcards
    due: bool = True  # whether it has work to do
    studies: set[str] = set()  # that need this image or this player
    position: int = 0  # in the order of the runs, or of the evaluations
    attempt: str = ""  # the name of the run's folder
    resources: dict[str, Any] = {}  # to ask Slurm for

    @property
    def name(self) -> str:
        return node_name(self.rule, self.wildcards)


def node_name(rule: str, wildcards: Wildcards) -> str:
    """Returns a name for the node that is safe in a path and in a shell."""
    return f"{rule}-{files.digest(wildcards)}"


class JobGraph(BaseModel):
    """All that one call of a scheduler is to do."""

    request: Request
    started_by_cli: bool = False  # The command line shows the errors and the ranking itself.
    studies: list[str] = []  # to report on
    nodes: dict[str, Node] = {}
    jobs: dict[str, AnyJob] = Field(default_factory=dict, exclude=True)  # Each has its own file: there may be 10,000.

    def add(self, node: Node, job: AnyJob | None = None) -> Node:
        """Adds the node unless it is there already, and returns the graph's."""
        if node.name not in self.nodes and job:
            self.jobs[node.name] = job
        return self.nodes.setdefault(node.name, node)

    def due(self, rule: str) -> list[Node]:
        """Returns that rule's nodes which have work to do, in their order."""
        return [node for node in self.nodes.values() if node.rule == rule and node.due]

    def save(self, batch: Batch) -> None:
        """Writes the graph and its jobs to the batch's folder, in place of an earlier graph's."""
        batch.reset(self.request.runtime)
        files.write_text(batch.folder / "graph.json", self.model_dump_json())
        for name, job in self.jobs.items():
            files.write_text(batch.folder / f"{name}.json", job.model_dump_json())
        time_left.write_queue(batch.folder, [job.run for job in self.jobs.values() if isinstance(job, TrainJob)])

    @classmethod
    def load(cls, batch: Batch) -> Self:
        """Reads the saved graph, without its jobs."""
        return cls.model_validate_json((batch.folder / "graph.json").read_bytes())


def load_job(batch: Batch, name: str) -> AnyJob | None:
    """Reads the saved job of a node. A finished run has none."""
    path = batch.folder / f"{name}.json"
    return jobs.JOB_FILE.validate_json(path.read_bytes()) if path.exists() else None


def of_runs(
    request: Request, runs: Sequence[Run], evaluations: Sequence[PendingEvaluation], title: str = ""
) -> JobGraph:
    """Returns the graph that only trains and evaluates. A `title` replaces "run 1 of 6" in the lines of progress."""
    graph = JobGraph(request=request)
    has_several_studies = len(request.studies) > 1

    def numbered(kind: str, position: int, total: int, study: str) -> str:
        return f"{kind} {position + 1} of {total}" + (f"  {study}" if has_several_studies else "")

    for position, run in enumerate(runs):
        spec = run.spec
        job = TrainJob(
            run=run,
            title=title or numbered("run", position, len(runs), spec.study),
            on_slurm=request.slurm,
            position=position,
            shows_time_left=not title,
        )
        node = Node(
            rule="train",
            wildcards=_run_wildcards(spec.study, spec.configuration, spec.seed),
            position=position,
            attempt=store.attempt_folder(request.results, spec).name,
            resources=slurm.for_run(spec) if request.slurm else {},
        )
        graph.add(node, job)
    for position, evaluation in enumerate(evaluations):
        setup, attempt = evaluation.setup, evaluation.attempt
        wildcards = _run_wildcards(setup.study, setup.configuration, attempt.spec.seed)
        graph.add(Node(rule="train", wildcards=wildcards, due=False, attempt=attempt.folder.name))
        graph.add(
            Node(rule="evaluate", wildcards=wildcards, position=position),
            EvaluateJob(
                evaluation=evaluation, title=title or numbered("evaluation", position, len(evaluations), setup.study)
            ),
        )
    return graph


def of_studies(request: Request, plans: Sequence[StudyPlan]) -> JobGraph:
    """Returns the graph that builds, probes, trains, evaluates and reports on the studies."""
    runs = [run for plan in plans for run in plan.to_train]
    graph = of_runs(request, runs, [evaluation for plan in plans for evaluation in plan.to_evaluate])
    graph.studies = [plan.manifest.name for plan in plans]
    training = [job for job in graph.jobs.values() if isinstance(job, TrainJob)]
    for job, following in zip(training, runs[1:], strict=False):
        job.ends_block = following.spec.study == job.run.spec.study and following.spec.seed != job.run.spec.seed
    _add_preparation(graph, plans)
    for plan in plans:
        _add_finished_runs(graph, plan)
        is_filmed = plan.manifest.goal or plan.manifest.evaluation
        graph.add(
            Node(rule="tables", wildcards=_study_wildcards(plan.manifest.name), due=not plan.tables_are_current),
            TablesJob(manifest=plan.manifest, setups=list(plan.loaded.setups.values()) if is_filmed else []),
        )
    graph.add(Node(rule="report", wildcards={}, due=not all(plan.report_is_current for plan in plans)), ReportJob())
    return graph


def _add_preparation(graph: JobGraph, plans: Sequence[StudyPlan]) -> None:
    probed = {plan.manifest.name: _setups_to_probe(plan) for plan in plans}
    for job in jobs.build_jobs(setup for setups in probed.values() for setup in setups):
        wildcards = {"stack": job.setups[0].stack} if isinstance(job, ImageJob) else {"digest": job.player.digest}
        graph.add(Node(rule=job.rule, wildcards=wildcards), job)
    for plan in plans:
        setups, study = probed[plan.manifest.name], _study_wildcards(plan.manifest.name)
        if setups:
            probe = ProbeJob(manifest=plan.manifest, setups=setups, runs=plan.to_train, on_slurm=graph.request.slurm)
            graph.add(Node(rule="probe", wildcards=study), probe)
        for setup in setups:
            graph.nodes[node_name("image", {"stack": setup.stack})].studies.add(study["study"])
            graph.nodes[node_name("player", {"digest": setup.player.digest})].studies.add(study["study"])


def _setups_to_probe(plan: StudyPlan) -> list[Setup]:
    """Returns every configuration that shares its player and stack with one that has work to do.

    The finished ones are included because a study is refused only if its player starts under none of its arguments.
    """
    busy = [*(run.setup for run in plan.to_train), *(evaluation.setup for evaluation in plan.to_evaluate)]
    needed = {(setup.player.digest, setup.stack) for setup in busy}
    return [setup for setup in plan.loaded.setups.values() if (setup.player.digest, setup.stack) in needed]


def _add_finished_runs(graph: JobGraph, plan: StudyPlan) -> None:
    for slot, attempt in zip(plan.manifest.runs, plan.matched, strict=True):
        wildcards = _run_wildcards(plan.manifest.name, slot.configuration, slot.seed)
        for rule in ("train", "evaluate") if slot.evaluation else ("train",):
            graph.add(Node(rule=rule, wildcards=wildcards, due=False, attempt=attempt.folder.name if attempt else ""))


def _study_wildcards(name: str) -> Wildcards:
    """Gives an odd name a stand-in, since Snakemake reads braces in a path and passes wildcards to Slurm's shell."""
    return {"study": name if re.fullmatch(r"[\w .+-]+", name) else f".{store.slug(name)}"}


def _run_wildcards(study: str, configuration: str, seed: int) -> Wildcards:
    return _study_wildcards(study) | {"configuration": store.slug(configuration), "seed": str(seed)}
