"""Runs each job in a container of its own: as the calling user, with no network, no capabilities, a read-only root."""

import json
import os
import subprocess
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from mlagents_bench import assets, files
from mlagents_bench.runtimes import Unreachable, gameci, licence, recipe, stack
from mlagents_bench.runtimes.base import INSIDE, WHICH_GPUS, Command, Job, Runtime, mark, mount, mount_code, run_logged
from mlagents_bench.system import host

LABEL = "mlagents-bench"
ANSWER_SECONDS = 20
TRIAL_SECONDS = 60
SEALED = ("--network", "none", "--read-only")
EDITOR_SHARED_MEMORY = "1025m"  # Unity 6000.6 aborts with less
SNAP = "Docker is installed as a snap, which forbids the options that confine a job. Use a package that is no snap"
NO_BASE_FIX = "Where no registry can be reached, `make base-image` makes it with debootstrap."


def ask(*arguments: str, seconds: float | None = ANSWER_SECONDS) -> subprocess.CompletedProcess[str]:
    try:
        command = ["docker", *arguments]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=seconds)
    except FileNotFoundError as error:
        raise Unreachable("Docker is not installed") from error
    except subprocess.TimeoutExpired as error:
        raise Unreachable(f"the Docker daemon did not answer within {seconds} s") from error


def _answer(*arguments: str) -> str:
    if (done := ask(*arguments)).returncode:
        raise Unreachable(f"the Docker daemon does not answer ({done.stderr.strip()[-300:]})")
    return done.stdout


@cache
def engine() -> dict[str, Any]:
    """The daemon's account of itself. Raises Unreachable if it is of no use to us."""
    info: dict[str, Any] = json.loads(_answer("info", "--format", "{{json .}}"))
    if errors := info.get("ServerErrors"):
        raise Unreachable(f"the Docker daemon does not answer ({errors[0]})")
    if "buildahVersion" in info.get("host", {}):
        raise Unreachable("the `docker` command here is Podman, which is not supported")
    if "name=userns" in (info.get("SecurityOptions") or ()):
        raise Unreachable("the Docker engine remaps users (userns-remap), so a job could not write to your folders")
    if info.get("KernelVersion") != host.kernel():
        raise Unreachable("the Docker engine runs in another machine, whose cores we can neither pin nor describe")
    return info


def image_id(name: str) -> str | None:
    return _answer("images", "--quiet", "--no-trunc", name).strip() or None


def image(name: str = stack.DEFAULT, editor_version: str | None = None) -> str:
    """The tag of a stack's image, which changes with everything that goes into it."""
    editor = image_id(gameci.image(editor_version)) if editor_version else None
    return f"{LABEL}:{files.digest([recipe.digest(name, assets.DOCKERFILE), editor])}"


def fetch(name: str) -> None:
    """An image that is already there is used as it is, with no pull."""
    if not image_id(name):
        print(f"Pulling {name}.", flush=True)
        if (done := ask("pull", "--quiet", name, seconds=None)).returncode:
            hint = f" {NO_BASE_FIX}" if name == recipe.base_image() else ""
            raise Unreachable(f"the image {name} cannot be pulled ({done.stderr.strip()}).{hint}")


def container(owner: Path, folder: Path) -> list[str]:
    """The start of every `docker run`."""
    security = " ".join(engine().get("SecurityOptions") or ())
    rootless = "rootless" in security  # such an engine maps the container's root to the calling user
    return [
        *("docker", "run", "--rm", "--init", "--interactive", "--pull", "never", "--log-driver", "none"),
        *("--label", f"{LABEL}={mark(owner)}", "--label", f"{LABEL}.job={mark(folder)}"),
        *("--user", "0:0" if rootless else host.user(), "--hostname", "bench"),
        *("--cap-drop", "ALL", "--security-opt", "no-new-privileges"),
        # SELinux denies a container the user's files. The other way out, relabelling them, would change them for good.
        *(("--security-opt", "label=disable") if "selinux" in security else ()),
        *("--tmpfs", "/tmp:exec,mode=1777", "--env", "HOME=/tmp", "--env", "USER=bench"),
    ]


