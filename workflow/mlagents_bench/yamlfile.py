"""Reads the YAML that users write. It is YAML 1.2, so `1e-5` is a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from mlagents_bench.errors import BadInput, bad_input

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # with every alias written out
MAX_DEPTH = 40
ODD_SPACES = "\u00a0\u3000"  # from web pages, and from Japanese keyboards
CORE = "tag:yaml.org,2002:"
# What stands under these keys is text as typed: `1.10` must not become `1.1`.
TEXT_KEYS = {"title", "baseline", "behavior", "tag", "build", "unity_project", "player_args", "env_args"}


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    root: Node | None = None

    def error(self, keys: Sequence[str | int], cause: str, fix: str) -> BadInput:
        return bad_input(self.place(keys), ".".join(map(str, keys)), cause, fix)

    def place(self, keys: Sequence[str | int]) -> str:
        """The file, and the line of the deepest of the keys that it holds."""
        node, line = self.root, None
        for key in keys:
            if found := isinstance(node, MappingNode) and next((p for p in node.value if p[0].value == key), None):
                node, line = found[1], found[0].start_mark.line + 1
        return f"{self.path}:{line}" if line else str(self.path)


def read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise bad_input(path, "", f"cannot be read ({error.strerror})", "check the path.") from error
    if len(content) > MAX_BYTES:
        raise bad_input(path, "", f"is larger than the limit of {MAX_BYTES:,} bytes", "name a YAML file of settings.")
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        root = yaml.compose(content)
        if not isinstance(root, MappingNode):
            raise bad_input(path, "", "holds no settings", "write one `key: value` on each line.")
        if _prepare(root, {}) > MAX_VALUES:
            raise bad_input(path, "", f"expands to more than {MAX_VALUES:,} values", "use fewer nested aliases.")
        return Document(path, yaml.constructor.construct_document(root), root)
    except ReaderError as error:
        raise bad_input(path, "", f"is not UTF-8 text (at position {error.position})", "save it as UTF-8.") from error
    except MarkedYAMLError as error:
        raise _syntax_error(path, content, error) from error
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise bad_input(path, "", f"is not valid YAML ({error})", "correct that value, or quote it.") from error


def _prepare(node: Node, sizes: dict[int, int], as_text: bool = False) -> int:
    """Counts the values that a node expands to without expanding it, and marks keys, dates and TEXT_KEYS as text."""
    if isinstance(node, ScalarNode):
        kind = str(node.tag)
        if kind.startswith((f"{CORE}timestamp", f"{CORE}python/")) or (
            as_text and kind not in (f"{CORE}merge", f"{CORE}null")
        ):
            node.tag = f"{CORE}str"
        return 1
    if id(node) not in sizes:
        sizes[id(node)] = MAX_VALUES + 1  # the size of a node that holds itself
        if str(node.tag).startswith(f"{CORE}python/"):  # ML-Agents 0.25 wrote these; they are read as plain data
            node.tag = f"{CORE}seq" if isinstance(node, SequenceNode) else f"{CORE}map"
        if isinstance(node, SequenceNode):
            size = sum(_prepare(item, sizes, as_text) for item in node.value)
        else:
            size = sum(
                _prepare(key, sizes, True)
                + _prepare(value, sizes, isinstance(key.value, str) and key.value in TEXT_KEYS)
                for key, value in node.value
            )
        sizes[id(node)] = size + 1
    return sizes[id(node)]


def _syntax_error(path: Path, content: bytes, error: MarkedYAMLError) -> BadInput:
    place = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
    problem = str(error.problem).strip()
    if isinstance(error, DuplicateKeyError):
        return bad_input(place, "", problem.split(" with value")[0], "rename or remove one of the two.")
    near = error.problem_mark.line if error.problem_mark else 0
    for number, line in list(enumerate(content.splitlines(), 1))[max(0, near - 1) : near + 1]:
        if line.startswith(b"```"):
            return bad_input(f"{path}:{number}", "", "is a Markdown code fence, and not YAML", "remove the ``` lines.")
        if any(space.encode() in line for space in ODD_SPACES):
            cause = "has a no-break or full-width space, which YAML does not take for a space"
            return bad_input(f"{path}:{number}", "", cause, "type plain spaces there.")
    if "'\\t'" in problem:
        return bad_input(place, "", "YAML allows no tab here", "indent with spaces.")
    return bad_input(place, "", f"is not valid YAML: {problem}", "check the indentation, colons and quotes there.")
