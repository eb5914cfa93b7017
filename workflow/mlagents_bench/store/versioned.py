"""Writes the JSON files that carry a format version, and validates them when they are read."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from mlagents_bench import files
from mlagents_bench.contract import FORMAT, Evaluation, Record, Spec, T, as_json
from mlagents_bench.errors import BadInput


class Damaged(BadInput):
    """A stored file is missing, or is not as it was written."""

    def __init__(self, path: Path, cause: str, fix: str = "restore it.") -> None:
        super().__init__(f"{path}: {cause}.\nFix: {fix}")
        self.place = str(path)
        self.path = path
        self.cause = cause

    def words(self, results: Path) -> str:
        """Describes the damage with a path relative to the results folder, so a report shows no private path."""
        return f"{self.path.relative_to(results).as_posix()} {self.cause}"


class Newer(Damaged):
    """A stored file is from a newer release. It is not damaged, so it must not be replaced."""


class Shape(BaseModel):
    """The base of strict models of stored JSON. Unknown keys are allowed, since later releases may add some."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _Versioned(Shape):
    format: int


@cache
def _checker(kind: Any) -> TypeAdapter[Any]:
    """Builds a strict validator for a list of `kind`. TypeAdapter takes no config for a bare dataclass."""
    return TypeAdapter(list[kind], config=Shape.model_config)


def _first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    keys = first["loc"][1:] if first["loc"][:1] == (0,) else first["loc"]  # without the index in _checker's list
    key = ".".join(map(str, keys)) or "it"
    return f"{key} is missing" if first["type"] == "missing" else f"{key} has a wrong value"


def write(path: Path, content: Spec | Record | Evaluation) -> None:
    """Writes a spec, a record or an evaluation as JSON, atomically."""
    files.write_json(path, as_json(content))


def read(path: Path, kind: type[T], fix: str = "restore it.", fault: Callable[[T], str | None] = lambda _: None) -> T:
    """Reads a stored file as `kind`. Raises Damaged, with `fix` as its advice, if the file is missing or invalid.

    `fault` makes any checks beyond the types. It returns what is wrong, or None.
    """
    try:
        data = files.read_json(path)
        version = _Versioned.model_validate(data).format
        if version > FORMAT:
            cause = f"has format {version}, which is newer than this release reads"
            raise Newer(path, cause, "upgrade mlagents-bench.")
        content: T = _checker(cast(Any, kind)).validate_json(json.dumps([data]))[0]
    except FileNotFoundError as error:
        raise Damaged(path, "is missing", fix) from error
    except OSError as error:
        raise Damaged(path, f"cannot be read ({error.strerror})", fix) from error
    except ValidationError as error:
        raise Damaged(path, f"is damaged ({_first_problem(error)})", fix) from error
    except (ValueError, RecursionError) as error:
        raise Damaged(path, "is damaged (it is not whole JSON)", fix) from error
    if found := fault(content):
        raise Damaged(path, f"is damaged ({found})", fix)
    return content
