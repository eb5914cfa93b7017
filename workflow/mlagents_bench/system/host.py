"""The machine: its cores as far as we may use them, and a description that names no host or user."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mlagents_bench.contract import Host
from mlagents_bench.errors import BadInput

SYS_CPUS = Path("/sys/devices/system/cpu")
MIXED_CORES = 0.8  # a core whose top speed is below this share of the best one's is of another kind


@dataclass(frozen=True)
class Core:
    number: int  # its first hardware thread, whether or not we may use that one
    threads: tuple[int, ...]
    speed: int = 0  # on the kernel's own scale; 0 where it does not say


def parse_cpu_list(text: str) -> list[int]:
    spans = [[int(end) for end in span.split("-")] for span in text.strip().split(",")]
    return [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]


def read_cores(allowed: Iterable[int], root: Path = SYS_CPUS) -> list[Core]:
    """The physical cores that hold an allowed CPU, the fastest first."""
    threads: dict[int, list[int]] = {}
    for cpu in sorted(allowed):
        siblings = _first_of(root / f"cpu{cpu}", "topology/thread_siblings_list") or str(cpu)
        threads.setdefault(min(parse_cpu_list(siblings)), []).append(cpu)
    found = [
        Core(
            number, tuple(cpus), int(_first_of(root / f"cpu{cpus[0]}", "cpufreq/cpuinfo_max_freq", "cpu_capacity") or 0)
        )
        for number, cpus in threads.items()
    ]
    best = max(core.speed for core in found)
    return sorted(found, key=lambda core: (core.speed < MIXED_CORES * best, core.number))


def _first_of(folder: Path, *names: str) -> str | None:
    return next(((folder / name).read_text() for name in names if (folder / name).exists()), None)


@cache
def cores() -> list[Core]:
    return read_cores(os.sched_getaffinity(0))


def is_mixed(found: list[Core]) -> bool:
    speeds = [core.speed for core in found]
    return len({len(core.threads) for core in found}) > 1 or min(speeds) < MIXED_CORES * max(speeds)


@cache
def has_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.stdout.startswith(b"GPU ")


def memory_gb() -> float:
    return round(int(_fields(Path("/proc/meminfo"))["MemTotal"].split()[0]) / 2**20, 1)


def describe(whole: bool = False) -> Host:
    """A Slurm job describes its `whole` node, whatever share it has."""
    found = read_cores(parse_cpu_list((SYS_CPUS / "online").read_text())) if whole else cores()
    info = _fields(Path("/proc/cpuinfo"))
    cpu, threads = info.get("model name", platform.machine()), sum(len(core.threads) for core in found)
    return Host(
        label=f"{cpu}, {len(found)} cores, {threads} threads",
        cpu=cpu,
        cores=len(found),
        threads=threads,
        mixed_cores=is_mixed(found),
        virtual="hypervisor" in info.get("flags", "").split(),
        memory_gb=memory_gb(),
        kernel=f"Linux {platform.release().split('-')[0]}",
    )


def _fields(path: Path) -> dict[str, str]:
    return {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in path.read_text().splitlines())
    }


def check_can_train() -> None:
    if sys.platform != "linux" or platform.machine() != "x86_64":
        fix = "on Windows, use WSL 2. `import`, `report` and `publish` work on any system."
        raise BadInput(f"Training needs Linux on x86-64.\nFix: {fix}")


def load() -> float:
    return os.getloadavg()[0]


def name() -> str:
    return platform.node()


def kernel() -> str:
    return platform.release()


def user() -> str:
    """The ids of the user and the group, as Docker and /etc/passwd write them."""
    return f"{os.getuid()}:{os.getgid()}"
