"""`seeds: auto`: adds one seed at a time until each comparison with the baseline is decided, or max_seeds is spent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.execution import interim_ranking
from mlagents_bench.planning.plan import StudyPlan, plan_study
from mlagents_bench.report import pipeline
from mlagents_bench.scheduling.scheduler import Scheduler
from mlagents_bench.system import locks
from mlagents_bench.wording import listing


def add_seeds(scheduler: Scheduler, plans: Sequence[StudyPlan]) -> None:
    """Adds seeds to the studies that ask for it, whose planned runs have been tried, and then reports on them."""
    grown = [_grow(scheduler, plan) for plan in plans if plan.manifest.max_seeds]
    if any(grown):
        scheduler.run_studies([plan for plan in grown if plan])


def _grow(scheduler: Scheduler, plan: StudyPlan) -> StudyPlan | None:
    """Trains block after block. Returns the last plan, with only its evaluations and report left, if it added any."""
    results, name = scheduler.request.results, plan.manifest.name
    grown = None
    while wanted := next_block(summarise(results, plan.manifest)):
        interim_ranking.show(results / name)
        undecided = listing([configuration for configuration in wanted if configuration != plan.manifest.baseline])
        print(
            f"{name}: block {max(wanted.values())} of at most {plan.manifest.max_seeds}, for {undecided}.", flush=True
        )
        seeds = Counter(slot.configuration for slot in plan.manifest.runs) | Counter(wanted)
        plan = without_tried_runs(plan_study(plan.loaded, scheduler.request, seeds), results)
        store.write_manifest(results, plan.manifest)
        scheduler.run(plan.to_train)
        if without_tried_runs(plan, results).to_train:
            return None  # The user's arguments asked Snakemake for something else, such as -n.
        grown = replace(plan, to_train=[], tables_are_current=False, report_is_current=False)
    return grown


def summarise(results: Path, manifest: store.Manifest) -> Summary:
    """Brings the study's tables up to date, but not the report, and returns their summary."""
    with locks.no_timed_run():
        pipeline.update_tables(results, manifest)
        return StudyAnalysis.load(results / manifest.name).summary


def without_tried_runs(plan: StudyPlan, results: Path) -> StudyPlan:
    """Drops the runs that this command has already tried. One that failed waits for the next command."""
    untried = [run for run in plan.to_train if not store.attempt_folder(results, run.spec).exists()]
    return replace(plan, to_train=untried)


def next_block(summary: Summary) -> dict[str, int]:
    """Returns how many seeds each undecided configuration, and the baseline, should have after one more block.

    A configuration gets no more seeds if half of its runs have failed.
    """
    manifest, baseline = summary.manifest, summary.manifest.baseline
    planned = Counter(slot.configuration for slot in manifest.runs)
    working = [name for name in planned if 2 * len(summary.arms[name].runs) > planned[name]]
    if baseline not in working:
        return {}
    wanted = {}
    for name in working:
        seeds = min(planned[name], planned[baseline]) + 1
        if name != baseline and not summary.is_decided(name) and seeds <= (manifest.max_seeds or 0):
            wanted[name] = seeds
    return wanted | {baseline: max(wanted.values())} if wanted else {}
