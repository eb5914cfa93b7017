"""Runs the command line as on a system with no POSIX modules, no Snakemake and no Docker."""

import os
import subprocess  # noqa: F401  (on Windows the standard library itself does without the modules below)
import sys

import psutil  # noqa: F401  (and so does this)

for name in ("fcntl", "pwd", "grp", "resource", "termios", "tty", "pty", "snakemake", "rattler"):
    sys.modules[name] = None
for name in ("sched_getaffinity", "getuid", "getloadavg", "killpg"):
    if hasattr(os, name):
        delattr(os, name)
os.environ["DOCKER_HOST"] = "unix:///nonexistent"

from mlagents_bench.cli import main  # noqa: E402

main()
