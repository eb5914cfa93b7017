"""`mlagents-bench run`: checks and plans at once, and hands what there is to do to the engine."""

import shutil
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis import terminal
from mlagents_bench.commands import partial
from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.engine import execute
from mlagents_bench.planning import describe, stacks
from mlagents_bench.planning.plan import plan
from mlagents_bench.planning.request import CONFIG, Request, new_batch
from mlagents_bench.study import yamlfile
from mlagents_bench.system import host


def request_from(studies: list[Path], **options: object) -> Request:
    """With no study named, config/config.yaml names them, and gives the options that the command line does not."""
    if not (studies or CONFIG.exists()):
        fix = "name a study file, or run `mlagents-bench init` here first."
        raise bad_input(CONFIG, "", "no study is named, and this file, which would list them, is missing", fix)
    document = yamlfile.Document(CONFIG, {"studies": studies}) if studies else yamlfile.read(CONFIG)
    given = {key: value for key, value in options.items() if value}
    request, notices = Request.read(document.data | given | {"batch": new_batch()}, document)
    print("".join(f"{notice}\n" for notice in notices), end="")
    return request


def choose_runtime(request: Request, dry_run: bool, snakemake_arguments: list[str]) -> str | None:
    """Returns a notice, if `auto` did not get a container."""
    if host.SYSTEM != host.LINUX and (request.slurm or snakemake_arguments):
        given = "--slurm" if request.slurm else "the arguments after --"
        raise bad_input(given, "", f"Snakemake is used only on Linux, and this is {host.SYSTEM}", "leave that out.")
    if request.slurm and not dry_run and not shutil.which("sbatch"):
        raise Stop("Slurm's sbatch is not on the PATH.\nFix: run this on a login node, or leave out --slurm.")
    request.runtime, notice = stacks.choose_runtime(request.runtime, request.studies, not dry_run, request.slurm)
    if request.slurm and not dry_run:
        batch_for(request).wait_for_earlier_slurm_jobs()
    return notice


def batch_for(request: Request) -> Batch:
    if host.SYSTEM == host.LINUX:
        return Batch(request.results, request.batch)
    from mlagents_bench.rules import in_order

    return Batch(request.results, request.batch, in_order.do_all)


def run(request: Request, dry_run: bool, snakemake_arguments: list[str]) -> None:
    notice = choose_runtime(request, dry_run, snakemake_arguments)
    plans = plan(request)
    print("\n".join(describe.notices(plans, notice)), flush=True)
    if dry_run:
        print("\n".join(describe.dry_run(plans, request.runtime)))
        return
    current, before = all(study.current for study in plans), _reported_at(request.results)
    names = [study.manifest.name for study in plans]
    growing = [study for study in plans if study.manifest.max_seeds]
    if snakemake_arguments or growing or not current:
        with batch_for(request) as batch, partial.report_if_interrupted(batch, names):
            if snakemake_arguments or not current:
                execute(batch, request, [run for study in plans for run in study.to_train], plans, snakemake_arguments)
            if snakemake_arguments and _reported_at(request.results) == before and not current:
                return  # they asked Snakemake for something else, such as -n or --dag
            if growing:
                from mlagents_bench.tuning.seeds import grow  # it needs pandas, which is slow to import

                if grown := [last for study in growing if (last := grow(batch, request, study, snakemake_arguments))]:
                    execute(batch, request, [], grown, snakemake_arguments)
    terminal.conclude(request.results, names)


def _reported_at(results: Path) -> int | None:
    return (results / store.REPORT).stat().st_mtime_ns if (results / store.REPORT).exists() else None
