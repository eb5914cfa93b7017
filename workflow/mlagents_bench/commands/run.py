"""`mlagents-bench run`: checks and plans at once, and hands what there is to do to Snakemake."""

import shutil
import subprocess
import sys
from pathlib import Path

from mlagents_bench import assets, files, runtimes, store
from mlagents_bench.analysis import terminal
from mlagents_bench.errors import BadInput, Stop, bad_input, quoted_log
from mlagents_bench.execution import disk, passed_on
from mlagents_bench.planning import describe
from mlagents_bench.planning.plan import Request, new_batch, plan
from mlagents_bench.rules import jobs
from mlagents_bench.runtimes.base import LOG_LINES
from mlagents_bench.store.location import results_folder
from mlagents_bench.study import checks, yamlfile
from mlagents_bench.system import processes

CONFIG = Path("config", "config.yaml")


def request_from(studies: list[Path], **options: object) -> Request:
    """With no study named, config/config.yaml names them, and gives the options that the command line does not."""
    given = {key: value for key, value in options.items() if value}
    if studies:
        request = Request.model_validate({"studies": studies, **given})
    elif CONFIG.exists():
        document = yamlfile.read(CONFIG)
        request = checks.check(Request, document.data | given, document)
    else:
        fix = "name a study file, or run `mlagents-bench init` here first."
        raise bad_input(CONFIG, "", "no study is named, and this file, which would list them, is missing", fix)
    results, notice = results_folder(request.results if "results" in request.model_fields_set else None)
    if notice:
        print(notice)
    return request.model_copy(update={"results": results})


def run(request: Request, dry_run: bool, snakemake_arguments: list[str]) -> None:
    if request.slurm and not dry_run and not shutil.which("sbatch"):
        raise Stop("Slurm's sbatch is not on the PATH.\nFix: run this on a login node, or leave out --slurm.")
    runtime, notice = runtimes.choose(request.runtime, may_pull=not dry_run, slurm=request.slurm)
    request = request.model_copy(update={"runtime": runtime, "batch": new_batch()})
    plans = plan(request)
    print("\n".join(describe.notices(plans, notice)), flush=True)
    if dry_run:
        print("\n".join(describe.dry_run(plans, runtime)))
        return
    current, before = all(study.current for study in plans), _reported_at(request.results)
    if snakemake_arguments or not current:
        settled = {"studies": [path.absolute() for path in request.studies], "results": request.results.resolve()}
        _snakemake(request.model_copy(update=settled), snakemake_arguments)
    if snakemake_arguments and _reported_at(request.results) == before and not current:
        return  # they asked Snakemake for something else, such as -n or --dag
    terminal.conclude(request.results, [study.manifest.name for study in plans])


def _reported_at(results: Path) -> int | None:
    return (results / store.REPORT).stat().st_mtime_ns if (results / store.REPORT).exists() else None


def _snakemake(request: Request, arguments: list[str]) -> None:
    work = request.results / store.WORK
    work.mkdir(parents=True, exist_ok=True)
    disk.check(request.results)
    config = work / f"{request.batch}.json"
    files.write_text(config, request.model_dump_json())
    command: list[str | Path] = [
        *(sys.executable, "-m", "snakemake", "results"),
        *("--snakefile", assets.SNAKEFILE),
        *("--directory", work),
        *("--configfile", config),
        *(("--profile", assets.SLURM_PROFILE) if request.slurm else ("--cores", "all")),
        *("--scheduler", "greedy"),
        "--drop-metadata",
        *passed_on.quoted(arguments),
    ]
    processes.stop_on_sigterm()
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, errors="replace", start_new_session=True, preexec_fn=processes.die_with_parent
    )
    said = []
    try:
        lines = process.stderr or ()
        for line in passed_on.without_frames(lines) if arguments and "--verbose" not in arguments else lines:
            said.append(line.rstrip("\n"))
            if (arguments or request.slurm) and not line.startswith(tuple(jobs.PREFIXES.values())):
                sys.stderr.write(line)
    except KeyboardInterrupt:
        process.terminate()
        process.communicate()  # the jobs hold this pipe too, so it closes only once they have stopped their containers
        print("\nStopped. The same command carries on from here.", file=sys.stderr)
        raise
    finally:
        config.unlink(missing_ok=True)
        shutil.rmtree(work / store.BATCHES / request.batch, ignore_errors=True)  # a signal skips Snakemake's hooks
    if process.wait():
        raise _failure(said, arguments)


def _failure(said: list[str], arguments: list[str]) -> Stop:
    for kind in (BadInput, Stop):
        prefix = jobs.PREFIXES[kind.status]
        if ours := [line.removeprefix(prefix) for line in said if line.startswith(prefix)]:
            return kind("\n".join(ours))
    fix = "\nFix: check the arguments after --. With --verbose among them, Snakemake says more." * bool(arguments)
    return Stop("The workflow failed." + fix + quoted_log("\n".join(said[-3 * LOG_LINES :])))
