"""Windows' job objects and pipes, through pywin32. ML-Agents itself needs that package, so every stack has it."""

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
ApiError = pywintypes.error


class JobObject:
    """A job object, which holds a process and all that it starts. Windows kills them all when our process ends."""

    def __init__(self, pid: int) -> None:
        self._job = win32job.CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._job, kind, limits)
        process = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, pid)
        win32job.AssignProcessToJobObject(self._job, process)

    def pids(self) -> list[int]:
        """Returns the ids of all processes in the job object, orphans included."""
        return list(win32job.QueryInformationJobObject(self._job, win32job.JobObjectBasicProcessIdList))


def read(pipe: int) -> bytes:
    """Waits for data on a pipe, and returns it. Returns no bytes once the pipe is closed.

    It polls, because a blocking read would hold up every other use of the pipe. Loading a DLL is such a use.
    """
    with suppress(ApiError):  # it has been closed
        while not win32pipe.PeekNamedPipe(win32file._get_osfhandle(pipe), 0)[1]:
            time.sleep(POLL_SECONDS)
        return os.read(pipe, 1024)
    return b""
