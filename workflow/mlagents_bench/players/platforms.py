"""How a Unity build looks on Linux, Windows and macOS."""

from pathlib import Path
from typing import NamedTuple

from mlagents_bench.system import host


class Platform(NamedTuple):
    """The file names and formats of a Unity build for one operating system."""

    system: str
    suffix: str  # of the program
    magic: tuple[bytes, ...]  # the bytes that an executable starts with
    library_suffix: str
    target: str  # for Unity's -buildTarget
    grpc: str  # a glob for the gRPC library, with which the player reaches the trainer

    def library(self, program: Path, name: str) -> Path:
        """Returns where a build has one of Unity's shared libraries, such as UnityPlayer."""
        folder = program / "Contents" / "Frameworks" if is_bundle(program) else program.parent
        return folder / f"{name}{self.library_suffix}"

    def data_folder(self, program: Path) -> Path:
        """Returns where a build has its scenes and assemblies."""
        if is_bundle(program):
            return program / "Contents" / "Resources" / "Data"
        return program.with_name(f"{program.name.removesuffix(self.suffix)}_Data")


MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
PLATFORMS = {
    host.LINUX: Platform(host.LINUX, ".x86_64", (b"\x7fELF",), ".so", "Linux64", "libgrpc_csharp_ext.x64.so"),
    host.WINDOWS: Platform(host.WINDOWS, ".exe", (b"MZ",), ".dll", "Win64", "grpc_csharp_ext.x64.dll"),
    host.MACOS: Platform(host.MACOS, ".app", MACH_O, ".dylib", "OSXUniversal", "libgrpc_csharp_ext*"),
}


def current() -> Platform:
    """Returns this host's platform."""
    return PLATFORMS[host.SYSTEM]


def is_bundle(path: Path) -> bool:
    """Whether a path is a macOS application, which is a folder."""
    return path.suffix == ".app" and (path / "Contents").is_dir()


def first_line(program: Path) -> bytes:
    """Reads the start of a file, to tell what kind of program it is. A folder gives no bytes."""
    if program.is_dir():
        return b""
    with program.open("rb") as file:
        return file.readline(256)


def built_for(program: Path) -> Platform | None:
    """Returns the platform that a program was built for. A script, or any other file, gives None."""
    if is_bundle(program):
        return PLATFORMS[host.MACOS]
    start = first_line(program)
    return next((platform for platform in PLATFORMS.values() if start.startswith(platform.magic)), None)
