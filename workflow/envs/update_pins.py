"""Writes the *.txt pins beside this file from the *.in files and pyproject.toml (`make pins`).

With stacks as its arguments, it writes only theirs. STACK.win-64 and STACK.osx-arm64 are those for other systems.

Pins hold names, versions, builds and hashes, and no address, so they work behind any mirror.
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

PINS = Path(__file__).parent
PYPROJECT = PINS.parents[1] / "pyproject.toml"
# For each of conda's names for a system: uv's name for it, and its oldest release that the pins allow.
SYSTEMS = {
    "linux-64": ("x86_64-manylinux_2_28", {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}),
    "win-64": ("x86_64-pc-windows-msvc", {"__win": "10"}),
    "osx-arm64": ("aarch64-apple-darwin", {"__osx": "13", "__unix": "0"}),
}
LEFT_TO_CONDA = ("torch", "sympy")  # with all that they depend on
NO_COMPILER = ("--only-binary=:all:", "--no-binary=gym", "--no-binary=pettingzoo")  # those two are plain Python
SHARED = {"filelock", "fsspec", "markupsafe", "numpy", "packaging", "setuptools", "typing-extensions"}


def compile_pins(output: str, *arguments: str | Path) -> None:
    uv = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--generate-hashes", "--no-header", "--no-annotate"]
    subprocess.run([*uv, "--output-file", PINS / output, *arguments], check=True)


def conda_pins(stack: str, system: str) -> str:
    """Solves STACK.conda.in. If that is only `-r OTHER.conda.txt`, it takes the other stack's pins as they are."""
    specs = [line for line in (PINS / f"{stack}.conda.in").read_text().splitlines() if not line.startswith("#")]
    if specs[0].startswith("-r "):
        return (PINS / specs[0].removeprefix("-r ")).read_text()
    host = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in SYSTEMS[system][1].items()
    ]
    folders = [rattler.Subdir(system), rattler.Subdir("noarch")]
    solved = asyncio.run(rattler.solve(["conda-forge"], specs, platforms=folders, virtual_packages=host))
    return "".join(sorted(f"{r.subdir}/{r.file_name} {bytes(r.sha256 or b'').hex()}\n" for r in solved))


def pin_stack(stack: str) -> None:
    system = stack.partition(".")[2] or "linux-64"
    wheels = SYSTEMS[system][0]
    pins = conda_pins(stack, system)
    (PINS / f"{stack}.conda.txt").write_text(pins)

    # pip resolves around what conda installs, and installs none of it again.
    file_names = (line.split()[0].partition("/")[2] for line in pins.splitlines())
    from_conda = dict(name.rsplit("-", 2)[:2] for name in file_names)
    with tempfile.TemporaryDirectory() as scratch:
        constraints, excluded = Path(scratch, "constraints"), Path(scratch, "excluded")
        constraints.write_text("".join(f"{name}=={from_conda[name]}\n" for name in SHARED & from_conda.keys()))
        excluded.write_text("\n".join(LEFT_TO_CONDA if "pytorch" in from_conda else ()))
        compile_pins(
            f"{stack}.pip.txt",
            PINS / f"{stack}.pip.in",
            *("--python-version", from_conda["python"], "--python-platform", wheels),
            *(() if system == "linux-64" else NO_COMPILER),
            *(f"--overrides={path}" for path in PINS.glob(f"{stack}.overrides.in")),
            *("--constraints", constraints, "--excludes", excluded),
            *(f"--no-emit-package={name}" for name in SHARED & from_conda.keys()),
        )


def pin_driver() -> None:
    any_host = ("--universal", "--python-version", "3.11")
    compile_pins("driver.txt", PYPROJECT, *any_host)
    compile_pins("dev.txt", PYPROJECT, "--extra", "dev", "--constraints", PINS / "driver.txt", *any_host)
    compile_pins("installer.txt", PINS / "installer.in", "--constraints", PINS / "driver.txt", *any_host)
    compile_pins("drawing.txt", PINS / "drawing.in", "--python-version", "3.10")
    compile_pins("pettingzoo.txt", PINS / "pettingzoo.in", "--python-version", "3.10", "--no-deps")


if __name__ == "__main__":
    if not sys.argv[1:]:
        pin_driver()
    # In the alphabet's order, so that sb3 comes after mlagents, whose pins it takes.
    for name in sys.argv[1:] or sorted(source.name.removesuffix(".conda.in") for source in PINS.glob("*.conda.in")):
        pin_stack(name)
