"""Reads a stored JSON file, and checks it before anything relies on it."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from mlagents_bench import files
from mlagents_bench.errors import BadInput
from mlagents_bench.store.layout import FORMAT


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


def read_versioned(path: Path, shape: type[BaseModel] = _Versioned, fix: str = "restore it.") -> dict[str, Any]:
    try:
        data: dict[str, Any] = files.read_json(path)
        if (version := _Versioned.model_validate(data).format) > FORMAT:
            raise Newer(
                path, f"has format {version}, which is newer than this release reads", "upgrade mlagents-bench."
            )
        shape.model_validate(data)
    except FileNotFoundError as error:
        raise Damaged(path, "is missing", fix) from error
    except OSError as error:
        raise Damaged(path, f"cannot be read ({error.strerror})", fix) from error
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        wrong = "is missing" if first["type"] == "missing" else "has a wrong value"
        cause = first["ctx"]["error"] if first["type"] == "value_error" else f"{key or 'it'} {wrong}"
        raise Damaged(path, f"is damaged ({cause})", fix) from error
    except (ValueError, RecursionError) as error:
        raise Damaged(path, "is damaged (it is not whole JSON)", fix) from error
    return data
