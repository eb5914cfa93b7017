"""One small launcher for each runtime, behind one interface."""

from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.runtimes import apptainer, docker, recipe
from mlagents_bench.runtimes.base import Runtime
from mlagents_bench.runtimes.local import Local

RUNTIMES: dict[str, Runtime] = {"docker": docker.Docker(), "apptainer": apptainer.Apptainer(), "local": Local()}


def choose(wanted: str, may_pull: bool, slurm: bool = False) -> tuple[str, str | None]:
    """The runtime to use, and a notice if `auto` did not get a container."""
    if wanted == "auto" and slurm:
        if not apptainer.is_installed():
            return "local", "Using the local runtime, because Apptainer is not on the PATH."
        wanted = "apptainer"
    if wanted in ("local", "apptainer"):
        RUNTIMES[wanted].check()
        return wanted, None
    if slurm:
        cause = "Docker's containers would lie outside a Slurm job's allocation"
        raise bad_input("--runtime", "", cause, "use apptainer or local.")
    try:
        docker.engine()
        if may_pull and not docker.image_id(docker.image()):
            docker.fetch(recipe.base_image())
        docker.prove(remember=may_pull)
    except docker.Unreachable as problem:
        cause = str(problem).rstrip(".")
        if wanted == "docker":
            raise Stop(f"Docker cannot be used: {cause}.\nFix: mend that, or use --runtime local.") from problem
        return "local", f"Using the local runtime, because {cause}."
    return "docker", None
