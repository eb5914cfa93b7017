"""`mlagents-bench inspect`: starts a study's players, and reports their observations and actions."""

import sys
import tempfile
import textwrap
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from rich.table import Table

from mlagents_bench import runtimes
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.execution import probe
from mlagents_bench.planning import stacks
from mlagents_bench.planning.load import load
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.players.build import build
from mlagents_bench.report import terminal
from mlagents_bench.store.location import results_folder
from mlagents_bench.study import yamlfile
from mlagents_bench.system import locks, processes
from mlagents_bench.wording import count, listing


def inspect(study: Path, wanted_runtime: str, engine: Any) -> dict[str, Any]:
    """Starts each player with the first configuration that uses it, and returns what it reports, as JSON data."""
    processes.stop_on_sigterm()
    with redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as name:  # stdout is kept for the result
        runtime, notice = stacks.choose_runtime(wanted_runtime, [study], may_pull=True)
        if notice:
            print(notice)
        request = Request(studies=[study], runtime=runtime, engine=engine, results=results_folder(None)[0])
        loaded = load(yamlfile.read(study), request)
        first: dict[str, Setup] = {}
        for setup in loaded.setups.values():
            first.setdefault(setup.player.digest, setup)
        if not first:
            raise bad_input(study, "configurations", "none of them can run here", "see why with run --dry-run.")
        with locks.no_timed_run():
            return {"players": [_visit(setup, Path(name)) for setup in first.values()]}


def _visit(setup: Setup, scratch: Path) -> dict[str, Any]:
    runtimes.named(setup.identity.runtime).prepare(setup.stack)
    build(setup.player, scratch)
    visit = probe.Visit.of(setup)
    seen = probe.ask(setup, [visit], [], scratch, scratch)[0][visit]
    if "error" in seen:
        raise probe.cannot_start(setup, seen)
    try:
        probe.check_behaviors(setup, seen["behaviors"])
    except BadInput as refusal:  # carry on: this command is how users find the right behavior names
        print(f"Note: `run` would refuse this study. {refusal}")
    label = {"environment": setup.player.label, "engine": setup.player.engine, "configuration": setup.configuration}
    seen = {key: value for key, value in seen.items() if key not in ("pace", "unit_seconds")}
    if not setup.player.is_pettingzoo:  # only there do agents have names
        for behavior in seen["behaviors"]:
            behavior.pop("members", None)
    return label | {"areas": visit.areas} | seen | {"behaviors": list(map(_as_declared, seen["behaviors"]))}


def _as_declared(behavior: dict[str, Any]) -> dict[str, Any]:
    """Replaces a behavior's specs with those that its environment declares. The trainer's go in `as_trained`."""
    if declared := behavior.pop("declared", None):
        behavior |= {"as_trained": {kind: behavior[kind] for kind in ("observations", "actions")}} | declared
    return behavior


def show(inspected: dict[str, Any]) -> None:
    """Prints the result of `inspect` as tables."""
    out = terminal.console()
    for player in inspected["players"]:
        engine = "the built-in player, not Unity" if player["engine"] == "builtin" else f"{player['engine']} player"
        out.print(f"{player['environment']} ({engine}), with {count(player['areas'], 'area')}", style="bold")
        out.print("Versions: " + ", ".join(f"{name} {version}" for name, version in player["versions"].items()))
        for behavior in player["behaviors"]:
            out.print(f"\n{behavior['name']}, team {behavior['team']}: {count(behavior['agents'], 'agent')} seen")
            if "members" in behavior:
                out.print(f"In each area: {listing(behavior['members'], 12)}")
            out.print(_table(behavior))
            if "as_trained" in behavior:
                out.print("\nThe trainer sees that as:")
                out.print(_table(behavior["as_trained"]))


def _table(specs: dict[str, Any]) -> Table:
    arrays = [(kind.replace("_", " "), specs[kind]) for kind in ("step_type", "reward", "discount") if kind in specs]
    arrays += [(kind[:-1], array) for kind in ("observations", "actions") for array in specs[kind]]
    rows = [[kind, array["name"], str(tuple(array["shape"])), array["dtype"], _bounds(array)] for kind, array in arrays]
    return terminal.table(["", "Name", "Shape", "Dtype", "Bounds"], rows)


def _bounds(array: dict[str, Any]) -> str:
    return "not declared" if array["minimum"] is None else f"{_short(array['minimum'])} to {_short(array['maximum'])}"


def _short(bound: object) -> str:
    """Shortens bounds, since those of an image would fill the screen. --json prints them in full."""
    return textwrap.shorten(str(bound), 200, placeholder=" ...]")
