"""Reads the YAML that users write. It is YAML 1.2, so `1e-5` is a number."""

import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.study.yaml_loader import CORE, Loader, Unreadable

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000  # with every alias written out
MAX_DEPTH = 40
ODD_SPACES = "\u00a0\u3000"  # from web pages, and from Japanese keyboards
MERGE = f"{CORE}merge"
# What stands under these keys is text as typed: `1.10` must not become `1.1`.
TEXT_KEYS = {"title", "baseline", "behavior", "tag", "build", "unity_project", "player_args", "env_args"}
TEXT_KEYS |= {"initialize_from", "results_dir"}


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    root: Node | None = None
    notices: tuple[str, ...] = ()  # one for each repeated key that was taken
    is_1_1: bool = False  # by its own %YAML line

    def error(self, keys: Sequence[str | int], cause: str, fix: str) -> BadInput:
        return bad_input(self.place(keys), ".".join(map(str, keys)), cause, fix)

    def place(self, keys: Sequence[str | int]) -> str:
        """The file, and the line of the deepest of the keys that it holds."""
        node, line = self.root, None
        for key in keys:
            if found := isinstance(node, MappingNode) and next((p for p in node.value if p[0].value == key), None):
                node, line = found[1], found[0].start_mark.line + 1
        return f"{self.path}:{line}" if line else str(self.path)

    def scalars(self) -> Iterator[tuple[tuple[str, ...], ScalarNode]]:
        """Each single value as it was typed, with the keys above it."""
        return ((keys, node) for keys, node in _nodes(self.root) if isinstance(node, ScalarNode))


def read(path: Path, *, repeats: bool = False) -> Document:
    """Raises only BadInput. `repeats` is for ML-Agents' files: its PyYAML takes a repeated key, and any %YAML 1.x."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise bad_input(path, "", f"cannot be read ({cause})", "check the path.") from error
    if len(content) > MAX_BYTES:
        raise bad_input(path, "", f"is larger than the limit of {MAX_BYTES:,} bytes", "name a YAML file of settings.")
    return parse(path, content, repeats=repeats)


def parse(path: Path, content: bytes, *, repeats: bool = False) -> Document:
    yaml = Loader(any_minor_version=repeats)
    yaml.max_depth = MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore"):  # ruamel.yaml's are about what it reads correctly
            root = yaml.compose(content)
            if not isinstance(root, MappingNode):
                raise bad_input(path, "", "holds no settings", "write one `key: value` on each line.")
            if _prepare(root, {}) > MAX_VALUES:
                raise bad_input(path, "", f"expands to more than {MAX_VALUES:,} values", "use fewer nested aliases.")
            if _depth(root, {}) > 2 * MAX_DEPTH:
                raise bad_input(path, "", f"is nested over {2 * MAX_DEPTH} deep", "use fewer nested aliases.")
            mappings = [(keys, node) for keys, node in _nodes(root) if isinstance(node, MappingNode)]
            notices = tuple(notice for keys, node in mappings for notice in _repeated(path, keys, node))
            for _, node in mappings if repeats else ():  # as in PyYAML: the first one's place, the last one's value
                node.value = list({key.value: (key, value) for key, value in node.value}.values())
            data = yaml.constructor.construct_document(root)
            return Document(path, data, root, notices, is_1_1=yaml.resolver.processing_version == (1, 1))
    except BadInput:
        raise
    except ReaderError as error:
        if error.encoding == "unicode":
            cause = f"holds the control character U+{error.character:04X} (at position {error.position})"
            raise bad_input(path, "", cause, "remove it, and save the file as UTF-8 text.") from error
        raise bad_input(path, "", f"is not UTF-8 text (at position {error.position})", "save it as UTF-8.") from error
    except MarkedYAMLError as error:
        raise _syntax_error(path, content, error) from error
    except Exception as error:  # on odd input, ruamel.yaml fails with errors of every built-in kind
        cause = f"is not valid YAML ({str(error) or type(error).__name__:.200})"
        raise bad_input(path, "", cause, "correct that value, or quote it.") from error


def dump(data: dict[str, Any]) -> str:
    """As YAML 1.1, which quotes more, so that ML-Agents reads it as we do."""
    yaml = YAML()
    yaml.version = (1, 1)
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(data, text := io.StringIO())
    return text.getvalue().removeprefix("%YAML 1.1\n---\n")


def _nodes(root: Node | None) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Each value in the order of the file, with the keys above it. One with an anchor comes once."""
    waiting: list[tuple[tuple[str, ...], Node]] = [((), root)] if root else []
    seen = set()
    while waiting:
        keys, node = waiting.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield keys, node
            if isinstance(node, MappingNode):
                waiting += [((*keys, str(key.value)), value) for key, value in reversed(node.value)]
            elif isinstance(node, SequenceNode):
                waiting += [(keys, item) for item in reversed(node.value)]


def _depth(node: Node, depths: dict[int, int]) -> int:
    """Aliases can nest values more deeply than the text does."""
    if isinstance(node, ScalarNode):
        return 0
    if id(node) not in depths:
        pairs = node.value if isinstance(node, MappingNode) else [(node, item) for item in node.value]
        below = (_depth(value, depths) - (str(key.tag) == MERGE) for key, value in pairs)
        depths[id(node)] = 1 + max(below, default=0)
    return depths[id(node)]


def _repeated(path: Path, keys: tuple[str, ...], node: MappingNode) -> Iterator[str]:
    lines: dict[str, int] = {}
    for key, _ in node.value:
        line = key.start_mark.line + 1
        if key.value in lines:
            yield (
                f"{path}:{line}: {'.'.join((*keys, key.value))}: this key is repeated from line {lines[key.value]}; "
                "the last value is used."
            )
        lines[key.value] = line


def _prepare(node: Node, sizes: dict[int, int], as_text: bool = False) -> int:
    """Counts the values that a node expands to without expanding it, and marks keys, dates and TEXT_KEYS as text."""
    if isinstance(node, ScalarNode):
        kind = str(node.tag)
        if kind.startswith((f"{CORE}timestamp", f"{CORE}binary", f"{CORE}python/")) or (
            as_text and kind != f"{CORE}null"
        ):
            node.tag = f"{CORE}str"
        return 1
    if id(node) not in sizes:
        sizes[id(node)] = MAX_VALUES + 1  # the size of a node that holds itself
        # ML-Agents 0.25 wrote Python's objects. They are read as plain data, and so are sets, which JSON lacks.
        if str(node.tag).startswith((f"{CORE}python/", f"{CORE}set")):
            node.tag = f"{CORE}seq" if isinstance(node, SequenceNode) else f"{CORE}map"
        if isinstance(node, SequenceNode):
            size = sum(_prepare(item, sizes, as_text) for item in node.value)
        else:
            size = sum(_prepare_key(key) + _prepare(value, sizes, key.value in TEXT_KEYS) for key, value in node.value)
        sizes[id(node)] = size + 1
    return sizes[id(node)]


def _prepare_key(key: Node) -> int:
    if not isinstance(key, ScalarNode):
        raise Unreadable(key.start_mark, "has a list or a mapping in place of a key", "check the brackets there.")
    if str(key.tag) != MERGE:
        key.tag = f"{CORE}str"
    return 1


def _syntax_error(path: Path, content: bytes, error: MarkedYAMLError) -> BadInput:
    place = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
    problem = str(error.problem).strip()
    if isinstance(error, Unreadable):
        return bad_input(place, "", error.cause, error.fix)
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
