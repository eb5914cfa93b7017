"""Where mlagents-learn reads a value otherwise than we do.

It reads YAML 1.1, and then calls int(), float(), bool() or str() on whatever it got. We read YAML 1.2, and check types.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import ErrorDetails

from mlagents_bench.study import checks, trainer_schema
from mlagents_bench.study.yamlfile import Document

WORDS = {
    form: meaning
    for word, meaning in (("yes", True), ("on", True), ("no", False), ("off", False))
    for form in (word, word.title(), word.upper())
}
BASE_60 = r"[1-9][\d_]*(:[0-5]?\d){1,9}(\.\d*)?"
OCTAL = r"[-+]?0[0-7_]+"
FALSE_TO_US = {"0", "off", "f", "false", "n", "no"}  # pydantic's, in any case
SWITCHES = {
    name
    for model in (trainer_schema.Behavior, trainer_schema.Hyperparameters, trainer_schema.Network, trainer_schema.Gail)
    for name, field in model.model_fields.items()
    if field.annotation == bool | None
}
LESSON_SWITCHES = ("signal_smoothing", "require_reset")
NUMBERS = {"value", "min_value", "max_value", "mean", "st_dev", "intervals", "threshold", "min_lesson_length"}


def instead(error: ErrorDetails) -> tuple[object, str] | None:
    """What the trainer makes of a value that our model refuses, and a notice's words. None if it refuses it too."""
    given, kind, key = error["input"], error["type"], checks.keys_of(error)[-1]
    if kind == "greater_than_equal" and key == "time_scale":
        return 1, f"Unity raises {given} to 1, so 1 is used."
    if kind == "model_type" and key in trainer_schema.LENIENT and isinstance(given, str | list):
        return {}, f"the trainer takes {given!r:.40} for this section with its default settings; null leaves it out."
    with suppress(ValueError, TypeError, OverflowError):
        if (value := _converted(_as_yaml_1_1(given), kind, key)) is not None:
            return value, f"the trainer reads {given!r:.40} as {json.dumps(value):.40}, which is used."
    return None


def _as_yaml_1_1(given: Any) -> Any:
    if isinstance(given, str) and re.fullmatch(BASE_60, given):
        return sum(float(part) * 60**power for power, part in enumerate(reversed(given.split(":"))))
    return WORDS.get(given, given) if isinstance(given, str) else given


def _converted(given: Any, kind: str, key: str | int) -> object:
    if kind.startswith("bool_"):
        return bool(given)
    if kind == "string_type" and isinstance(given, int | float):
        return str(given)
    if kind == "value_error" and isinstance(given, bool):
        return int(given)
    if kind.startswith("int_"):
        return int(float(given) if key == "max_steps" else given)
    return float(given) if kind == "float_parsing" and isinstance(given, bool | float) else None


def parameters(value: Any, key: str = "") -> Any:
    """Environment parameters, in which `yes` and `off` are the numbers 1 and 0."""
    if isinstance(value, dict):
        return {inner: parameters(item, inner if key else "value") for inner, item in value.items()}
    if isinstance(value, list):
        return [parameters(item, key) for item in value]
    if key in LESSON_SWITCHES and _as_yaml_1_1(value) is False:  # as text, `no` would be true, as `yes` is
        return False
    return _as_yaml_1_1(value) if key in NUMBERS else value


def differences(document: Document) -> Iterator[str]:
    """Notices of values that both take, and read differently. Ours stands, since stored runs were trained with it."""
    for keys, node in document.scalars():
        text, quoted = node.value, node.style is not None
        place = f"{document.path}:{node.start_mark.line + 1}: {'.'.join(keys)}"
        if keys[-1] in SWITCHES and str(node.tag).endswith(":str"):
            if text.lower() in FALSE_TO_US and (quoted or text not in WORDS):
                yield f"{place}: {text!r} is false here, and true to mlagents-learn. Write true or false, unquoted."
        elif str(node.tag).endswith(":int") and re.fullmatch(OCTAL, text) and not document.is_1_1:
            digits = text.replace("_", "")
            if int(digits) != int(digits, 8):
                yield f"{place}: {text} is {int(digits)} here, and {int(digits, 8)} to mlagents-learn. Remove the 0."


def in_lessons(document: Document) -> Iterator[str]:
    """A study's own curriculum goes to the trainer as we read it, so `no` arrives as text, and any text is true."""
    for keys, node in document.scalars():
        if keys[-1] in LESSON_SWITCHES and str(node.tag).endswith(":str") and WORDS.get(node.value) is False:
            place = f"{document.path}:{node.start_mark.line + 1}: {keys[-1]}"
            yield f"{place}: {node.value!r} reaches the trainer as text, which it takes for true. Write false."
