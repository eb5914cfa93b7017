"""Gives each value of a trainer file the type of its setting, as mlagents-learn does.

It calls int(), float(), bool() or str() on whatever YAML gave it. Where that yields something other than what the
file seems to say, the value is refused, with both readings.
"""

import json
import re
import typing
from typing import Any

from pydantic import BaseModel

from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.study import checks, trainer_schema, yaml_nodes
from mlagents_bench.study.checks import Keys
from mlagents_bench.study.yamlfile import Document

LEADING_ZERO = re.compile(r"[-+]?0[0-7_]+")
WORDS_FOR_FALSE = {"0", "f", "false", "n", "no", "off"}
WORDS_FOR_TRUE = {"1", "t", "true", "y", "yes", "on"}
LESSON_SWITCHES = ("signal_smoothing", "require_reset")
# The settings of samplers and lessons, which the schema leaves to the trainer.
PARAMETER_TYPES: dict[str, type] = {
    **dict.fromkeys(("value", "min_value", "max_value", "mean", "st_dev", "intervals", "threshold"), float),
    **dict.fromkeys(("min_lesson_length", "seed"), int),
    **dict.fromkeys(LESSON_SWITCHES, bool),
}


def refuse_leading_zeros(document: Document, unused: set[tuple[str, str]]) -> None:
    """YAML 1.1 reads `020` as an octal number. `unused` holds the keys of the settings that no run takes."""
    for keys, node in document.scalars():
        if keys not in unused and node.tag == f"{yaml_nodes.CORE}int" and LEADING_ZERO.fullmatch(node.value):
            decimal, octal = (int(node.value.replace("_", ""), base) for base in (10, 8))
            if decimal != octal:
                cause = f"{node.value} looks like {decimal}, and mlagents-learn reads it as the octal number {octal}"
                fix = f"write {decimal} or {octal}, or put it in quotes if it is text."
                raise bad_input(f"{document.path}:{yaml_nodes.line(node)}", ".".join(keys), cause, fix)


def refuse_text_for_false(document: Document, switches: tuple[str, ...]) -> None:
    """For switches that reach the trainer as they were read, and are found by their name alone."""
    for keys, node in document.scalars():
        is_text = str(node.tag) == f"{yaml_nodes.CORE}str"
        if keys[-1] in switches and is_text and node.value.strip().lower() in WORDS_FOR_FALSE:
            raise _ambiguous_switch(f"{document.path}:{yaml_nodes.line(node)}", keys, node.value)


def _ambiguous_switch(place: str, keys: Keys, text: str) -> BadInput:
    cause = f"the text {text!r} looks like false, and mlagents-learn reads any text as true"
    return bad_input(place, ".".join(map(str, keys)), cause, "write false or true, without quotes.")


def changed_arguments(document: Document) -> list[str]:
    """Notices of the arguments that do not reach the player as they were typed, such as `1.10`."""
    typed = [node for keys, node in document.scalars() if keys == ("env_settings", "env_args")]
    section = document.data.get("env_settings")
    read = section.get("env_args") if isinstance(section, dict) else None
    if not isinstance(read, list) or len(read) != len(typed):
        return []
    return [
        f"{document.path}:{yaml_nodes.line(node)}: env_settings.env_args: mlagents-learn gives the player "
        f"{str(value)!r} for {node.value}, and so does each run. Put it in quotes to keep it as it is."
        for node, value in zip(typed, read, strict=True)
        if str(value) != node.value
    ]


class Converter:
    """A value that cannot be converted stays as it is, for the schema to refuse."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.notices: list[str] = []

    def trainer_file(self, data: dict[str, Any]) -> dict[str, Any]:
        converted = self._section(trainer_schema.TrainerFile, data, ())
        if isinstance(parameters := converted.get("environment_parameters"), dict):
            converted["environment_parameters"] = {
                name: self._parameter(value, ("environment_parameters", name), is_sampler=True)
                for name, value in parameters.items()
            }
        return converted

    def _section(self, model: type[BaseModel], data: dict[str, Any], above: Keys) -> dict[str, Any]:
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
            if keys[-1] in trainer_schema.LENIENT and isinstance(value, str | list):
                self._notice(keys, f"the trainer takes {value!r:.40} for this section with its default settings")
                return {}
            return self._section(model, value, keys) if isinstance(value, dict) else value
        converted = self._single(_type_of(annotation), value, keys)
        if keys == ("engine_settings", "time_scale") and isinstance(converted, float) and converted < 1:
            self._notice(keys, f"Unity raises {value} to 1, so 1 is used")
            return 1.0
        return converted

    def _parameter(self, value: Any, keys: Keys, is_sampler: bool) -> Any:
        """`is_sampler` says that the trainer takes only a number or a mapping here, and converts nothing."""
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
        converted = value if is_sampler else self._single(kind, value, keys)
        if isinstance(converted, str):
            fix = "write a number without quotes. ML-Agents reads 1e-3 as text, and 1.0e-3 as a number."
            raise self._document.error(keys, f"mlagents-learn refuses the text {value!r:.40} here", fix)
        return converted

    def _single(self, kind: type | None, value: Any, keys: Keys) -> Any:
        if kind is None or isinstance(value, list | dict):
            return value
        word = value.strip().lower() if isinstance(value, str) else None
        if kind is bool and word in WORDS_FOR_FALSE:
            raise _ambiguous_switch(self._document.place(keys), keys, value)
        try:
            number = float(value) if keys[-1] == "max_steps" else None  # the trainer takes `5e5` for that one
            converted = kind(value if number is None else number)
        except (ValueError, OverflowError):
            return value
        if kind is bool:
            is_as_meant = value in (0, 1) or word in WORDS_FOR_TRUE
        else:
            is_as_meant = kind is str or word is not None or (converted == value and not isinstance(value, bool))
        if not is_as_meant:
            self._notice(keys, f"the trainer reads {value!r:.40} as {json.dumps(converted):.40}, which is used")
        return converted

    def _notice(self, keys: Keys, words: str) -> None:
        self.notices.append(f"{self._document.place(keys)}: {'.'.join(map(str, keys))}: {words}.")


def _type_of(annotation: Any) -> type | None:
    """The plain type in an annotation such as `Annotated[int, ...] | None`."""
    if annotation in (bool, int, float, str):
        return typing.cast(type, annotation)
    if typing.get_origin(annotation) in (list, dict, typing.Literal) or not typing.get_args(annotation):
        return None
    return _type_of(typing.get_args(annotation)[0])
