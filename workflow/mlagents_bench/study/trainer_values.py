"""Converts each value of a trainer file to the type of its setting, as mlagents-learn does.

mlagents-learn calls int(), float(), bool() or str() on whatever YAML gave it. Sometimes the result is not what the file
seems to say: `'false'` becomes true, and `020` becomes 16. Such a value is refused, with both readings named.
"""

import json
import re
import typing
from typing import Any

from pydantic import BaseModel

from mlagents_bench.contract import Settings
from mlagents_bench.errors import bad_input
from mlagents_bench.study import checks, trainer_schema
from mlagents_bench.study.checks import Keys
from mlagents_bench.study.yaml_nodes import TAG_PREFIX
from mlagents_bench.study.yamlfile import Document

LEADING_ZERO = re.compile(r"[-+]?0[0-7_]+")
WORDS_FOR_FALSE = {"0", "f", "false", "n", "no", "off"}
WORDS_FOR_TRUE = {"1", "t", "true", "y", "yes", "on"}
QUOTED_FALSE = "the text {!r} looks like false, but mlagents-learn reads any text as true"
WRITE_A_BOOLEAN = "write false or true, without quotes."
LESSON_SWITCHES = ("signal_smoothing", "require_reset")
# The settings of samplers and lessons. They are not in the schema, which leaves them to the trainer.
PARAMETER_TYPES: dict[str, type] = {
    **dict.fromkeys(("value", "min_value", "max_value", "mean", "st_dev", "intervals", "threshold"), float),
    **dict.fromkeys(("min_lesson_length", "seed"), int),
    **dict.fromkeys(LESSON_SWITCHES, bool),
}


def refuse_leading_zeros(document: Document, unused: set[tuple[str, str]]) -> None:
    """Refuses a number such as `020`, which YAML 1.1 reads as octal. Settings in `unused` are not checked."""
    for keys, node in document.scalars():
        if keys not in unused and node.tag == f"{TAG_PREFIX}int" and LEADING_ZERO.fullmatch(node.value):
            digits = node.value.replace("_", "")
            decimal = int(digits, 10)
            octal = int(digits, 8)
            if decimal != octal:
                cause = f"{node.value} looks like {decimal}, but mlagents-learn reads it as the octal number {octal}"
                fix = f"write {decimal} or {octal}, or put it in quotes if it is text."
                raise bad_input(document.place_of(node), ".".join(keys), cause, fix)


def refuse_quoted_false(document: Document, switches: tuple[str, ...]) -> None:
    """Refuses text such as `'false'` under any key that is named in `switches`, at any depth."""
    for keys, node in document.scalars():
        is_text = str(node.tag) == f"{TAG_PREFIX}str"
        if keys[-1] in switches and is_text and node.value.strip().lower() in WORDS_FOR_FALSE:
            raise bad_input(document.place_of(node), ".".join(keys), QUOTED_FALSE.format(node.value), WRITE_A_BOOLEAN)


def argument_notices(document: Document) -> list[str]:
    """Returns a notice for each of env_args that does not reach the player as it was typed, such as `1.10`."""
    typed = [node for keys, node in document.scalars() if keys == ("env_settings", "env_args")]
    section = document.data.get("env_settings")
    parsed = section.get("env_args") if isinstance(section, dict) else None
    if not isinstance(parsed, list) or len(parsed) != len(typed):
        return []
    return [
        f"{document.place_of(node)}: env_settings.env_args: the player receives {node.value} as {str(value)!r}, "
        "as it does from mlagents-learn. Put it in quotes to pass it unchanged."
        for node, value in zip(typed, parsed, strict=True)
        if str(value) != node.value
    ]


