"""A Unity project's sources, and the working copy that the Editor opens so that the project itself is never altered."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlagents_bench import assets, files, runtimes
from mlagents_bench.errors import Stop
from mlagents_bench.players import kinds
from mlagents_bench.players.existing import Unusable
from mlagents_bench.players.player import Player, UnitySource
from mlagents_bench.players.unity import hub
from mlagents_bench.runtimes import licence
from mlagents_bench.system import host, locks

FOLDERS = ("Assets", "Packages", "ProjectSettings")
OUR_SCRIPTS = "Assets/MlagentsBench"
MANIFEST = "Packages/manifest.json"
EXAMPLE_SCENES = "Examples.ExampleScenes"  # the class whose Assemble() saves them
PID_FILES = ("Library/ilpp.pid", "Library/MSBuild/buildhost.pid")


def executable() -> str:
    return f"player{kinds.here().suffix}"


def version_of(project: Path) -> str:
    file = project / "ProjectSettings" / "ProjectVersion.txt"
    found = file.is_file() and re.search(r"m_EditorVersion: *([\w.]+)", file.read_text(encoding="utf-8-sig"))
    if not found or not (project / "Assets").is_dir():
        cause = f"{project} is not a Unity project: it lacks Assets or ProjectSettings/ProjectVersion.txt"
        raise Unusable(cause, "name the folder that holds those, relative to the study.")
    return found[1]


def _local_packages(project: Path) -> dict[str, Path]:
    """The packages that the manifest takes from a `file:` path, which would point nowhere from a working copy."""
    if not (project / MANIFEST).exists():
        return {}
    try:
        wanted = files.read_json(project / MANIFEST).get("dependencies", {})
    except ValueError as error:
        raise Unusable(f"{project / MANIFEST} is not valid JSON ({error})", "open the project in Unity.") from error
    packages = {
        name: (project / "Packages" / source.removeprefix("file:")).resolve()
        for name, source in wanted.items()
        if source.startswith("file:") and ".git" not in source
    }
    for name, path in packages.items():
        if not path.exists() or not re.fullmatch(r"\w[\w.-]*", name):
            raise Unusable(f"{project / MANIFEST} takes {name} from {path}, which is not there", "correct that path.")
    return {name: path for name, path in packages.items() if not path.is_relative_to(project / "Packages")}


def _place_of(name: str, package: Path) -> str:
    return f"LocalPackages/{name}{'' if package.is_dir() else '.tgz'}"


def sources(project: Path) -> dict[str, Path]:
    """Each file of the working copy, and where it comes from."""

    def skip(path: Path) -> bool:  # Unity imports no hidden file, and the Editor writes its timers among the assets
        return path.name.startswith(".") or (path.stem == "Timers" and path.parent.name == "ML-Agents")

    roots = {name: project / name for name in FOLDERS} | {OUR_SCRIPTS: assets.UNITY_PROJECT / OUR_SCRIPTS}
    roots |= {_place_of(name, path): path for name, path in _local_packages(project).items()}
    if host.SYSTEM != host.LINUX:
        roots[f"{OUR_SCRIPTS}/Editor/{assets.BUILD_FOR_HOST.name}"] = assets.BUILD_FOR_HOST
    found = {place: root for place, root in roots.items() if root.is_file()}
    for place, root in roots.items():
        if root.is_dir():
            found |= {f"{place}/{name}": path for name, path in files.walk(root, skip)}
    return found


def find(project: Path, scene: str | None, runtime: str) -> Player:
    version_of(project)
    if scene and not (project / scene).is_file():
        raise Unusable(f"the project has no scene {scene}", "give its path in the project, such as Assets/Main.unity.")
    label = f"{project.name}/{Path(scene).stem}" if scene else project.name
    return _player(project, label, ["-benchScene", scene] if scene else [], runtime)


def find_example(example: str, runtime: str) -> Player:
    arguments = ["-benchAssemble", EXAMPLE_SCENES, "-benchScene", f"Assets/Scenes/{example}.unity"]
    return _player(assets.UNITY_PROJECT, example, arguments, runtime).model_copy(update={"example": example})


def _player(project: Path, label: str, arguments: list[str], runtime: str) -> Player:
    version = version_of(project)
    content = files.digest_files(sources(project))
    source = UnitySource(
        project=project, version=version, digest=content, arguments=arguments, editor=hub.local_editor(version)
    )
    in_image = bool(licence.variables()) and runtimes.named(runtime).editor == "image"
    if not source.editor and not in_image:
        fix = "install that Editor with Unity Hub, or set UNITY_EDITOR to its executable."
        fix += f" Or, to build in GameCI's image under the Docker runtime, {licence.HOW}" * (host.SYSTEM == host.LINUX)
        raise Unusable(f"building {label} needs Unity {version}, and there is no Unity here", fix)
    digest = files.digest([content, arguments])
    no_seat = runtimes.named(runtime).editor == "image" and not in_image
    return Player(
        engine="unity",
        label=label,
        digest=digest,
        folder=assets.cache() / "players" / digest,
        executable=executable(),
        unity=source,
        no_editor="needs a Unity licence for the container, or --runtime local" if no_seat else None,
    )


def working_copy(source: UnitySource) -> Path:
    """One for each project, kept between builds: its Library folder saves Unity most of an import."""
    copy = assets.cache() / "unity" / files.digest(str(source.project)) / "project"
    copy.mkdir(parents=True, exist_ok=True)
    return copy


@contextmanager
def ready_to_open(source: UnitySource) -> Iterator[Path]:
    """The working copy, up to date and ours alone: Unity opens a project only once."""
    copy = working_copy(source)
    with locks.locked(copy):
        _refresh(source, copy)
        # Unity kills the processes named here, whoever has those ids by now. In a new container that can be itself.
        for name in PID_FILES:
            (copy / name).unlink(missing_ok=True)
        yield copy


def _refresh(source: UnitySource, copy: Path) -> None:
    stamp = copy.with_name("sources")
    if stamp.exists() and stamp.read_text() == source.digest:
        return
    stamp.unlink(missing_ok=True)
    for name in (*FOLDERS, "LocalPackages"):
        shutil.rmtree(copy / name, ignore_errors=True)
    wanted = sources(source.project)
    for name, path in wanted.items():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy / name)
        (copy / name).chmod(path.stat().st_mode | 0o600)  # Perforce keeps files read-only
    if files.digest_files({name: copy / name for name in wanted}) != source.digest:
        raise Stop(f"The project {source.project} changed during the study.\nFix: run the command again.")
    if packages := _local_packages(source.project):
        manifest = files.read_json(copy / MANIFEST)
        manifest["dependencies"] |= {name: f"file:../{_place_of(name, path)}" for name, path in packages.items()}
        (copy / MANIFEST).write_text(json.dumps(manifest, indent=2))
    stamp.write_text(source.digest)
