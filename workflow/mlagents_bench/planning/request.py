"""The arguments of one command. The Snakemake workflow receives the same values as its config."""

import difflib
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from mlagents_bench import runtimes
from mlagents_bench.store.location import results_folder
from mlagents_bench.study import checks
from mlagents_bench.study.model import Name
from mlagents_bench.study.yamlfile import Document

CONFIG = Path("config", "config.yaml")


def new_batch() -> str:
    """Makes the id of one command's batch of runs. Ids sort by time."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}-{secrets.token_hex(2)}"


class Request(checks.InputModel):
    """Which studies to run, where to store their results, and how to run them."""

    studies: list[Path] = Field(min_length=1)
    results: Path = Path("results")
    runtime: Literal["auto", *runtimes.NAMES] = "auto"  # type: ignore[valid-type]
    engine: Literal["builtin", "unity"] = "builtin"
    again: bool = False
    slurm: bool = False
    label: Name | None = None  # recorded with each run that the command trains
    batch: str = Field(default_factory=new_batch, pattern=r"^[\w.-]+$")
    folder: Path = Field(default_factory=Path.cwd)  # the folder that the command was started in

    @classmethod
    def read(cls, config: dict[str, Any], document: Document) -> tuple[Self, list[str]]:
        """Builds a request from config.yaml's values. Returns it with any notices.

        Unknown keys are allowed, since another workflow may share the file. One that looks misspelt gets a notice.
        """
        request = checks.check(cls, {key: config[key] for key in config if key in cls.model_fields}, document)
        request.results, notice = results_folder(request.results if "results" in config else None)
        notices = [notice] if notice else []
        for key in config.keys() - cls.model_fields.keys():
            if near := difflib.get_close_matches(str(key), cls.model_fields.keys() - config.keys(), n=1, cutoff=0.8):
                place = document.place([key])
                notices.append(f"Note: {place}: mlagents-bench does not read the key {key}; did you mean {near[0]!r}?")
        return request, notices
