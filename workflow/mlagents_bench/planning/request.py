"""One command's arguments. They are also the workflow's config."""

import difflib
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from mlagents_bench import runtimes
from mlagents_bench.store.location import results_folder
from mlagents_bench.study import checks
from mlagents_bench.study.yamlfile import Document

CONFIG = Path("config", "config.yaml")
if TYPE_CHECKING:
    RuntimeName = str
else:
    RuntimeName = Literal["auto", *runtimes.NAMES]


def new_batch() -> str:
    now = datetime.now(UTC)
    return f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}-{secrets.token_hex(2)}"


class Request(checks.Model):
    studies: list[Path] = Field(min_length=1)
    results: Path = Path("results")
    runtime: RuntimeName = "auto"
    engine: Literal["builtin", "unity"] = "builtin"
    again: bool = False
    slurm: bool = False
    batch: str = Field(default_factory=new_batch, pattern=r"^[\w.-]+$")
    folder: Path = Field(default_factory=Path.cwd)  # where the command was given

    @classmethod
    def read(cls, config: dict[str, Any], document: Document) -> tuple[Self, list[str]]:
        """With its notices. Other keys are another workflow's."""
        request = checks.check(cls, {key: config[key] for key in config if key in cls.model_fields}, document)
        request.results, notice = results_folder(request.results if "results" in config else None)
        return request, list(filter(None, [notice])) + [
            f"Note: {document.place([key])}: mlagents-bench does not read the key {key}; did you mean {near!r}?"
            for key in config.keys() - cls.model_fields.keys()
            for near in difflib.get_close_matches(str(key), cls.model_fields.keys() - config.keys(), 1, 0.8)
        ]
