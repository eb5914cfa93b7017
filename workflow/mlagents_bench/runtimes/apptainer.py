"""Runs each job in an Apptainer container: as the calling user, with no daemon, no network and a read-only root.

An image is a sandbox folder, because some hosts do not let an ordinary user mount a .sif file.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from mlagents_bench import assets
from mlagents_bench.runtimes import Unreachable, licence, recipe, stack
from mlagents_bench.runtimes.base import WHICH_GPUS, WORKING_FOLDER, Command, HarnessJob, Runtime, run_logged
from mlagents_bench.system import locks

BASE = "MLAGENTS_BENCH_APPTAINER_BASE"
PASSED_IN = re.compile(r"(APPTAINER|SINGULARITY)ENV_.*")  # these would make a run differ from one in Docker


def is_installed() -> bool:
    """Whether Apptainer is on the PATH."""
    return shutil.which("apptainer") is not None


def image(name: str) -> Path:
    """Returns the folder of a stack's image in the cache."""
    return assets.cache() / "images" / recipe.digest(name, assets.APPTAINER_FILE)


class Apptainer(Runtime):
    """The runtime for clusters, which needs neither root nor a daemon."""

    fix = "install it, or load its module"

    def prepare(self, name: str, editor_version: str | None = None) -> None:
        """Builds the stack's image, unless it is in the cache. Apptainer never runs an Editor."""
        folder = image(name)
        with locks.locked(folder):
            if not folder.exists():
                print(f"Building the {name} image in {folder}. {stack.setup_cost(name, image=True)}", flush=True)
                self._build(name, folder.with_suffix(".part"))
                folder.with_suffix(".part").rename(folder)

    def _build(self, name: str, folder: Path) -> None:
        local = os.environ.get(BASE)
        base = {"BOOTSTRAP": "localimage", "BASE": Path(local).resolve()} if local else {}
        with recipe.context(name, assets.APPTAINER_FILE) as context:
            exports = [f"export {variable}={shlex.quote(os.environ[variable])}\n" for variable in recipe.variables()]
            (context / "variables").write_text("".join(exports))
            given = {"BOOTSTRAP": "docker", "BASE": recipe.base_image(), "STACK": name, "CONTEXT": context} | base
            (context / "arguments").write_text("".join(f"{key}={value}\n" for key, value in given.items()))
            build = ["apptainer", "build", "--fakeroot", "--sandbox", "--fix-perms", "--force", "--build-arg-file"]
            failure = f"The image could not be built. Where no registry can be reached, set {BASE}."
            definition = context / assets.APPTAINER_FILE.name
            run_logged([*build, context / "arguments", folder, definition], folder.with_suffix(".log"), failure)

    def command(self, job: HarnessJob) -> Command:
        """Returns the `apptainer exec` command for a job."""
        options = ["--containall", "--no-eval", "--no-privs", "--net", "--network", "none", "--hostname", "bench"]
        options += ["--pwd", WORKING_FOLDER, *job.container_options()]
        if job.gpu:
            options.append("--nv")
        for variable, value in {"USER": "bench", **job.marks}.items():
            options += ["--env", f"{variable}={value}"]
        harness = job.harness_arguments([], in_container=True, image=f"apptainer:{image(job.stack).name}")
        environment = {name: value for name, value in licence.without_secrets().items() if not PASSED_IN.match(name)}
        if job.gpu and WHICH_GPUS in environment:  # Slurm sets it, and --env would split it at its commas
            environment[f"APPTAINERENV_{WHICH_GPUS}"] = environment[WHICH_GPUS]
        arguments = ["apptainer", "--silent", "exec", *options, str(image(job.stack)), "python3", *harness]
        return Command(arguments, environment | job.marks)

    def check(self) -> None:
        """Raises Unreachable if Apptainer is not installed."""
        if not is_installed():
            raise Unreachable("Apptainer is not on the PATH")


RUNTIME = Apptainer()
