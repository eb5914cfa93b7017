"""The command line. Each command imports its own stage, so start-up is quick, and `report` needs nothing of Linux."""

import errno
import json
import sys
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from mlagents_bench.errors import BadInput, Stop

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True, rich_markup_mode=None)


class Runtime(StrEnum):
    auto = "auto"
    docker = "docker"
    apptainer = "apptainer"
    local = "local"


class Engine(StrEnum):
    builtin = "builtin"
    unity = "unity"


Results = Annotated[Path, typer.Option(metavar="DIR", help="The results folder.")]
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


def _need_linux() -> None:
    if sys.platform != "linux":
        raise BadInput("Training needs Linux.\nFix: on Windows, use WSL 2.")


@app.command()
def run(
    context: typer.Context,
    studies: Annotated[list[Path] | None, typer.Argument(help="By default, those in config/config.yaml.")] = None,
    results: Annotated[Path | None, typer.Option(metavar="DIR", help="The results folder. [default: results]")] = None,
    runtime: Annotated[Runtime | None, typer.Option(help=f"{RUNTIME_HELP} [default: auto]")] = None,
    engine: Annotated[Engine | None, typer.Option(help=f"{ENGINE_HELP} [default: builtin]")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would train, and why. Change nothing.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Train afresh as one batch, keeping earlier runs.")] = False,
) -> None:
    """Train what is missing of each study, and write the tables and the report. Arguments after -- go to Snakemake."""
    _need_linux()
    from mlagents_bench.run import request_from, run

    options = {"results": results, "runtime": runtime and runtime.value, "engine": engine and engine.value}
    run(request_from(studies or [], again=again, **options), dry_run, context.obj)


@app.command()
def report(results: Results = Path("results")) -> None:
    """Rebuild the report from stored results."""
    from mlagents_bench import store, terminal
    from mlagents_bench.report import write_report
    from mlagents_bench.tables import rebuild

    if not (studies := store.studies(results)):
        raise BadInput(f"{results}: holds no study.\nFix: name a results folder with --results, or run a study first.")
    for study in studies:
        rebuild(study)
    write_report(results)
    terminal.show(results, [study.name for study in studies])


@app.command()
def schema() -> None:
    """Print the JSON schema of a study file, for editors."""
    from mlagents_bench.planning.study import Study

    print(json.dumps(Study.model_json_schema(), indent=2))


def main() -> None:
    ours = sys.argv[1:]
    passed_on: list[str] = []
    if ours[:1] == ["run"] and "--" in ours:
        ours, passed_on = ours[: ours.index("--")], ours[ours.index("--") + 1 :]
    try:
        app(ours, prog_name="mlagents-bench", obj=passed_on)
    except Stop as stop:
        print(f"Error: {stop}", file=sys.stderr)
        sys.exit(stop.status)
    except OSError as error:
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror
        sys.exit(f"Error: {error.filename or 'mlagents-bench'}: {cause}.")
