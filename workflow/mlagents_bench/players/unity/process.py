"""Runs a Unity Editor until it exits, and logs its output with the licence's secrets hidden.

We cannot simply read to the end of the output, because the Editor's helper processes keep the pipe open.
"""

import math
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from mlagents_bench.runtimes import licence
from mlagents_bench.system import processes

POLL_SECONDS = 0.1
PIPE_BYTES = 1 << 20  # the most that a pipe holds


def run(command: list[str], log: Path) -> int:
    """Runs an Editor's command, and returns its exit status. If we are interrupted, it gets time to return its seat."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        log.open("w", buffering=1, encoding="utf-8") as file,
        processes.start(command, tied=True, env=licence.environment(), **pipes) as editor,
    ):
        partial_line = bytearray()
        try:
            _copy_output(editor, file, partial_line, deadline=math.inf)
        except BaseException:
            editor.terminate()
            deadline = time.monotonic() + licence.RETURN_SECONDS
            with suppress(OSError):  # the log's disk may be what failed, and the seat must still be returned
                _copy_output(editor, file, partial_line, deadline)
            with suppress(subprocess.TimeoutExpired):
                editor.wait(max(0.0, deadline - time.monotonic()))
            raise
        finally:
            processes.kill_group(editor.pid)  # its helpers would otherwise keep running beside the timed runs
    return editor.returncode


def _copy_output(editor: "subprocess.Popen[bytes]", log: TextIO, partial_line: bytearray, deadline: float) -> None:
    """Copies output to the log in whole lines, so that a secret is never split before it can be hidden."""
    assert editor.stdout
    pipe = editor.stdout.fileno()
    exited = False
    while not exited and time.monotonic() < deadline:
        exited = editor.poll() is not None  # checked before reading, so that its last lines are not missed
        if processes.has_output(pipe, 0 if exited else POLL_SECONDS):
            received = os.read(pipe, PIPE_BYTES)
            lines, newline, partial_line[:] = (partial_line + received).rpartition(b"\n")
            _write(lines + newline, log)
            if not received and not exited:
                time.sleep(POLL_SECONDS / 10)
    if partial_line:
        _write(partial_line + b"\n", log)


def _write(lines: bytearray, log: TextIO) -> None:
    text = lines.decode(errors="replace")
    licence.pass_on_notices(text)
    log.write(licence.redact(text))
