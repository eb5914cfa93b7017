"""Runs each job in a Docker container: as the calling user, with no network, no capabilities and a read-only root."""

import json
import subprocess
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from mlagents_bench import assets, files
from mlagents_bench.runtimes import Unreachable, gameci, licence, recipe, stack
from mlagents_bench.runtimes.base import (
    INSIDE,
    WHICH_GPUS,
    WORKING_FOLDER,
    Command,
    HarnessJob,
    Runtime,
    mark,
    mount,
    run_logged,
)
from mlagents_bench.system import host

LABEL = "mlagents-bench"
ANSWER_SECONDS = 20
TRIAL_SECONDS = 60
ISOLATED = ("--network", "none", "--read-only")
EDITOR_SHARED_MEMORY = "1025m"  # Unity 6000.6 aborts with less
SNAP = "Docker is installed as a snap, which forbids the options that confine a job. Install it from another package"
NO_BASE_FIX = "Where no registry can be reached, `make base-image` makes it with debootstrap."


def ask(*arguments: str, seconds: float | None = ANSWER_SECONDS) -> subprocess.CompletedProcess[str]:
    """Runs a docker command, and returns its result. Raises Unreachable if Docker is missing or does not answer."""
    try:
        command = ["docker", *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=seconds)
    except FileNotFoundError as error:
        raise Unreachable("Docker is not installed") from error
    except subprocess.TimeoutExpired as error:
        raise Unreachable(f"the Docker daemon did not answer within {seconds} s") from error


def _output_of(*arguments: str) -> str:
    done = ask(*arguments)
    if done.returncode:
        raise Unreachable(f"the Docker daemon does not answer ({done.stderr.strip()[-300:]})")
    return done.stdout


@cache
def engine() -> dict[str, Any]:
    """Returns the output of `docker info`. Raises Unreachable if this engine cannot run timed jobs."""
    info: dict[str, Any] = json.loads(_output_of("info", "--format", "{{json .}}"))
    if errors := info.get("ServerErrors"):
        raise Unreachable(f"the Docker daemon does not answer ({errors[0]})")
    if "buildahVersion" in info.get("host", {}):
        raise Unreachable("the `docker` command here is Podman, which is not supported")
    if "name=userns" in (info.get("SecurityOptions") or ()):
        raise Unreachable("the Docker engine remaps users (userns-remap), so a job could not write to your folders")
    if info.get("KernelVersion") != host.kernel():
        raise Unreachable("the Docker engine runs on another machine or in a VM, where a run cannot be pinned to cores")
    return info


def image_id(name: str) -> str | None:
    """Returns the id of a local image, or None if there is none of that name."""
    return _output_of("images", "--quiet", "--no-trunc", name).strip() or None


def image(name: str = stack.DEFAULT, editor_version: str | None = None) -> str:
    """Returns the tag of a stack's image. It is a hash of everything that goes into the image."""
    editor = image_id(gameci.image(editor_version)) if editor_version else None
    return f"{LABEL}:{files.digest([recipe.digest(name, assets.DOCKERFILE), editor])}"


def fetch(name: str) -> None:
    """Pulls an image, unless it is already present."""
    if not image_id(name):
        print(f"Pulling {name}.", flush=True)
        done = ask("pull", "--quiet", name, seconds=None)
        if done.returncode:
            hint = f" {NO_BASE_FIX}" if name == recipe.base_image() else ""
            raise Unreachable(f"the image {name} cannot be pulled ({done.stderr.strip()}).{hint}")


def container(owner: Path, folder: Path) -> list[str]:
    """Returns the start of a `docker run` command, labelled with the results folder and the job's folder."""
    security = " ".join(engine().get("SecurityOptions") or ())
    rootless = "rootless" in security  # such an engine maps the container's root to the calling user
    return [
        *("docker", "run", "--rm", "--init", "--interactive", "--pull", "never", "--log-driver", "none"),
        *("--label", f"{LABEL}={mark(owner)}", "--label", f"{LABEL}.job={mark(folder)}"),
        *("--user", "0:0" if rootless else host.user(), "--hostname", "bench"),
        *("--cap-drop", "ALL", "--security-opt", "no-new-privileges"),
        # SELinux denies a container the user's files. The alternative, relabelling them, would be permanent.
        *(("--security-opt", "label=disable") if "selinux" in security else ()),
        *("--tmpfs", "/tmp:exec,mode=1777", "--env", "HOME=/tmp", "--env", "USER=bench"),
    ]


def try_container() -> bool:
    """Starts a container with a job's options, since an engine that answers may still refuse those.

    Raises Unreachable if that fails. Returns False if there is no image to try, because it neither pulls nor builds.
    """
    is_snap = str(engine().get("DockerRootDir")).startswith("/var/snap/")
    name = next(filter(image_id, (image(), recipe.base_image())), None)
    if not name:
        if is_snap:
            raise Unreachable(SNAP)
        return False
    command = [*container(assets.HARNESS, assets.HARNESS), *ISOLATED, *mount(assets.HARNESS, f"{INSIDE}/harness")]
    done = ask(*command[1:], name, "cat", f"{INSIDE}/harness/__main__.py", seconds=TRIAL_SECONDS)
    if done.returncode:
        error = " ".join(done.stderr.split())[-300:] or f"status {done.returncode}"
        cause = f"Docker cannot start a container ({error})"
        raise Unreachable(f"{cause}. {SNAP}" if is_snap else cause)
    return True


