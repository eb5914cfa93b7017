"""`mlagents-bench doctor`: checks what this host has, and says how to get what it lacks. It changes nothing."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from mlagents_bench import assets
from mlagents_bench.errors import BadInput, Unusable
from mlagents_bench.players.unity import hub, project
from mlagents_bench.runtimes import Unreachable, apptainer, docker, gameci, licence, local, recipe
from mlagents_bench.system import host, locks

SETUP_GB = 5
LINUX_ONLY = ("Docker", "Base image", "Cluster", "Licence")


class CheckResult(NamedTuple):
    """The outcome of one of doctor's checks."""

    state: Literal["ok", "note", "problem"]  # a note limits what can run; a problem stops everything
    text: str
    fix: str = ""


def _docker() -> CheckResult:
    try:
        version = docker.engine()["ServerVersion"]
    except Unreachable as problem:
        fix = "install and start Docker, and add yourself to the docker group. Until then, runs are plain processes."
        return CheckResult("note", str(problem), fix)
    try:
        tried = "a container runs" if docker.try_container() else "no container was tried, since there is no image yet"
    except Unreachable as problem:
        return CheckResult("note", str(problem), "repair Docker. Until then, use --runtime local.")
    return CheckResult("ok", f"engine {version}; {tried}")


def _base_image() -> CheckResult:
    try:
        if docker.image_id(docker.image()):
            return CheckResult("ok", f"the image {docker.image()} is built")
        if docker.image_id(recipe.base_image()):
            return CheckResult("ok", f"{recipe.base_image()} is present; the first run builds the image from it")
    except Unreachable:
        return CheckResult("note", "cannot be checked without Docker", "get Docker working first.")
    return CheckResult("note", f"{recipe.base_image()} is not present", f"the first run pulls it. {docker.NO_BASE_FIX}")


def _local() -> CheckResult:
    stack = "the stack is installed" if local.is_installed() else "the first local run installs the stack"
    if local.RUNTIME.has_display:
        return CheckResult("ok", stack)
    fix = "apt-get install xvfb libgl1 libgl1-mesa-dri"
    return CheckResult("note", f"{stack}; no Xvfb, which graphics and some Unity 6 players need", fix)


def _cluster() -> CheckResult:
    found = {"Apptainer": apptainer.is_installed(), "Slurm": shutil.which("sbatch") is not None}
    text = "; ".join(f"{name} is {'on' if there else 'not on'} the PATH" for name, there in found.items())
    if all(found.values()):
        return CheckResult("ok", text)
    return CheckResult(
        "note", text, "only --runtime apptainer and --slurm need them. On a cluster, load their modules."
    )


def _disk(results: Path) -> CheckResult:
    nearest = [next(p for p in (path, *path.parents) if p.exists()) for path in (results.resolve(), assets.cache())]
    free, folder = min((shutil.disk_usage(path).free / 2**30, path) for path in nearest)
    if free >= SETUP_GB:
        return CheckResult("ok", f"{free:.0f} GB free")
    fix = f"set-up takes up to {SETUP_GB} GB. Free some, or move things with --results and MLAGENTS_BENCH_CACHE."
    return CheckResult("problem" if free < 1 else "note", f"{free:.1f} GB free in {folder}", fix)


def _cores() -> CheckResult:
    described = host.describe()
    load = host.load()
    text = f"{described.label}, a virtual machine" if described.virtual else described.label
    if described.threads < 2:
        return CheckResult("note", text, "use two cores or more. The trainer busy-waits, which slows the player.")
    if not host.can_pin():
        return CheckResult("note", f"{text}; runs cannot be pinned to cores", "leave out `cpus`, and use more seeds.")
    if load > described.threads / 2:
        return CheckResult("note", f"{text}; the load is {load:.1f}", "close other programs before you time anything.")
    return CheckResult("ok", text)


def _in_use() -> CheckResult:
    if found := locks.holders_of(host.cores()):
        fix = "wait, or stop that process. A run starts by itself once the cores are free."
        return CheckResult("note", f"the cores are held by {found}", fix)
    return CheckResult("ok", "no other command holds the cores")


def _unity() -> CheckResult:
    version = project.version_of(assets.UNITY_PROJECT)
    try:
        if editor := hub.local_editor(version):
            return CheckResult("ok", str(editor))
    except Unusable as problem:
        return CheckResult("note", problem.cause, problem.fix)
    fix = f"install {version} with Unity Hub, or set UNITY_EDITOR."
    if host.SYSTEM == host.LINUX:
        fix += f" Or set a licence, to build in {gameci.image(version)}."
    return CheckResult("note", "no local Editor; only --engine unity and unity_project need one", fix)


def _licence() -> CheckResult:
    try:
        given = licence.variables()
    except BadInput as problem:
        return CheckResult("note", *str(problem).split("\nFix: "))
    if "UNITY_SERIAL" in given:
        kind = "personal licence" if licence.has_personal_serial() else "serial"
        return CheckResult("ok", f"a {kind} is set; the first build tries it")
    if "UNITY_EMAIL" in given:
        return CheckResult("ok", f"an account is set; the first build asks for its seat. {licence.LOG_INS}")
    if given:
        return CheckResult("ok", "a licence server is set; the first build tries it")
    fix = f"to run the Editor in a container, {licence.HOW}"
    return CheckResult("note", "none is set; an Editor that Unity Hub has activated needs none", fix)


def doctor(results: Path) -> bool:
    """Runs each check and prints its result. Returns whether a study can run on this host."""
    checks: dict[str, Callable[[], CheckResult]] = {
        "Docker": _docker,
        "Base image": _base_image,
        "Local": _local,
        "Cluster": _cluster,
        "Disk": partial(_disk, results),
        "Cores": _cores,
        "In use": _in_use,
        "Unity": _unity,
        "Licence": _licence,
    }
    healthy = True
    for name, check in checks.items():
        if name in LINUX_ONLY and host.SYSTEM != host.LINUX:
            continue
        result = check()
        print(f"{result.state:8}{name:12}{result.text}")
        if result.fix:
            print(f"{'':20}Fix: {result.fix}")
        healthy &= result.state != "problem"
    return healthy
