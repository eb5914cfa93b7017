"""Validates a YAML document against a pydantic model, and turns pydantic's errors into messages for users."""

import sys
import typing
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from mlagents_bench.errors import BadInput, choose_from
from mlagents_bench.study.yamlfile import Document

MOST_ERRORS = 10  # that one message lists
MOST_PLAYERS = 256
Keys = tuple[str | int, ...]  # the path to a value in a document, such as ("configurations", "a", "envs")


def _refuse_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _magnitude_limit(limit: float) -> AfterValidator:
    def validate(number: int) -> int:
        if abs(number) > limit:
            raise ValueError(f"must be a number of at most {len(str(int(limit))) - 1} digits")
        return number

    return AfterValidator(validate)


NOT_BOOLEAN = BeforeValidator(_refuse_boolean)  # pydantic would read `true` as 1
FITS_FLOAT = _magnitude_limit(sys.float_info.max)  # Python's integers are unbounded, and overflow as floats
FITS_INT64 = _magnitude_limit(2**63 - 1)  # for values that become a column of the tables
Integer = Annotated[int, NOT_BOOLEAN]
Number = Annotated[float, NOT_BOOLEAN]
Count = Annotated[int, Field(ge=1), NOT_BOOLEAN]
CountOrZero = Annotated[int, Field(ge=0), NOT_BOOLEAN]
LargeCount = Annotated[Count, FITS_FLOAT]
Count64 = Annotated[Count, FITS_INT64]
Steps = Annotated[CountOrZero, FITS_INT64]
Positive = Annotated[float, Field(gt=0), NOT_BOOLEAN]
Probability = Annotated[float, Field(ge=0, le=1), NOT_BOOLEAN]
Players = Annotated[int, Field(ge=1, le=MOST_PLAYERS), NOT_BOOLEAN]
Areas = Annotated[int, Field(ge=1, le=10_000), NOT_BOOLEAN]
Pixels = Annotated[int, Field(ge=1, le=8192), NOT_BOOLEAN]
TimeScale = Annotated[float, Field(ge=1), NOT_BOOLEAN]  # Unity raises anything lower to 1


class InputModel(BaseModel):
    """The base of every model of user input. It refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def check(model: type[M], data: object, document: Document, under: Keys = ()) -> M:
    """Validates `data`, which stands in `document` under the keys `under`. Raises BadInput if it is invalid."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise as_bad_input(model, error.errors(), document, under) from error


def as_bad_input(
    model: type[BaseModel], errors: Sequence[ErrorDetails], document: Document, under: Keys = ()
) -> BadInput:
    """Combines pydantic's errors into one BadInput, which has the place and the key of the first."""
    # A misspelt key is reported both as unknown and as missing. The misspelling is the cause, so it goes first.
    ordered = sorted(errors, key=lambda error: error["type"] != "extra_forbidden")[:MOST_ERRORS]
    problems = [document.error((*under, *keys_of(error)), *explain(model, error)) for error in ordered]
    combined = problems[0]
    combined.args = ("\n".join(map(str, problems)),)
    return combined


def keys_of(error: ErrorDetails) -> Keys:
    """Returns the path of an error, without the labels that pydantic adds for dictionary keys and union members."""
    return tuple(key for key in error["loc"] if not str(key).startswith("["))


def explain(model: type[BaseModel], error: ErrorDetails) -> tuple[str, str]:
    """Returns the cause and the fix for one of pydantic's errors."""
    keys = keys_of(error)
    siblings = _fields_at(model, keys[:-1])
    if error["type"] == "extra_forbidden":
        sections = [name for name in model.model_fields if keys[-1] in _fields_at(model, (name,))]
        if len(keys) == 1 and sections:
            return "this key does not belong at the top level", f"put it under {' or '.join(sections)}."
        return "unknown key", choose_from(str(keys[-1]), siblings)

    description = ""
    if keys and keys[-1] in siblings and siblings[keys[-1]].description:
        description = f"\nAbout `{keys[-1]}`: {siblings[keys[-1]].description}"
    if error["type"] == "missing":
        return "this key is required", f"add it.{description}"

    if error["type"] in ("model_type", "dict_type"):
        cause = "must be a mapping, such as {key: value}"
    else:
        cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable to")[0]
        cause = (cause[0].lower() + cause[1:]).replace("should", "must")
    if error["input"] is None:
        cause += ", but it is empty"
    elif not isinstance(error["input"], dict):
        cause += f", but it is {error['input']!r:.60}"
    return cause, f"correct the value.{description}"


def _fields_at(model: type[BaseModel], keys: Keys) -> Mapping[Any, Any]:
    """Returns the fields of the model nested under `keys`. Keys that name no field are list or dictionary entries."""
    for key in keys:
        if key in model.model_fields:
            model = model_in(model.model_fields[str(key)].annotation) or model
    return model.model_fields


def model_in(annotation: object) -> type[BaseModel] | None:
    """Finds the first pydantic model in a type annotation such as `dict[str, Behavior] | None`."""
    arguments = typing.get_args(annotation)
    if not arguments and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, arguments)), None)
