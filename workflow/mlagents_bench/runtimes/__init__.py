"""Where a job executes. Each runtime is a module with a RUNTIME in it."""

import importlib
from typing import TYPE_CHECKING

from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.system import host

if TYPE_CHECKING:  # the command line reads NAMES on any system
    from mlagents_bench.runtimes.base import Runtime

NAMES = ("docker", "apptainer", "local")


class Unreachable(Stop):
    """The runtime itself is missing, or has failed."""


def named(name: str) -> "Runtime":
    return importlib.import_module(f"{__name__}.{name}").RUNTIME  # type: ignore[no-any-return]


def choose(wanted: str, may_pull: bool, slurm: bool = False) -> tuple[str, str | None]:
    """The runtime to use, and a notice if `auto` did not get a container."""
    if host.SYSTEM != host.LINUX:
        if wanted in ("docker", "apptainer"):
            cause = (
                f"on {host.SYSTEM}, containers lie in a virtual machine whose cores can be neither pinned nor described"
            )
            raise bad_input("--runtime", "", cause, "use local, or leave it out.")
        return "local" if wanted == "auto" else wanted, None
    name = ("apptainer" if slurm else "docker") if wanted == "auto" else wanted
    runtime = named(name)
    if slurm and not runtime.fits_slurm:
        cause = f"{name.title()}'s containers would lie outside a Slurm job's allocation"
        raise bad_input("--runtime", "", cause, "use apptainer or local.")
    try:
        runtime.try_out(may_pull)
    except Unreachable as problem:
        cause = str(problem).rstrip(".")
        if wanted == "auto":
            return "local", f"Using the local runtime, because {cause}."
        raise Stop(f"{name.title()} cannot be used: {cause}.\nFix: {runtime.fix}, or use --runtime local.") from problem
    return name, None
