"""ruamel.yaml's safe loader, made to raise only errors that have a line."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.scanner import Scanner

from mlagents_bench.study import yaml_nodes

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
            raise Unreadable(start_mark, f"YAML {major}.{minor} is not a known version", "remove the %YAML line.")
        return tuple(self.yaml_version)


class _Constructor(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
            if isinstance(value, int):
                str(value)  # Python reads a hexadecimal number of any length, and writes none of over 4,300 digits
            if isinstance(value, str):
                value = yaml_nodes.whole_characters(value)
        except (YAMLError, RecursionError):
            raise
        except Exception as error:  # each tag's constructor fails in a way of its own
            raise Unreadable(node.start_mark, *yaml_nodes.unreadable_value(node)) from error
        return value


class Loader(YAML):
    def __init__(self) -> None:
        super().__init__(typ="safe", pure=True)
        self.Scanner, self.Constructor = _Scanner, _Constructor
