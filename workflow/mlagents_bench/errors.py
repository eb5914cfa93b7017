"""The errors that users read. They are printed without a traceback."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class Stop(Exception):
    """The command cannot go on, through no fault of its input."""

    status = 1


class BadInput(Stop):
    status = 2


def bad_input(where: Path | str, key: str, cause: str, fix: str, log_end: str = "") -> BadInput:
    place = ": ".join(part for part in (str(where), key) if part)
    return BadInput(f"{place}: {cause.rstrip('.')}.\nFix: {fix}{quoted_log(log_end)}")


def quoted_log(log_end: str) -> str:
    return "\nThe log ends:" + "".join(f"\n  | {line}" for line in log_end.splitlines()) if log_end else ""


def choose_from(given: str, known: Iterable[str]) -> str:
    """The fix for a name that is not among the known ones."""
    names = list(known)
    if near := difflib.get_close_matches(given, names, n=1):
        return f"did you mean {near[0]!r}?"
    return f"use one of {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
