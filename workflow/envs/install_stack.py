"""Usage: install_stack.py STACK PREFIX

Installs the pins STACK.conda.txt and STACK.pip.txt, which lie beside this file, into PREFIX.
The image and the local runtime both run it, so they hold the same software. It needs py-rattler and nothing else.
MLAGENTS_BENCH_CONDA_CHANNEL names a mirror of conda-forge; pip reads its own settings.
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler

PINS = Path(__file__).parent
TESTS = r"[/\\]tests?[/\\]"


def conda_record(line: str, channel: str) -> rattler.RepoDataRecord:
    path, sha256 = line.split()
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256))
    return rattler.RepoDataRecord(package, file_name, f"{channel}/{path}", channel)


def install(stack: str, prefix: Path) -> None:
    channel = rattler.Channel(os.environ.get("MLAGENTS_BENCH_CONDA_CHANNEL") or "conda-forge").base_url.rstrip("/")
    records = [conda_record(line, channel) for line in (PINS / f"{stack}.conda.txt").read_text().splitlines()]
    asyncio.run(rattler.install(records, prefix, show_progress=False))
    program, modules = ("python.exe", "Lib") if os.name == "nt" else ("bin/python3", "lib/python3.10")
    python = [str(prefix / program), "-I"]
    pip = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--require-hashes", "--no-compile"]
    subprocess.run([*python, *pip, "--requirement", str(PINS / f"{stack}.pip.txt")], check=True)
    # A job cannot write bytecode, and would compile torch anew each time. Hash-based bytecode survives the change of
    # file times in an image layer. The exit status is not checked: a few packages ship files that do not compile.
    compile_all = ["-m", "compileall", "-qq", "-f", "-j0", "--invalidation-mode=unchecked-hash", "-x", TESTS]
    subprocess.run([*python, *compile_all, str(prefix / modules)], check=False)


if __name__ == "__main__":
    install(sys.argv[1], Path(sys.argv[2]))
