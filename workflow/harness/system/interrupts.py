"""Signal handling for the trainer's own process. That may be a user's Python, which has no psutil."""

import signal


def die_on_interrupt() -> None:
    """Makes Ctrl-C end the process at once, and not raise KeyboardInterrupt."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
