"""Describes this machine: its operating system, the cores that we may use, and its GPU."""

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
PROCESSORS = {LINUX: "x86_64", WINDOWS: "AMD64", MACOS: "arm64"}  # those that the stacks have pins for
SYS_CPUS = Path("/sys/devices/system/cpu")
MIXED_CORES = 0.8  # a core whose top speed is below this share of the best one's is of another kind


@dataclass(frozen=True)
class Core:
    """A physical core, with those of its hardware threads that this process may use."""

    number: int  # its first hardware thread, whether or not we may use that one
    threads: tuple[int, ...]
    speed: int = 0  # on the system's own scale; 0 where it does not say


def parse_cpu_list(text: str) -> list[int]:
    """Parses a CPU list as Linux writes it, such as `0-3,8`."""
    spans = [[int(end) for end in span.split("-")] for span in text.strip().split(",")]
    return [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]


def read_cores(allowed: Iterable[int], root: Path = SYS_CPUS) -> list[Core]:
    """Reads from Linux's sysfs the physical cores of the `allowed` CPUs, fast cores first."""
    threads: dict[int, list[int]] = {}
    for cpu in sorted(allowed):
        siblings = _first_of(root / f"cpu{cpu}", "topology/thread_siblings_list") or str(cpu)
        threads.setdefault(min(parse_cpu_list(siblings)), []).append(cpu)
    found = []
    for number, cpus in threads.items():
        speed = _first_of(root / f"cpu{cpus[0]}", "cpufreq/cpuinfo_max_freq", "cpu_capacity")
        found.append(Core(number, tuple(cpus), int(speed or 0)))
    return _fastest_first(found)


def parse_windows_cores(answer: bytes, allowed: Iterable[int]) -> list[Core]:
    """Parses the result of GetLogicalProcessorInformationEx into cores, fast cores first.

    A process only has the CPUs of one group of 64. A core's speed is its efficiency class.
    """
    found = []
    usable = set(allowed)
    while answer:
        size, speed, mask, group = struct.unpack_from("<4xIxB22xQH", answer)
        answer = answer[size:]
        cpus = [cpu for cpu in range(64) if mask >> cpu & 1]
        threads = tuple(cpu for cpu in cpus if cpu in usable)
        if group == 0 and threads:
            found.append(Core(cpus[0], threads, speed))
    return _fastest_first(found)


def _fastest_first(found: list[Core]) -> list[Core]:
    best = max(core.speed for core in found)
    return sorted(found, key=lambda core: (core.speed < MIXED_CORES * best, core.number))


def _first_of(folder: Path, *names: str) -> str | None:
    return next(((folder / name).read_text() for name in names if (folder / name).exists()), None)


@cache
def cores() -> list[Core]:
    """Lists the physical cores that this process may use, fast cores first."""
    if SYSTEM == WINDOWS:
        from mlagents_bench.system import windows

        return parse_windows_cores(windows.processor_cores(), psutil.Process().cpu_affinity())
    if SYSTEM == MACOS:  # Apple's cores have one thread each. Their numbers mean nothing, since nothing is pinned.
        fast = int(_sysctl("hw.perflevel0.physicalcpu") or 0)
        return [Core(number, (number,), int(number < fast)) for number in range(os.cpu_count() or 1)]
    return read_cores(os.sched_getaffinity(0))


def _sysctl(name: str) -> str:
    return subprocess.run(["/usr/sbin/sysctl", "-n", name], capture_output=True, text=True).stdout.strip()


def hardware_threads(found: list[Core], smt: bool | None) -> list[int]:
    """Lists the hardware threads that a run gets of those cores. With `smt` off, that is the first of each."""
    return [cpu for core in found for cpu in (core.threads[:1] if smt is False else core.threads)]


def can_pin() -> bool:
    """Whether this system can pin a process to cores."""
    return SYSTEM != MACOS


def is_mixed(found: list[Core]) -> bool:
    """Whether the cores are of different kinds, such as performance and efficiency cores."""
    speeds = [core.speed for core in found]
    return len({len(core.threads) for core in found}) > 1 or min(speeds) < MIXED_CORES * max(speeds)


@cache
def has_gpu() -> bool:
    """Whether nvidia-smi lists a GPU that CUDA_VISIBLE_DEVICES does not hide."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listed.stdout.startswith(b"GPU ")


def describe(whole: bool = False) -> Host:
    """Describes the machine without naming it or its user. With `whole`, it counts all cores, as a Slurm job does."""
    found = read_cores(parse_cpu_list((SYS_CPUS / "online").read_text())) if whole else cores()
    cpu, virtual, release = _facts()
    cpu = cpu or platform.machine()
    threads = sum(len(core.threads) for core in found)
    label = f"{cpu}, {len(found)} cores, {threads} threads"
    return Host(
        label=label if SYSTEM == LINUX else f"{label}, {SYSTEM}",
        cpu=cpu,
        cores=len(found),
        threads=threads,
        mixed_cores=is_mixed(found),
        virtual=virtual,
        memory_gb=round(psutil.virtual_memory().total / 2**30, 1),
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
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    info = {key.strip(): value.strip() for key, _, value in lines}
    return info.get("model name", ""), "hypervisor" in info.get("flags", "").split(), platform.release().split("-")[0]


def check_can_train() -> None:
    """Raises BadInput if there is no stack for this operating system and processor."""
    if PROCESSORS.get(SYSTEM) != platform.machine():
        cause = f"Training needs Linux or Windows on x86-64, or macOS on Apple silicon. This is {SYSTEM}"
        fix = "on a Mac, use a Python for arm64. `import`, `report` and `publish` work on any system."
        raise BadInput(f"{cause} on {platform.machine()}.\nFix: {fix}")


def load() -> float:
    """Returns the load average. Windows keeps none, so there it measures the current CPU use."""
    return psutil.cpu_percent(0.2) / 100 * (os.cpu_count() or 1) if SYSTEM == WINDOWS else os.getloadavg()[0]


def name() -> str:
    """Returns the host's name."""
    return platform.node()


def kernel() -> str:
    """Returns the kernel's release."""
    return platform.release()


def user() -> str:
    """Returns this process's ids as UID:GID."""
    return f"{os.getuid()}:{os.getgid()}"
