"""The runtimes: Docker, Apptainer and local processes. Each is a module that defines `RUNTIME`."""

import importlib
from typing import TYPE_CHECKING

from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.system import host

if TYPE_CHECKING:  # the command line reads NAMES on any system
    from mlagents_bench.runtimes.base import Runtime

NAMES = ("docker", "apptainer", "local")


class Unreachable(Stop):
    """The runtime itself is missing or broken, as when the Docker daemon does not answer."""


def named(name: str) -> "Runtime":
    """Returns the runtime with one of NAMES."""
    return importlib.import_module(f"{__name__}.{name}").RUNTIME  # type: ignore[no-any-return]


def choose(wanted: str, may_pull: bool, slurm: bool = False) -> tuple[str, str | None]:
    """Checks the wanted runtime, or picks one for `auto`. Returns its name, and a notice if it fell back to local.

    `may_pull` is false in a dry run, which must download and write nothing.
    """
    if host.SYSTEM != host.LINUX:
        if wanted in ("docker", "apptainer"):
            cause = f"on {host.SYSTEM}, containers run in a virtual machine, where a run cannot be pinned to real cores"
            raise bad_input("--runtime", "", cause, "use local, or leave it out.")
        return "local" if wanted == "auto" else wanted, None
    name = wanted
    if wanted == "auto":
        name = "apptainer" if slurm else "docker"
    runtime = named(name)
    if slurm and not runtime.fits_slurm:
        cause = f"{name.title()}'s containers would run outside a Slurm job's allocation"
        raise bad_input("--runtime", "", cause, "use apptainer or local.")
    try:
        runtime.try_out(may_pull)
    except Unreachable as problem:
        cause = str(problem).rstrip(".")
        if wanted == "auto":
            return "local", f"Using the local runtime, because {cause}."
        raise Stop(f"{name.title()} cannot be used: {cause}.\nFix: {runtime.fix}, or use --runtime local.") from problem
    return name, None
