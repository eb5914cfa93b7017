"""The errors that users read. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable
from pathlib import Path

MOST_CHOICES = 30  # that a message lists


class Stop(Exception):
    """The command cannot continue. `status` is its exit status."""

    status = 1


class BadInput(Stop):
    """The command cannot continue because of a file or an option that the user gave."""

    status = 2
    place = ""  # the file (with its line, if known) or the option
    key = ""  # the dotted key in that file


class Unusable(Exception):
    """A player, project or stack cannot be used. The caller knows which key named it, and makes this a BadInput."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix


def bad_input(where: Path | str, key: str, cause: str, fix: str, log_end: str = "") -> BadInput:
    """Builds an error that reads "WHERE: KEY: CAUSE. Fix: FIX", followed by the last lines of a log if given."""
    heading = ": ".join(part for part in (str(where), key) if part)
    error = BadInput(f"{heading}: {cause.rstrip('.')}.\nFix: {fix}{quoted_log(log_end)}")
    error.place = str(where)
    error.key = key
    return error


def changed_during_study(what: str) -> Stop:
    """Builds the error for an input that no longer has the hash under which its runs would be stored."""
    return Stop(f"{what} changed during the study.\nFix: run the command again.")


def quoted_log(log_end: str) -> str:
    """Formats the last lines of a log for the end of an error message."""
    if not log_end:
        return ""
    return "\nThe log ends:" + "".join(f"\n  | {line}" for line in log_end.splitlines())


def choose_from(given: str, known: Iterable[str]) -> str:
    """Words the fix for an unknown name: the closest known name, or else a list of them."""
    names = list(known)
    if near := difflib.get_close_matches(given, names, n=1):
        return f"did you mean {near[0]!r}?"
    if len(names) > MOST_CHOICES:
        names = [*names[:MOST_CHOICES], "..."]
    return f"use one of {', '.join(names)}."
