"""Job objects and pipes. ML-Agents itself needs pywin32, so every stack on Windows has it."""

import os
import time
from contextlib import suppress

import pywintypes
import win32api
import win32con
import win32file
import win32job
import win32pipe

POLL_SECONDS = 0.05
Refused = pywintypes.error


class Tree:
    """A process and all that it starts from now on. Windows ends them when we end, however we do."""

    def __init__(self, pid: int) -> None:
        self._job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._job, kind, limits)
        process = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, pid)
        win32job.AssignProcessToJobObject(self._job, process)

    def pids(self) -> list[int]:
        """Orphans too."""
        return list(win32job.QueryInformationJobObject(self._job, win32job.JobObjectBasicProcessIdList))


def read(pipe: int) -> bytes:
    """While a thread waits in a read, every other use of that pipe waits too, and loading a DLL is one."""
    with suppress(Refused):  # it has been closed
        while not win32pipe.PeekNamedPipe(win32file._get_osfhandle(pipe), 0)[1]:
            time.sleep(POLL_SECONDS)
        return os.read(pipe, 1024)
    return b""
