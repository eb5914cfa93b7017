"""Runs an Editor to its end. That is not the end of its output, which its helper processes keep open."""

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
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with (
        log.open("w", buffering=1, encoding="utf-8") as file,
        processes.start(command, tied=True, env=licence.environment(), **pipes) as editor,
    ):
        output = _Output(editor, file)
        try:
            output.follow()
        except BaseException:
            editor.terminate()
            with suppress(OSError):  # the log's disk may be what failed, and the seat must go back all the same
                output.follow(licence.RETURN_SECONDS)
            with suppress(subprocess.TimeoutExpired):
                editor.wait(output.time_left)
            raise
        finally:
            processes.kill_group(editor.pid)  # its helpers would go on beside the timed runs
    return editor.returncode


class _Output:
    """Copies whole lines to the log, so that no secret is cut in two before it is hidden."""

    def __init__(self, editor: "subprocess.Popen[bytes]", log: TextIO) -> None:
        assert editor.stdout
        self._editor, self._pipe, self._log = editor, editor.stdout.fileno(), log
        self._unread, self._deadline = b"", float("inf")

    @property
    def time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def follow(self, seconds: float = float("inf")) -> None:
        self._deadline, ended = time.monotonic() + seconds, False
        while not ended and self.time_left:
            ended = self._editor.poll() is not None  # before reading, so that its last lines are not missed
            if processes.has_output(self._pipe, 0 if ended else POLL_SECONDS):
                received = os.read(self._pipe, PIPE_BYTES)
                *lines, self._unread = (self._unread + received).split(b"\n")
                self._write(lines)
                if not received and not ended:
                    time.sleep(POLL_SECONDS / 10)
        self._write([self._unread] if self._unread else [])

    def _write(self, lines: list[bytes]) -> None:
        text = "".join(f"{line.decode(errors='replace')}\n" for line in lines)
        licence.pass_on_notices(text)
        self._log.write(licence.redact(text))
