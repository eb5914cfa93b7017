"""Checks a YAML document against a pydantic model, and words what is wrong."""

import sys
import typing
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from mlagents_bench.errors import BadInput, choose_from
from mlagents_bench.study.yamlfile import Document

MOST_ERRORS = 10
Keys = tuple[str | int, ...]


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _within(most: float) -> AfterValidator:
    def checked(number: int) -> int:
        if abs(number) > most:
            raise ValueError(f"should be a number of at most {len(str(int(most))) - 1} digits")
        return number

    return AfterValidator(checked)


NOT_BOOLEAN = BeforeValidator(_no_boolean)
FITS_FLOAT = _within(sys.float_info.max)  # Python's whole numbers have no limit, and arithmetic on them has
FITS_COLUMN = _within(2**63 - 1)  # of the tables
Integer = Annotated[int, NOT_BOOLEAN]
Number = Annotated[float, NOT_BOOLEAN]
MOST_PLAYERS = 256
Count = Annotated[int, Field(ge=1), NOT_BOOLEAN]
Limit = Annotated[Count, FITS_FLOAT]
Amount = Annotated[int, Field(ge=1), NOT_BOOLEAN, FITS_COLUMN]
Steps = Annotated[int, Field(ge=0), NOT_BOOLEAN, FITS_COLUMN]
CountOrZero = Annotated[int, Field(ge=0), NOT_BOOLEAN]
Players = Annotated[int, Field(ge=1, le=MOST_PLAYERS), NOT_BOOLEAN]
Areas = Annotated[int, Field(ge=1, le=10_000), NOT_BOOLEAN]
Pixels = Annotated[int, Field(ge=1, le=8192), NOT_BOOLEAN]
TimeScale = Annotated[float, Field(ge=1), NOT_BOOLEAN]  # Unity raises anything lower to 1
Chance = Annotated[float, Field(ge=0, le=1), NOT_BOOLEAN]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def check(model: type[M], data: object, document: Document, under: Keys = ()) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise worded(model, error.errors(), document, under) from error


def worded(model: type[BaseModel], errors: Sequence[ErrorDetails], document: Document, under: Keys = ()) -> BadInput:
    # A misspelt key is also a missing one. The misspelling is the cause, so it goes first.
    ordered = sorted(errors, key=lambda error: error["type"] != "extra_forbidden")[:MOST_ERRORS]
    return BadInput("\n".join(str(document.error((*under, *keys_of(e)), *explain(model, e))) for e in ordered))


def keys_of(error: ErrorDetails) -> Keys:
    """The error's place, without the labels that pydantic adds for dictionary keys and for members of a union."""
    return tuple(key for key in error["loc"] if not str(key).startswith("["))


def explain(model: type[BaseModel], error: ErrorDetails) -> tuple[str, str]:
    """The cause and the fix."""
    keys = keys_of(error)
    siblings = _fields_at(model, keys[:-1])
    if error["type"] == "extra_forbidden":
        homes = [
            name
            for name, field in model.model_fields.items()
            if (inner := model_in(field.annotation)) and keys[-1] in inner.model_fields
        ]
        if len(keys) == 1 and homes:
            return "unknown key here", f"put it under {' or '.join(homes)}."
        return "unknown key", choose_from(str(keys[-1]), siblings)
    field = siblings.get(keys[-1]) if keys else None
    meaning = f" {field.description}" if field and field.description else ""
    if error["type"] == "missing":
        return "is missing", f"add it.{meaning}"
    cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable to")[0]
    if error["type"] in ("model_type", "dict_type"):
        cause = "should be a mapping, such as {key: value}"
    given = "" if isinstance(error["input"], dict) else f", not {error['input']!r:.60}"
    given = ", and is empty" if error["input"] is None else given
    return f"{cause[0].lower()}{cause[1:]}{given}", f"give it such a value.{meaning}"


def _fields_at(model: type[BaseModel], keys: Keys) -> Mapping[Any, Any]:
    """The fields of the model that lies under the keys. Keys that name no field are list or dictionary entries."""
    for key in keys:
        if key in model.model_fields:
            model = model_in(model.model_fields[str(key)].annotation) or model
    return model.model_fields


def model_in(annotation: object) -> type[BaseModel] | None:
    if not typing.get_args(annotation):
        return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
    return next(filter(None, map(model_in, typing.get_args(annotation))), None)
