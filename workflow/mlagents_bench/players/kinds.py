"""What a build for each system looks like."""

from pathlib import Path
from typing import NamedTuple

from mlagents_bench.system import host


class Kind(NamedTuple):
    system: str
    suffix: str  # of its program
    magic: tuple[bytes, ...]  # how a program starts
    libraries: str  # their suffix
    target: str  # for Unity's -buildTarget
    grpc: str

    def library(self, program: Path, name: str) -> Path:
        folder = program / "Contents" / "Frameworks" if is_bundle(program) else program.parent
        return folder / f"{name}{self.libraries}"

    def data_folder(self, program: Path) -> Path:
        if is_bundle(program):
            return program / "Contents" / "Resources" / "Data"
        return program.with_name(f"{program.name.removesuffix(self.suffix)}_Data")


MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
KINDS = {
    host.LINUX: Kind(host.LINUX, ".x86_64", (b"\x7fELF",), ".so", "Linux64", "libgrpc_csharp_ext.x64.so"),
    host.WINDOWS: Kind(host.WINDOWS, ".exe", (b"MZ",), ".dll", "Win64", "grpc_csharp_ext.x64.dll"),
    host.MACOS: Kind(host.MACOS, ".app", MACH_O, ".dylib", "OSXUniversal", "libgrpc_csharp_ext*"),
}


def here() -> Kind:
    return KINDS[host.SYSTEM]


def is_bundle(path: Path) -> bool:
    """A macOS program is a folder."""
    return path.suffix == ".app" and (path / "Contents").is_dir()


def first_line(program: Path) -> bytes:
    if program.is_dir():
        return b""
    with program.open("rb") as file:
        return file.readline(256)


def of(program: Path) -> Kind | None:
    """None for a script, and for what is no program."""
    if is_bundle(program):
        return KINDS[host.MACOS]
    start = first_line(program)
    return next((kind for kind in KINDS.values() if start.startswith(kind.magic)), None)
