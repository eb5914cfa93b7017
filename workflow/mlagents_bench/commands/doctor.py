"""`mlagents-bench doctor`: what this host has, and the fix for what it lacks. It changes nothing."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from mlagents_bench import assets
from mlagents_bench.errors import BadInput
from mlagents_bench.players.existing import Unusable
from mlagents_bench.players.unity import hub, project
from mlagents_bench.runtimes import Unreachable, apptainer, docker, gameci, licence, local, recipe
from mlagents_bench.system import host, locks

SETUP_GB = 5
OF_LINUX = ("Docker", "Base image", "Cluster", "Licence")


class Finding(NamedTuple):
    state: Literal["ok", "note", "problem"]  # a note limits what can run; a problem stops everything
    text: str
    fix: str = ""


def _docker() -> Finding:
    try:
        version = docker.engine()["ServerVersion"]
    except Unreachable as problem:
        fix = "install and start Docker, and add yourself to the docker group. Until then, runs are plain processes."
        return Finding("note", str(problem), fix)
    try:
        tried = "a container runs" if docker.try_container() else "there is no image yet to try a container with"
    except Unreachable as problem:
        return Finding("note", str(problem), "mend that. Until then, use --runtime local.")
    return Finding("ok", f"engine {version}; {tried}")


def _base_image() -> Finding:
    try:
        if docker.image_id(docker.image()):
            return Finding("ok", f"the image {docker.image()} is built")
        if docker.image_id(recipe.base_image()):
            return Finding("ok", f"{recipe.base_image()} is here; the first run builds on it")
    except Unreachable:
        return Finding("note", "cannot be checked without Docker", "mend Docker first.")
    return Finding("note", f"{recipe.base_image()} is not here", f"the first run pulls it. {docker.NO_BASE_FIX}")


def _local() -> Finding:
    stack = "the stack is installed" if local.is_installed() else "the first local run installs the stack"
    if local.RUNTIME.has_display:
        return Finding("ok", stack)
    fix = "apt-get install xvfb libgl1 libgl1-mesa-dri"
    return Finding("note", f"{stack}; no Xvfb, which graphics and some Unity 6 players need", fix)


def _cluster() -> Finding:
    found = {"Apptainer": apptainer.is_installed(), "Slurm": shutil.which("sbatch") is not None}
    text = "; ".join(f"{name} is {'on' if there else 'not on'} the PATH" for name, there in found.items())
    if all(found.values()):
        return Finding("ok", text)
    return Finding("note", text, "only --runtime apptainer and --slurm need them. On a cluster, load their modules.")


def _disk(results: Path) -> Finding:
    nearest = [next(p for p in (path, *path.parents) if p.exists()) for path in (results.resolve(), assets.cache())]
    free, folder = min((shutil.disk_usage(path).free / 2**30, path) for path in nearest)
    if free >= SETUP_GB:
        return Finding("ok", f"{free:.0f} GB free")
    fix = f"set-up takes up to {SETUP_GB} GB. Free some, or move things with --results and MLAGENTS_BENCH_CACHE."
    return Finding("problem" if free < 1 else "note", f"{free:.1f} GB free in {folder}", fix)


def _cores() -> Finding:
    described, load = host.describe(), host.load()
    text = described.label + ", a virtual machine" * described.virtual
    if described.threads < 2:
        return Finding("note", text, "the trainer spins while it waits, and takes time from the player. Use two cores.")
    if not host.can_pin():
        return Finding("note", f"{text}; runs cannot be pinned to cores", "leave out `cpus`, and use more seeds.")
    if load > described.threads / 2:
        return Finding("note", f"{text}; the load is {load:.1f}", "close other programs before you time anything.")
    return Finding("ok", text)


def _in_use() -> Finding:
    if found := locks.holders_of(host.cores()):
        fix = "wait, or stop that process. A run starts by itself once the cores are free."
        return Finding("note", f"the cores are held by {found}", fix)
    return Finding("ok", "no other command holds the cores")


def _unity() -> Finding:
    version = project.version_of(assets.UNITY_PROJECT)
    try:
        if editor := hub.local_editor(version):
            return Finding("ok", str(editor))
    except Unusable as problem:
        return Finding("note", *problem.args)
    fix = f"install {version} with Unity Hub, or set UNITY_EDITOR."
    fix += f" Or give a licence to build in {gameci.image(version)}." * (host.SYSTEM == host.LINUX)
    return Finding("note", "no local Editor; only --engine unity and unity_project need one", fix)


def _licence() -> Finding:
    try:
        given = licence.variables()
    except BadInput as problem:
        return Finding("note", *str(problem).split("\nFix: "))
    if "UNITY_SERIAL" in given:
        kind = "personal licence" if licence.has_personal_serial() else "serial"
        return Finding("ok", f"a {kind} is set; the first build tries it")
    if "UNITY_EMAIL" in given:
        return Finding("ok", f"an account is set; the first build asks for its seat. {licence.LOG_INS}")
    if given:
        return Finding("ok", "a licence server is set; the first build tries it")
    return Finding(
        "note", "none is set; an Editor that Unity Hub has activated needs none", f"for a container, {licence.HOW}"
    )


def doctor(results: Path) -> bool:
    """Prints each finding, and returns whether a study can run."""
    checks: dict[str, Callable[[], Finding]] = {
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
        if name in OF_LINUX and host.SYSTEM != host.LINUX:
            continue
        finding = check()
        print(f"{finding.state:8}{name:12}{finding.text}" + f"\n{'':20}Fix: {finding.fix}" * bool(finding.fix))
        healthy &= finding.state != "problem"
    return healthy
