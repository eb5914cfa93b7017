"""ruamel.yaml's safe loader, made to raise only errors that have a line."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.scanner import Scanner

CORE = "tag:yaml.org,2002:"
KINDS = {"bool": "true or false", "int": "a whole number", "float": "a number"}
VERSIONS = ((1, 1), (1, 2))


class Unreadable(MarkedYAMLError):
    def __init__(self, mark: Any, cause: str, fix: str) -> None:
        super().__init__(problem=cause, problem_mark=mark)
        self.cause, self.fix = cause, fix


class _Scanner(Scanner):
    """ruamel.yaml fails an assertion on a version that it does not know."""

    def scan_yaml_directive_value(self, start_mark: Any) -> tuple[int, int]:
        major, minor = super().scan_yaml_directive_value(start_mark)
        if (major, minor) not in VERSIONS:
            if not (major == 1 and self.loader.any_minor_version):
                raise Unreadable(start_mark, f"YAML {major}.{minor} is not a known version", "remove the %YAML line.")
            self.yaml_version = VERSIONS[0]  # PyYAML reads every 1.x as 1.1
        return tuple(self.yaml_version)


class _Constructor(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            if isinstance(value, int):
                str(value)  # Python reads a hexadecimal number of any length, and writes none of over 4,300 digits
            if isinstance(value, str):  # JSON writes an emoji as two escapes, and one alone is no character
                value = value.encode("utf-16", "surrogatepass").decode("utf-16")
        except (YAMLError, RecursionError):
            raise
        except Exception as error:  # each tag's constructor fails in a way of its own
            kind = str(node.tag).removeprefix(CORE)
            given = f"{node.value!r:.40}" if isinstance(node, ScalarNode) else "this"
            cause = f"{given} cannot be read as {KINDS.get(kind, 'text' if kind == 'str' else f'!!{kind}')}"
            raise Unreadable(node.start_mark, cause, "correct it, or remove its !! tag if it has one.") from error
        return value


class Loader(YAML):
    def __init__(self, any_minor_version: bool) -> None:
        super().__init__(typ="safe", pure=True)
        self.Scanner, self.Constructor = _Scanner, _Constructor
        self.any_minor_version = any_minor_version
