"""Turns the ways that a trainer fails into reasons that a user can act on."""

import re

from harness.monitor import PLAYER_QUIT
from harness.system.processes import describe_exit


def explain(error: str | None, status: int | None, out_of_memory: bool, timeout_wait: int) -> str:
    """Returns the reason for a failed run.

    `error` is the trainer's exception, if it reported one. `status` is its exit status, if it ended by itself.
    """
    memory_hint = ": the system ran out of memory. Use fewer players or a smaller buffer" if out_of_memory else ""
    if error is None:
        return f"the trainer {describe_exit(status or 0)}{memory_hint}"
    if error == PLAYER_QUIT:
        return error
    if exited := re.search(r"shut down with return code (-?\d+)", error):
        code = int(exited[1])
        return f"the player crashed: it {describe_exit(code)}{memory_hint}" if code else PLAYER_QUIT
    if error.startswith("UnityTimeOutException"):
        return f"the player hung: it did not answer for {timeout_wait} s (timeout_wait)"
    if broken := re.search(r"The (\w+) provided had (NaN|Infinite) values", error):
        return f"the player sent {broken[2]} {broken[1]}"
    return f"the trainer stopped: {error.strip().splitlines()[0]}{memory_hint}"