def licensed(project: Path) -> list[str]:
    """Returns the extra options for a container that runs a Unity Editor on `project`.

    Secrets are passed by variable name, so their values do not appear on the command line.
    """
    # Unity looks its user up, and GameCI's image has one machine id for everybody, which a personal licence refuses.
    passwd = project.with_name("passwd")
    machine_id = project.with_name("machine-id")
    passwd.write_text(f"bench:x:{host.user()}::/tmp:/bin/bash\nroot:x:0:0::/tmp:/bin/bash\n")
    machine_id.write_text(f"{uuid.uuid4().hex}\n")
    return [
        *mount(passwd, "/etc/passwd"),
        *(mount(machine_id, "/etc/machine-id") if licence.has_personal_serial() else ()),
        *("--stop-timeout", str(licence.RETURN_SECONDS), "--shm-size", EDITOR_SHARED_MEMORY),
        *mount(project, f"{INSIDE}/project", writable=True),
        *mount(assets.WITH_LICENCE, f"{INSIDE}/{assets.WITH_LICENCE.name}"),
        *("--tmpfs", f"{gameci.SERVICES_CONFIG}:mode=1777", "--env", f"UNITY_SERVICES_CONFIG={gameci.SERVICES_CONFIG}"),
        *(part for name in licence.variables() | licence.settings() for part in ("--env", name)),
    ]


WITH_LICENCE = ["bash", f"{INSIDE}/{assets.WITH_LICENCE.name}", gameci.EDITOR]


class Docker(Runtime):
    """The default runtime on Linux."""

    fits_slurm = False
    editor = "image"

    def prepare(self, name: str, editor_version: str | None = None) -> None:
        """Builds the stack's image, unless it exists. With `editor_version`, it builds on GameCI's image."""
        if editor_version:
            fetch(gameci.image(editor_version))
        tag = image(name, editor_version)
        if image_id(tag):
            return
        fetch(recipe.base_image())
        try_container()
        print(f"Building the {name} image {tag}. {stack.setup_cost(name, image=True)}", flush=True)
        variables = [f"STACK={name}", *recipe.variables()]
        if editor_version:
            variables.append(f"JOB_BASE={gameci.image(editor_version)}")
        build = ["docker", "build", "--network", "host", "--force-rm", "--tag", tag]
        with recipe.context(name, assets.DOCKERFILE) as context:
            arguments = [*build, *(f"--build-arg={variable}" for variable in variables), str(context)]
            run_logged(arguments, assets.cache() / "image.log", "The image could not be built.")

    def command(self, job: HarnessJob) -> Command:
        """Returns the `docker run` command for a job."""
        options = [*container(job.owner, job.folder), "--workdir", WORKING_FOLDER, *job.container_options()]
        if job.cpus and engine().get("CPUSet"):  # a rootless engine lacks cpusets, so the harness pins itself too
            options += ["--cpuset-cpus", ",".join(map(str, job.cpus))]
        if job.gpu:
            options += ["--gpus", "all", "--env", WHICH_GPUS]
        editor, wrapper = [], []
        if job.editor:  # the one kind of job with a network: the Editor must reach Unity's licence service
            options += licensed(job.editor.project)
            editor = [gameci.EDITOR, "-batchmode", "-projectPath", f"{INSIDE}/project", *job.editor.arguments]
            wrapper = WITH_LICENCE
        else:
            options += ISOLATED
        tag = image(job.stack, job.editor.version if job.editor else None)
        harness = job.harness_arguments(editor, in_container=True, image=image_id(tag))
        environment = licence.environment() if job.editor else licence.without_secrets()
        return Command([*options, tag, *wrapper, "python3", *harness], environment)

    def check(self) -> None:
        """Raises Unreachable if the daemon does not answer."""
        _output_of("version", "--format", "{{.Server.Version}}")

    def try_out(self, may_pull: bool) -> None:
        """Checks that the engine can start a job's container. If `may_pull`, it first pulls the base image."""
        engine()
        if may_pull and not image_id(image()):
            fetch(recipe.base_image())
        try_container()

    def remove_leftovers(self, owner: Path, folder: Path | None = None) -> None:
        """Stops and removes the containers of a results folder, or only that of the job in `folder`."""
        label = f"{LABEL}.job={mark(folder)}" if folder else f"{LABEL}={mark(owner)}"
        if left := _output_of("ps", "--all", "--quiet", "--filter", f"label={label}").split():
            ask("stop", *left, seconds=None)  # first a signal, so that an Editor's seat is given back
            ask("rm", "--force", *left)


RUNTIME = Docker()
