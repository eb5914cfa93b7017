"""The machine: its cores as far as we may use them, and a description that names no host or user."""

import os
import platform
import struct
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from mlagents_bench.contract import Host
from mlagents_bench.errors import BadInput

LINUX, WINDOWS, MACOS = "Linux", "Windows", "macOS"
SYSTEM = {"linux": LINUX, "win32": WINDOWS, "darwin": MACOS}.get(sys.platform, sys.platform)
PROCESSORS = {LINUX: "x86_64", WINDOWS: "AMD64", MACOS: "arm64"}  # that there are pins for
SYS_CPUS = Path("/sys/devices/system/cpu")
MIXED_CORES = 0.8  # a core whose top speed is below this share of the best one's is of another kind


@dataclass(frozen=True)
class Core:
    number: int  # its first hardware thread, whether or not we may use that one
    threads: tuple[int, ...]
    speed: int = 0  # on the system's own scale; 0 where it does not say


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
    return _fastest_first(found)


def parse_windows_cores(answer: bytes, allowed: Iterable[int]) -> list[Core]:
    """A process has the CPUs of one group of 64. A core's speed is its efficiency class."""
    found, usable = [], set(allowed)
    while answer:
        size, speed, mask, group = struct.unpack_from("<4xIxB22xQH", answer)
        answer, every = answer[size:], [cpu for cpu in range(64) if mask >> cpu & 1]
        if not group and (threads := tuple(cpu for cpu in every if cpu in usable)):
            found.append(Core(every[0], threads, speed))
    return _fastest_first(found)


def _fastest_first(found: list[Core]) -> list[Core]:
    best = max(core.speed for core in found)
    return sorted(found, key=lambda core: (core.speed < MIXED_CORES * best, core.number))


def _first_of(folder: Path, *names: str) -> str | None:
    return next(((folder / name).read_text() for name in names if (folder / name).exists()), None)


@cache
def cores() -> list[Core]:
    if SYSTEM == WINDOWS:
        from mlagents_bench.system import windows

        return parse_windows_cores(windows.processor_cores(), psutil.Process().cpu_affinity())
    if SYSTEM == MACOS:  # Apple's cores have one thread each. Their numbers mean nothing, since nothing is pinned.
        fast = int(_sysctl("hw.perflevel0.physicalcpu") or 0)
        return [Core(number, (number,), int(number < fast)) for number in range(os.cpu_count() or 1)]
    return read_cores(os.sched_getaffinity(0))


def _sysctl(name: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()


def can_pin() -> bool:
    return SYSTEM != MACOS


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
    return round(psutil.virtual_memory().total / 2**30, 1)


def describe(whole: bool = False) -> Host:
    """A Slurm job describes its `whole` node, whatever share it has."""
    found = read_cores(parse_cpu_list((SYS_CPUS / "online").read_text())) if whole else cores()
    cpu, virtual, release = _facts()
    cpu, threads = cpu or platform.machine(), sum(len(core.threads) for core in found)
    return Host(
        label=f"{cpu}, {len(found)} cores, {threads} threads" + f", {SYSTEM}" * (SYSTEM != LINUX),
        cpu=cpu,
        cores=len(found),
        threads=threads,
        mixed_cores=is_mixed(found),
        virtual=virtual,
        memory_gb=memory_gb(),
        kernel=f"{SYSTEM} {release}",
    )


@cache
def _facts() -> tuple[str, bool, str]:
    """The CPU's name, whether the machine is virtual, and the system's release."""
    if SYSTEM == WINDOWS:
        from mlagents_bench.system import windows

        return windows.cpu(), windows.is_virtual(), platform.version()
    if SYSTEM == MACOS:
        return _sysctl("machdep.cpu.brand_string"), _sysctl("kern.hv_vmm_present") == "1", platform.mac_ver()[0]
    info = _fields(Path("/proc/cpuinfo"))
    return info.get("model name", ""), "hypervisor" in info.get("flags", "").split(), platform.release().split("-")[0]


def _fields(path: Path) -> dict[str, str]:
    return {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in path.read_text().splitlines())
    }


def check_can_train() -> None:
    if PROCESSORS.get(SYSTEM) != platform.machine():
        cause = f"Training needs Linux or Windows on x86-64, or macOS on Apple silicon. This is {SYSTEM}"
        fix = "on a Mac, use a Python for arm64. `import`, `report` and `publish` work on any system."
        raise BadInput(f"{cause} on {platform.machine()}.\nFix: {fix}")


def load() -> float:
    """Windows keeps no average, so there it is that of a moment."""
    return psutil.cpu_percent(0.2) / 100 * (os.cpu_count() or 1) if SYSTEM == WINDOWS else os.getloadavg()[0]


def name() -> str:
    return platform.node()


def kernel() -> str:
    return platform.release()


def user() -> str:
    """The ids of the user and the group, as Docker and /etc/passwd write them."""
    return f"{os.getuid()}:{os.getgid()}"
