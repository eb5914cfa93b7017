"""`seeds: auto`: adds blocks until each comparison with the baseline is decided, or max_seeds is spent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis import tables
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import stored
from mlagents_bench.execution import standing
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.engine import execute
from mlagents_bench.planning.plan import StudyPlan, plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.system import locks
from mlagents_bench.wording import listing


def summarised(results: Path, manifest: store.Manifest) -> Summary:
    """Brings the study's tables up to date, and not the report."""
    with locks.no_timed_run():
        store.write_manifest(results, manifest)
        for damage in tables.refresh(results, only=results / manifest.name).lost.values():
            raise damage
        return Summary(manifest, stored.read_runs(results / manifest.name))


def untried(plan: StudyPlan, results: Path) -> StudyPlan:
    """A run that has failed waits for the next command."""
    return replace(
        plan, to_train=[run for run in plan.to_train if not store.attempt_folder(results, run.spec).exists()]
    )


def next_block(summary: Summary) -> dict[str, int]:
    """How many seeds each configuration that goes on is to have. One whose runs mostly fail does not."""
    manifest, baseline = summary.manifest, summary.manifest.baseline
    has = Counter(slot.configuration for slot in manifest.runs)
    sound = [name for name in has if 2 * len(summary.arms[name].runs) > has[name]]
    wanted = {
        name: min(has[name], has[baseline]) + 1
        for name in sound
        if baseline in sound and name != baseline and not summary.is_decided(name)
    }
    wanted = {name: seeds for name, seeds in wanted.items() if seeds <= (manifest.max_seeds or 0)}
    return wanted | {baseline: max(wanted.values())} if wanted else {}


def grow(batch: Batch, request: Request, plan: StudyPlan, arguments: Sequence[str]) -> StudyPlan | None:
    """From a plan whose runs have been tried. Returns the last plan, still to report on, if it has added any."""
    grown = None
    while wanted := next_block(summarised(request.results, plan.manifest)):
        standing.show(request.results / plan.manifest.name)
        undecided = [name for name in wanted if name != plan.manifest.baseline]
        block = f"block {max(wanted.values())} of at most {plan.manifest.max_seeds}"
        print(f"{plan.manifest.name}: {block}, for {listing(undecided)}.", flush=True)
        had = Counter(slot.configuration for slot in plan.manifest.runs)
        plan = untried(plan_study(plan.loaded, request, had | Counter(wanted)), request.results)
        store.write_manifest(request.results, plan.manifest)
        execute(batch, request, plan.to_train, arguments=arguments)
        if untried(plan, request.results).to_train:
            return None  # the arguments asked Snakemake for something else
        grown = replace(plan, to_train=[], tabled=False, current=False)
    return grown
