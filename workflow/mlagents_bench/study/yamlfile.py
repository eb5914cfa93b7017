"""Reads study files and config.yaml. They are YAML 1.2, so `1e-5` is a number. trainer_yaml.py reads trainer files."""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.study import yaml_nodes
from mlagents_bench.study.yaml_loader import Loader, Unreadable
from mlagents_bench.study.yaml_nodes import CORE, MERGE, Node

MAX_BYTES = 1_000_000
MAX_WRITTEN_DEPTH = 40
# What stands under these keys is text as typed: `1.10` must not become `1.1`.
TEXT_KEYS = {"title", "baseline", "behavior", "tag", "build", "unity_project", "player_args"}


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    root: Node | None = None
    notices: tuple[str, ...] = ()  # one for each repeated key that was taken

    def error(self, keys: Sequence[str | int], cause: str, fix: str) -> BadInput:
        return bad_input(self.place(keys), ".".join(map(str, keys)), cause, fix)

    def place(self, keys: Sequence[str | int]) -> str:
        """The file, and the line of the deepest of the keys that it holds."""
        node, line = self.root, None
        for key in keys:
            pairs = node.value if node and node.id == "mapping" else []
            if found := [pair for pair in pairs if pair[0].value == key]:
                key_node, node = found[-1]  # of a repeated key, the last counts
                line = yaml_nodes.line(key_node)
        return f"{self.path}:{line}" if line else str(self.path)

    def scalars(self) -> Iterator[tuple[tuple[str, ...], Node]]:
        """Each single value as it was typed, with the keys above it."""
        return ((keys, node) for keys, node in yaml_nodes.walk(self.root) if node.id == "scalar")


def read(path: Path) -> Document:
    """Raises only BadInput."""
    return parse(path, content_of(path))


def content_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise bad_input(path, "", f"cannot be read ({cause})", "check the path.") from error
    if len(content) > MAX_BYTES:
        raise bad_input(path, "", f"is larger than the limit of {MAX_BYTES:,} bytes", "name a YAML file of settings.")
    return content


def parse(path: Path, content: bytes) -> Document:
    yaml = Loader()
    yaml.max_depth = MAX_WRITTEN_DEPTH
    try:
        with warnings.catch_warnings(action="ignore"):  # ruamel.yaml's are about what it reads correctly
            root = yaml.compose(content)
            yaml_nodes.check(path, root)
            _mark_text(root)
            return Document(path, yaml.constructor.construct_document(root), root)
    except BadInput:
        raise
    except ReaderError as error:
        raise yaml_nodes.encoding_error(path, error) from error
    except Unreadable as error:
        raise bad_input(f"{path}:{error.problem_mark.line + 1}", "", error.cause, error.fix) from error
    except DuplicateKeyError as error:
        place, cause = f"{path}:{error.problem_mark.line + 1}", str(error.problem).strip().split(" with value")[0]
        raise bad_input(place, "", cause, "rename or remove one of the two.") from error
    except MarkedYAMLError as error:
        raise yaml_nodes.syntax_error(path, content, error) from error
    except Exception as error:
        raise yaml_nodes.other_error(path, error) from error


def dump(data: dict[str, Any]) -> str:
    """As YAML 1.1, which quotes more, so that ML-Agents reads it as we do."""
    yaml = YAML()
    yaml.version = (1, 1)
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(_with_odd_spaces_quoted(data), text := io.StringIO())
    return text.getvalue().removeprefix("%YAML 1.1\n---\n")


def _with_odd_spaces_quoted(value: Any) -> Any:
    """Without quotes, they would be refused as left over from pasting."""
    if isinstance(value, dict):
        return {_with_odd_spaces_quoted(key): _with_odd_spaces_quoted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_odd_spaces_quoted(item) for item in value]
    is_odd = isinstance(value, str) and yaml_nodes.MISPLACED_SPACE.search(value)
    return DoubleQuotedScalarString(value) if is_odd else value


def _mark_text(root: Node) -> None:
    """Keys, dates and what stands under TEXT_KEYS are text, and a set is a mapping, so that all of it fits in JSON."""
    for keys, node in yaml_nodes.walk(root):
        kind = str(node.tag).removeprefix(CORE)
        if node.id == "mapping":
            if kind == "set":
                node.tag = f"{CORE}map"
            for key, _ in node.value:
                if str(key.tag) != MERGE:
                    key.tag = f"{CORE}str"
        elif node.id == "scalar" and (kind in ("timestamp", "binary") or (keys[-1] in TEXT_KEYS and kind != "null")):
            node.tag = f"{CORE}str"
