"""Finds and hashes a Unity project's sources, and keeps a working copy, so the Editor never changes the original."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlagents_bench import assets, files, runtimes
from mlagents_bench.errors import Unusable, changed_during_study
from mlagents_bench.players import platforms
from mlagents_bench.players.player import Player, UnitySource
from mlagents_bench.players.unity import hub
from mlagents_bench.runtimes import licence
from mlagents_bench.system import host, locks

FOLDERS = ("Assets", "Packages", "ProjectSettings")
OUR_SCRIPTS = "Assets/MlagentsBench"
MANIFEST = "Packages/manifest.json"
EXAMPLE_SCENES = "Examples.ExampleScenes"  # the class whose Assemble() saves them
PID_FILES = ("Library/ilpp.pid", "Library/MSBuild/buildhost.pid")

# Build.cs replaced two scripts: one for Linux, and one that was added on other systems. It builds the same players, so
# it is hashed as those two were, and their stored runs stay valid. Delete these when you next change Build.cs.
BUILD_SCRIPT = f"{OUR_SCRIPTS}/Editor/Build.cs"
BUILD_SCRIPT_SHA256 = "f0edafaa20cef7e9849e22db74613e6c51295b64a7a9f58b4197507fe2cbfa1d"
EARLIER_ON_LINUX = {BUILD_SCRIPT: "ec36923da58bde415a9824d51c48e9179c36f71da7217ec10712bfe4fa8450f3"}
EARLIER_ELSEWHERE = EARLIER_ON_LINUX | {
    f"{OUR_SCRIPTS}/Editor/BuildForHost.cs": "e40fbc5c3e7959aae8192eb03fe0a081cde206e888d4f520a2e609408fe6eb8a"
}


def executable() -> str:
    """Returns the file name of a player that we build on this system."""
    return f"player{platforms.current().suffix}"


def version_of(project: Path) -> str:
    """Reads the Editor version of a project. Raises Unusable if the folder is not a Unity project."""
    file = project / "ProjectSettings" / "ProjectVersion.txt"
    found = file.is_file() and re.search(r"m_EditorVersion: *([\w.]+)", file.read_text(encoding="utf-8-sig"))
    if not found or not (project / "Assets").is_dir():
        cause = f"{project} is not a Unity project: it lacks Assets or ProjectSettings/ProjectVersion.txt"
        raise Unusable(cause, "name the folder that holds those, relative to the study.")
    return found[1]


def _local_packages(project: Path) -> dict[str, Path]:
    """Lists the packages with a `file:` path outside Packages/. That path would break in a working copy."""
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


def _copied_path(name: str, package: Path) -> str:
    return f"LocalPackages/{name}{'' if package.is_dir() else '.tgz'}"


def sources(project: Path) -> dict[str, Path]:
    """Maps the name of each file in the working copy to the file that it is copied from."""

    def skip(path: Path) -> bool:  # Unity imports no hidden file, and the Editor writes its timers among the assets
        return path.name.startswith(".") or (path.stem == "Timers" and path.parent.name == "ML-Agents")

    roots = {name: project / name for name in FOLDERS} | {OUR_SCRIPTS: assets.UNITY_PROJECT / OUR_SCRIPTS}
    roots |= {_copied_path(name, path): path for name, path in _local_packages(project).items()}
    found = {place: root for place, root in roots.items() if root.is_file()}
    for place, root in roots.items():
        if root.is_dir():
            found |= {f"{place}/{name}": path for name, path in files.walk(root, skip)}
    return found


def find(project: Path, scene: str | None, runtime: str) -> Player:
    """Returns the player that a user's project builds. Without a `scene`, it has those of the Build Settings."""
    version_of(project)
    if scene and not (project / scene).is_file():
        raise Unusable(f"the project has no scene {scene}", "give its path in the project, such as Assets/Main.unity.")
    label = f"{project.name}/{Path(scene).stem}" if scene else project.name
    return _player(project, label, ["-benchScene", scene] if scene else [], runtime)


def find_example(example: str, runtime: str) -> Player:
    """Returns the Unity build of an example scene."""
    arguments = ["-benchAssemble", EXAMPLE_SCENES, "-benchScene", f"Assets/Scenes/{example}.unity"]
    return _player(assets.UNITY_PROJECT, example, arguments, runtime).model_copy(update={"example": example})


def _player(project: Path, label: str, arguments: list[str], runtime: str) -> Player:
    version = version_of(project)
    hashes = {name: files.sha256(path) for name, path in sources(project).items()}
    editor = hub.local_editor(version)
    source = UnitySource(
        project=project, version=version, digest=files.digest(hashes), arguments=arguments, editor=editor
    )
    in_image = bool(licence.variables()) and runtimes.named(runtime).editor == "image"
    if not source.editor and not in_image:
        fix = "install that Editor with Unity Hub, or set UNITY_EDITOR to its executable."
        if host.SYSTEM == host.LINUX:
            fix += f" Or, to build in GameCI's image under the Docker runtime, {licence.HOW}"
        raise Unusable(f"building {label} needs Unity {version}, which was not found on this host", fix)
    if hashes[BUILD_SCRIPT] == BUILD_SCRIPT_SHA256:
        hashes |= EARLIER_ON_LINUX if host.SYSTEM == host.LINUX else EARLIER_ELSEWHERE
    digest = files.digest([files.digest(hashes), arguments])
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
    """Returns the folder of a project's working copy. It is kept, so Unity need not import everything again."""
    copy = assets.cache() / "unity" / files.digest(str(source.project)) / "project"
    copy.mkdir(parents=True, exist_ok=True)
    return copy


@contextmanager
def ready_to_open(source: UnitySource) -> Iterator[Path]:
    """Updates and locks the working copy, and yields its folder. Only one Editor can open a project at a time."""
    copy = working_copy(source)
    with locks.locked(copy):
        _refresh(source, copy)
        # Unity kills the process ids in these files without checking. In a new container, one may be its own.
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
        raise changed_during_study(f"The project {source.project}")
    if packages := _local_packages(source.project):
        manifest = files.read_json(copy / MANIFEST)
        manifest["dependencies"] |= {name: f"file:../{_copied_path(name, path)}" for name, path in packages.items()}
        (copy / MANIFEST).write_text(json.dumps(manifest, indent=2))
    stamp.write_text(source.digest)
