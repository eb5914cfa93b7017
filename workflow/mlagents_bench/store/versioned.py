"""Writes a stored JSON file, and checks one before anything relies on it."""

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
        self.path, self.cause, self.fix = path, cause, fix

    def words(self, results: Path) -> str:
        """For the report, which names no folder above the results."""
        return f"{self.path.relative_to(results).as_posix()} {self.cause}"


class Newer(Damaged):
    """Nothing is wrong with the file, so nothing may take its place."""


class Shape(BaseModel):
    """What a stored mapping must hold. Later releases may add keys."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class _Versioned(Shape):
    format: int


@cache
def _checker(kind: Any) -> TypeAdapter[Any]:
    """Of a list, since a dataclass takes no config."""
    return TypeAdapter(list[kind], config=Shape.model_config)


def write(path: Path, content: Spec | Record | Evaluation) -> None:
    files.write_json(path, as_json(content))


def read(path: Path, kind: type[T], fix: str = "restore it.", fault: Callable[[T], str | None] = lambda _: None) -> T:
    """`fault` says what is wrong besides the types."""
    try:
        data = files.read_json(path)
        if (version := _Versioned.model_validate(data).format) > FORMAT:
            cause = f"has format {version}, which is newer than this release reads"
            raise Newer(path, cause, "upgrade mlagents-bench.")
        content: T = _checker(cast(Any, kind)).validate_json(json.dumps([data]))[0]
    except FileNotFoundError as error:
        raise Damaged(path, "is missing", fix) from error
    except OSError as error:
        raise Damaged(path, f"cannot be read ({error.strerror})", fix) from error
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"][first["loc"][:1] == (0,) :]))
        wrong = "is missing" if first["type"] == "missing" else "has a wrong value"
        cause = first["ctx"]["error"] if first["type"] == "value_error" else f"{key or 'it'} {wrong}"
        raise Damaged(path, f"is damaged ({cause})", fix) from error
    except (ValueError, RecursionError) as error:
        raise Damaged(path, "is damaged (it is not whole JSON)", fix) from error
    if found := fault(content):
        raise Damaged(path, f"is damaged ({found})", fix)
    return content
