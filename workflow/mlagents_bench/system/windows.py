"""The Windows API calls that the driver needs, for describing cores and for job objects."""

import ctypes
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import pywintypes
import win32api
import win32con
import win32file
import win32job
import win32pipe
import win32process

NEW_GROUP = win32process.CREATE_NEW_PROCESS_GROUP  # which Ctrl-C does not reach
POLL_SECONDS = 0.05
RELATION_PROCESSOR_CORE = 0
HYPERVISORS = re.compile("virtual|vmware|qemu|kvm|xen|parallels|ec2|google compute", re.IGNORECASE)
_jobs: dict[int, object] = {}


def processor_cores() -> bytes:
    """Returns one raw SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX structure for each physical core."""
    query = ctypes.CDLL("kernel32").GetLogicalProcessorInformationEx
    size = ctypes.c_uint32()
    query(RELATION_PROCESSOR_CORE, None, ctypes.byref(size))  # this call only sets the size
    buffer = ctypes.create_string_buffer(size.value)
    query(RELATION_PROCESSOR_CORE, buffer, ctypes.byref(size))
    return buffer.raw


def _hardware(key: str, name: str) -> str:
    with suppress(pywintypes.error):
        opened = win32api.RegOpenKeyEx(win32con.HKEY_LOCAL_MACHINE, rf"HARDWARE\DESCRIPTION\System\{key}")
        return str(win32api.RegQueryValueEx(opened, name)[0]).strip()
    return ""


def cpu() -> str:
    """Returns the processor's name."""
    return _hardware(r"CentralProcessor\0", "ProcessorNameString")


def is_virtual() -> bool:
    """Whether the BIOS names a hypervisor."""
    return any(HYPERVISORS.search(_hardware("BIOS", name)) for name in ("SystemManufacturer", "SystemProductName"))


def start_tied(command: Sequence[str | Path], creationflags: int = 0, **options: Any) -> "subprocess.Popen[Any]":
    """Starts a process that ends when we do, with all its descendants.

    It is suspended until it is in its job object, since a child that it started before that would stay outside.
    """
    process = subprocess.Popen(command, creationflags=creationflags | win32process.CREATE_SUSPENDED, **options)
    try:
        _tie(process.pid)
        psutil.Process(process.pid).resume()
    except BaseException:
        process.kill()
        raise
    return process


def _tie(pid: int) -> None:
    """Puts a process, and all that it starts, into a job object, which Windows ends when we end."""
    job = win32job.CreateJobObject(None, "")
    kind = win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(job, kind, limits)
    process = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, pid)
    win32job.AssignProcessToJobObject(job, process)
    _jobs[pid] = job


def kill_tied(pid: int) -> None:
    """Kills a process that `start_tied` started, and all of its descendants."""
    win32job.TerminateJobObject(_jobs.pop(pid), 1)


def has_output(pipe: int, within: float) -> bool:
    """Whether a pipe becomes readable, or is closed, within so many seconds."""
    deadline = time.monotonic() + within
    with suppress(pywintypes.error):  # it has been closed, which a read will say at once
        while not win32pipe.PeekNamedPipe(win32file._get_osfhandle(pipe), 0)[1]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(POLL_SECONDS)
    return True
