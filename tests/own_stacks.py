"""Environments as users have them, with real releases of ML-Agents. They are kept in the cache."""

import asyncio
import shutil
import subprocess

import rattler

from mlagents_bench.runtimes import local
from support import write


def pip(prefix, *arguments):
    subprocess.run([prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *arguments], check=True)


def release_20(cache):
    """0.30.0, on the oldest Python and the PyTorch that its instructions name."""
    if not ((prefix := cache / "test-stacks" / "0.30.0") / ".complete").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        wanted = ["python 3.8.*", "pytorch 1.11.* cpu*", "numpy 1.21.*", "protobuf 3.20.*", "six", "pip"]
        solved = rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
        asyncio.run(rattler.install(asyncio.run(solved), prefix, show_progress=False))
        pip(prefix, "mlagents==0.30.0", "protobuf<3.21")
        (prefix / ".complete").touch()
    return prefix


def over_ours(prefix, *packages):
    """A virtual environment that has those in place of the shipped stack's."""
    command = [local.prefix() / "bin" / "python3", "-m", "venv", "--system-site-packages", "--without-pip", prefix]
    subprocess.run(command, check=True)
    if packages:
        pip(prefix, "--no-deps", "--ignore-installed", *packages)
    return prefix


def add_module(prefix, name, source, entry_points=""):
    (site,) = prefix.glob("lib/python*/site-packages")
    write(site / f"{name}.py", source)
    write(site / f"{name}-1.dist-info" / "METADATA", f"Name: {name}\nVersion: 1\n")
    write(site / f"{name}-1.dist-info" / "entry_points.txt", entry_points)