def try_container() -> bool:
    """Starts a container as a job's is started, since an engine that answers may still refuse that.

    Raises Unreachable if it does. Returns False if there is no image to try: it neither pulls nor builds.
    """
    is_snap = str(engine().get("DockerRootDir")).startswith("/var/snap/")
    if not (name := next(filter(image_id, (image(), recipe.base_image())), None)):
        if is_snap:
            raise Unreachable(SNAP)
        return False
    done = ask(*_trial()[1:], name, "cat", f"{INSIDE}/harness/__main__.py", seconds=TRIAL_SECONDS)
    if done.returncode:
        said = " ".join(done.stderr.split())[-300:] or f"status {done.returncode}"
        raise Unreachable(f"Docker cannot start a container ({said})" + f". {SNAP}" * is_snap)
    return True


def _trial() -> list[str]:
    return [*container(assets.HARNESS, assets.HARNESS), *SEALED, *mount(assets.HARNESS, f"{INSIDE}/harness")]


def prove(remember: bool) -> None:
    """A container takes as long to try as a command with nothing to do takes in all, so each engine is tried once."""
    about = [engine().get(key) for key in ("ID", "ServerVersion", "KernelVersion", "DockerRootDir", "SecurityOptions")]
    proof = assets.cache() / "engines" / files.digest([about, _trial()])
    if not os.access(proof, os.F_OK) and try_container() and remember:
        with suppress(OSError):  # a cache that cannot be written costs only another try
            files.write_text(proof, "")


def licensed(project: Path) -> list[str]:
    """What a container with an Editor adds. Secrets are passed by name, which keeps them out of `docker run`'s line."""
    # Unity looks its user up, and GameCI's image has one machine id for everybody, which a personal licence refuses.
    passwd, machine_id = project.with_name("passwd"), project.with_name("machine-id")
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
    fits_slurm, editor = False, "image"

    def prepare(self, name: str, editor_version: str | None = None) -> None:
        if editor_version:
            fetch(gameci.image(editor_version))
        if image_id(tag := image(name, editor_version)):
            return
        fetch(recipe.base_image())
        prove(remember=True)
        print(f"Building the {name} image {tag} (once; {stack.size(name) + 0.5:g} GB, some minutes).", flush=True)
        variables = [f"STACK={name}", *recipe.variables()]
        variables += [f"JOB_BASE={gameci.image(editor_version)}"] if editor_version else []
        build = ["docker", "build", "--network", "host", "--force-rm", "--tag", tag]
        with recipe.context(name, assets.DOCKERFILE) as context:
            arguments = [*build, *(f"--build-arg={variable}" for variable in variables), str(context)]
            run_logged(arguments, assets.cache() / "image.log", "The image could not be built.")

    def command(self, job: Job) -> Command:
        options = [*container(job.owner, job.folder), "--workdir", f"{INSIDE}/run"]
        options += mount(job.folder, f"{INSIDE}/run", writable=True) + mount_code()
        options += ["--env", f"PYTHONPATH={INSIDE}/code"]
        if job.cpus and engine().get("CPUSet"):  # the harness pins itself too, which is all that a rootless engine has
            options += ["--cpuset-cpus", ",".join(map(str, job.cpus))]
        options += ["--gpus", "all", "--env", WHICH_GPUS] * job.gpu

        def place(path: Path, name: str) -> str:
            options.extend(mount(path, f"{INSIDE}/{name}"))
            return f"{INSIDE}/{name}"

        editor, wrapper = [], []
        if job.editor:  # the one kind of job with a network: the Editor must reach Unity's licence service
            options += licensed(job.editor.project)
            editor = [gameci.EDITOR, "-batchmode", "-projectPath", f"{INSIDE}/project", *job.editor.arguments]
            wrapper = WITH_LICENCE
        else:
            options += SEALED
        tag = image(job.stack, job.editor.version if job.editor else None)
        harness = job.harness(place, editor, image=image_id(tag))
        environment = licence.environment() if job.editor else licence.without_secrets()
        return Command([*options, tag, *wrapper, *harness], environment)

    def check(self) -> None:
        _answer("version", "--format", "{{.Server.Version}}")

    def try_out(self, may_pull: bool) -> None:
        engine()
        if may_pull and not image_id(image()):
            fetch(recipe.base_image())
        prove(remember=may_pull)

    def remove_leftovers(self, owner: Path, folder: Path | None = None) -> None:
        label = f"{LABEL}.job={mark(folder)}" if folder else f"{LABEL}={mark(owner)}"
        if left := _answer("ps", "--all", "--quiet", "--filter", f"label={label}").split():
            ask("stop", *left, seconds=None)  # first a signal, so that an Editor's seat is given back
            ask("rm", "--force", *left)


RUNTIME = Docker()
