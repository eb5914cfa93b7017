"""One small launcher for each runtime, behind one interface."""

from mlagents_bench.errors import Stop, bad_input
from mlagents_bench.runtimes import docker, recipe
from mlagents_bench.runtimes.base import Runtime
from mlagents_bench.runtimes.local import Local

RUNTIMES: dict[str, Runtime] = {"docker": docker.Docker(), "local": Local()}


def choose(wanted: str, may_pull: bool) -> tuple[str, str | None]:
    """The runtime to use, and a notice if `auto` did not get Docker."""
    if wanted == "local":
        return wanted, None
    if wanted not in ("auto", "docker"):
        raise bad_input("--runtime", "", f"this release has no {wanted} runtime", "use auto, docker or local.")
    try:
        docker.engine()
        if may_pull and not docker.image_id(docker.image()):
            docker.fetch(recipe.base_image())
    except docker.Unreachable as problem:
        cause = str(problem).rstrip(".")
        if wanted == "docker":
            raise Stop(f"Docker cannot be used: {cause}.\nFix: mend that, or use --runtime local.") from problem
        return "local", f"Using the local runtime, because {cause}."
    return "docker", None
