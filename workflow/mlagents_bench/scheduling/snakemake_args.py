"""Prepares the user's arguments after `--` for Snakemake, and shortens its complaints about them."""

import builtins
import re
from collections.abc import Iterable, Iterator

# The resources of Snakemake's Slurm executor whose value is a name.
NAMED = "slurm_partition|slurm_account|slurm_clusters?|clusters?|constraint|qos|reservation|gpu_model|gres|slurm_extra"
OPTIONS = ("--default-res", "--set-res")  # Snakemake takes any unambiguous start of an option
ASSIGNMENT = r"(?:--[\w-]+=)?(?:\w+:)?(?P<resource>\w+)=(?P<value>(?!(?:wildcards|input)\.|[1-9]\d*$)[\w.,:&|@+=-]+)"
TRACEBACK = "Traceback (most recent call last):"
CHAINED = ("During handling of the above exception", "The above exception was the direct cause")


def quoted(arguments: list[str]) -> list[str]:
    """Quotes the values of resources that are names.

    Snakemake evaluates a resource as Python, in which the partition `all` is a function and `007` is 7.
    """
    passed, option = [], ""
    for argument in arguments:
        option = argument if argument.startswith("-") else option
        found = option.startswith(OPTIONS) and re.fullmatch(ASSIGNMENT, argument)
        if found and (re.fullmatch(NAMED, found["resource"]) or callable(getattr(builtins, found["value"], None))):
            argument = f"{argument[: found.start('value')]}'{found['value']}'"
        passed.append(argument)
    return passed


def without_frames(lines: Iterable[str]) -> Iterator[str]:
    """Yields Snakemake's output with each traceback cut down to its last line, which is the error."""
    inside = False
    for line in lines:
        inside = line.startswith((TRACEBACK, *CHAINED)) or (inside and line[:1].isspace())
        if not inside:
            yield line
