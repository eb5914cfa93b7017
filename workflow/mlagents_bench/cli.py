"""The command line. Each command imports its own stage, so start-up is quick, and `report` needs nothing of Linux."""

import errno
import io
import json
import sys
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from mlagents_bench import runtimes
from mlagents_bench.errors import Stop
from mlagents_bench.system import host

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True, rich_markup_mode=None)


Runtime = StrEnum("Runtime", ["auto", *runtimes.NAMES])  # type: ignore[misc]


class Engine(StrEnum):
    builtin = "builtin"
    unity = "unity"


RESULTS_HELP = "The results folder. [default: results, or bench-results where that is ML-Agents' own]"
Results = Annotated[Path | None, typer.Option(metavar="DIR", help=RESULTS_HELP)]
RUNTIME_HELP = "Where jobs run. auto takes Docker where it works, and otherwise plain processes."
ENGINE_HELP = "What plays an example scene: the built-in player, or a real Unity build."


def _show_version(asked: bool) -> None:
    if asked:
        print(f"mlagents-bench {version('mlagents-bench')}")
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Measure which settings make Unity ML-Agents train faster on this hardware, and by how much."""


def _folder(results: Path | None) -> Path:
    from mlagents_bench.store.location import results_folder

    folder, notice = results_folder(results)
    if notice:
        print(notice)
    return folder


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write the config folder.")] = Path(),
    build: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Your player, its folder, or your Unity project.")
    ] = None,
    trainer: Annotated[Path | None, typer.Option(metavar="FILE", help="Its mlagents-learn file.")] = None,
    from_run: Annotated[
        Path | None, typer.Option(metavar="RUN", help="A run's folder, whose settings and reward to start from.")
    ] = None,
) -> None:
    """Write the example studies, or a study of your own game: with --build and --trainer, or --from-run."""
    host.check_can_train()
    from mlagents_bench.commands.init import init

    init(folder, build, trainer, from_run)


@app.command()
def run(
    context: typer.Context,
    studies: Annotated[list[Path] | None, typer.Argument(help="By default, those in config/config.yaml.")] = None,
    results: Results = None,
    runtime: Annotated[Runtime | None, typer.Option(help=f"{RUNTIME_HELP} [default: auto]")] = None,
    engine: Annotated[Engine | None, typer.Option(help=f"{ENGINE_HELP} [default: builtin]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would train, and why. Change nothing.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Train afresh as one batch, keeping earlier runs.")] = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit each run as a Slurm job.")] = False,
) -> None:
    """Train what is missing of each study, and write the tables and the report. Arguments after -- go to Snakemake."""
    host.check_can_train()
    from mlagents_bench.commands.run import request_from, run

    options = {"results": results, "runtime": runtime and runtime.value, "engine": engine and engine.value}
    run(request_from(studies or [], again=again, slurm=slurm, **options), dry_run, context.obj)


@app.command()
def tune(
    context: typer.Context,
    study: Path,
    time: Annotated[str, typer.Option(help="For search and confirmation: seconds, or with s, m or h.")] = "30m",
    results: Results = None,
    runtime: Annotated[Runtime | None, typer.Option(help=f"{RUNTIME_HELP} [default: auto]")] = None,
    engine: Annotated[Engine | None, typer.Option(help=f"{ENGINE_HELP} [default: builtin]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what it would try. Change nothing.")] = False,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit each run as a Slurm job.")] = False,
) -> None:
    """Search from a study's baseline for the fastest set-up, and confirm it. Arguments after -- go to Snakemake."""
    host.check_can_train()
    from mlagents_bench.commands.run import request_from
    from mlagents_bench.commands.tune import seconds_in, tune

    options = {"results": results, "runtime": runtime and runtime.value, "engine": engine and engine.value}
    tune(request_from([study], slurm=slurm, **options), seconds_in(time), dry_run, context.obj)