class Converter:
    """Converts the values of one trainer file. A value that cannot be converted is left for the schema to refuse."""

    def __init__(self, document: Document, notices: list[str]) -> None:
        """Each surprising conversion is appended to `notices`."""
        self._document = document
        self._notices = notices

    def trainer_file(self, data: Settings) -> Settings:
        """Returns a copy of the whole file with its values converted."""
        converted = self._section(trainer_schema.TrainerFile, data, ())
        if isinstance(converted.get("environment_parameters"), dict):
            converted["environment_parameters"] = {
                name: self._parameter(value, ("environment_parameters", name), is_sampler=True)
                for name, value in converted["environment_parameters"].items()
            }
        return converted

    def _section(self, model: type[BaseModel], data: Settings, above: Keys) -> Settings:
        fields = model.model_fields
        return {
            key: self._setting(fields[key].annotation, value, (*above, key)) if key in fields else value
            for key, value in data.items()
        }

    def _setting(self, annotation: Any, value: Any, keys: Keys) -> Any:
        if value is None:
            return None
        if keys == ("behaviors",) and isinstance(value, dict):
            return {name: self._setting(trainer_schema.Behavior, own, (*keys, name)) for name, own in value.items()}
        if keys == ("env_settings", "env_args") and isinstance(value, list):
            return [str(argument) for argument in value]
        if model := checks.model_in(annotation):
            if keys[-1] in trainer_schema.LENIENT_SECTIONS and isinstance(value, str | list):
                self._notice(keys, f"the trainer reads {value!r:.40} as this section with its default settings.")
                return {}
            return self._section(model, value, keys) if isinstance(value, dict) else value
        converted = self._scalar(_plain_type(annotation), value, keys)
        if keys == ("engine_settings", "time_scale") and isinstance(converted, float) and converted < 1:
            self._notice(keys, f"Unity raises {value} to 1, so 1 is used.")
            return 1.0
        return converted

    def _parameter(self, value: Any, keys: Keys, is_sampler: bool) -> Any:
        """Converts part of an environment parameter. Where `is_sampler`, the trainer takes no text at all."""
        if isinstance(value, dict):
            is_lesson = keys[-1] == "curriculum"
            return {
                key: self._parameter(item, (*keys, key), is_lesson and key == "value") for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._parameter(item, keys, is_sampler) for item in value]
        kind = PARAMETER_TYPES.get(str(keys[-1]))
        if not isinstance(value, str) or not (kind or is_sampler):
            return value
        converted = value if is_sampler else self._scalar(kind, value, keys)
        if isinstance(converted, str):
            fix = "write a number without quotes. ML-Agents reads 1e-3 as text, and 1.0e-3 as a number."
            raise self._document.error(keys, f"mlagents-learn refuses the text {value!r:.40} here", fix)
        return converted

    def _scalar(self, kind: type | None, value: Any, keys: Keys) -> Any:
        if kind is None or isinstance(value, list | dict):
            return value
        word = value.strip().lower() if isinstance(value, str) else None
        if kind is bool and word in WORDS_FOR_FALSE:
            raise self._document.error(keys, QUOTED_FALSE.format(value), WRITE_A_BOOLEAN)
        try:
            converted = kind(float(value) if keys[-1] == "max_steps" else value)  # only max_steps accepts `5e5`
        except (ValueError, OverflowError):
            return value
        if kind is bool:
            is_surprising = value not in (0, 1) and word not in WORDS_FOR_TRUE
        elif kind is str or isinstance(value, str):
            is_surprising = False
        else:
            is_surprising = converted != value or isinstance(value, bool)
        if is_surprising:
            self._notice(keys, f"the trainer reads {value!r:.40} as {json.dumps(converted):.40}, so that is used.")
        return converted

    def _notice(self, keys: Keys, text: str) -> None:
        self._notices.append(self._document.notice(keys, text))


def _plain_type(annotation: Any) -> type | None:
    """Finds bool, int, float or str in an annotation such as `Annotated[int, ...] | None`."""
    if annotation in (bool, int, float, str):
        return typing.cast(type, annotation)
    if typing.get_origin(annotation) in (list, dict, typing.Literal) or not typing.get_args(annotation):
        return None
    return _plain_type(typing.get_args(annotation)[0])
