"""What the trainer's own process needs of the system. It may be a user's Python, which has no psutil."""

import signal


def die_on_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