@app.command("import")
def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Folders of runs, or console logs.")],
    name: Annotated[str | None, typer.Option(help="The study's name. [default: that of their folder]")] = None,
    goal: Annotated[float | None, typer.Option(metavar="REWARD", help="Rank by time to this reward.")] = None,
    tag: Annotated[str | None, typer.Option(help="The tag to follow. By default, the trainer's reward.")] = None,
    group: Annotated[
        str | None, typer.Option(metavar="REGEX", help=r"Runs whose names share its group are repeats: '(.+)_\d+'.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The configuration to compare with. [default: the first that can be ranked]"),
    ] = None,
    same_game: Annotated[
        bool, typer.Option("--same-game", help="Rank runs together whatever their behaviors are called.")
    ] = False,
    results: Results = None,
) -> None:
    """Report on runs that were trained elsewhere. Nothing is changed where they lie."""
    from mlagents_bench import importing
    from mlagents_bench.commands import reporting

    options = importing.Options(name, goal, tag, group, baseline, same_game)
    reporting.import_runs(paths, options, _folder(results))


@app.command()
def publish(
    results: Results = None,
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the site into this folder.")] = None,
    remote: Annotated[str | None, typer.Option(help="Commit the site for this git remote: a name or a URL.")] = None,
    branch: Annotated[str, typer.Option(help="The remote's Pages branch.")] = "gh-pages",
    push: Annotated[bool, typer.Option("--push", help="Push that commit.")] = False,
    author: Annotated[list[str] | None, typer.Option(metavar="NAME", help="An author for the citation file.")] = None,
    with_arguments: Annotated[
        bool, typer.Option("--with-arguments", help="Also publish your player's and your environment's arguments.")
    ] = False,
    with_footage: Annotated[bool, typer.Option("--with-footage", help="Also publish the film of your game.")] = False,
) -> None:
    """Make a static site of the report, the tables, and all that it takes to run the studies again."""
    from mlagents_bench.publish import publish

    asked = {"with_arguments": with_arguments, "with_footage": with_footage}
    print("\n".join(publish(_folder(results), to, remote, branch, push, author or [], **asked)))


@app.command()
def report(results: Results = None) -> None:
    """Rebuild the report from stored results."""
    from mlagents_bench.commands import reporting

    reporting.report(_folder(results))


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="A results folder, or one study's folder in it.")],
    b: Annotated[Path, typer.Argument(help="Another, such as results/reference.")],
) -> None:
    """Set two results side by side, and say which step counts and rankings agree. They are never pooled."""
    from mlagents_bench.commands.compare import compare

    compare(a, b)


@app.command()
def inspect(
    study: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    runtime: Annotated[Runtime, typer.Option(help=RUNTIME_HELP)] = Runtime["auto"],
    engine: Annotated[Engine, typer.Option(help=ENGINE_HELP)] = Engine.builtin,
) -> None:
    """Start a study's player, and print each behavior's observations and actions."""
    host.check_can_train()
    from mlagents_bench.commands import inspection

    inspected = inspection.inspect(study, runtime.value, engine.value)
    if as_json:
        print(json.dumps(inspected, indent=2))
    else:
        inspection.show(inspected)


@app.command()
def doctor(results: Results = None) -> None:
    """Check Docker, the base image, Apptainer, Slurm, the disk, the cores, Unity and its licence."""
    host.check_can_train()
    from mlagents_bench.commands.doctor import doctor

    if not doctor(_folder(results)):
        raise typer.Exit(1)


@app.command()
def schema() -> None:
    """Print the JSON schema of a study file, for editors."""
    from mlagents_bench.study.model import Study

    print(json.dumps(Study.model_json_schema(), indent=2))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected stream on Windows may lack some of a name's characters
    ours = sys.argv[1:]
    passed_on: list[str] = []
    if ours[:1] in (["run"], ["tune"]) and "--" in ours:
        ours, passed_on = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    try:
        app(ours, prog_name="mlagents-bench", obj=passed_on)
    except Stop as stop:
        print(f"Error: {stop}", file=sys.stderr)
        sys.exit(stop.status)
    except OSError as error:
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror
        sys.exit(f"Error: {error.filename or 'mlagents-bench'}: {cause}.")
