"""Checks on a YAML file's tree of nodes, before any value is made from it.

Study files are read with ruamel.yaml and trainer files with PyYAML. Their nodes have the same attributes.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlagents_bench.errors import BadInput, bad_input

Node = Any
Keys = tuple[str, ...]
CORE = "tag:yaml.org,2002:"
MERGE = f"{CORE}merge"
MAX_VALUES = 200_000  # with every alias written out
MAX_DEPTH = 80  # likewise
# From web pages and Japanese keyboards. They look like a space or like nothing, and YAML takes them for letters.
ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000]"
MISPLACED_SPACE = re.compile(f"(^|:){ODD_SPACE}|{ODD_SPACE}($|#)")
PROSE_KEYS = ("title", "source", "name")


def line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def walk(root: Node | None) -> Iterator[tuple[Keys, Node]]:
    """Each value in the order of the file, with the keys above it. One with an anchor comes once."""
    waiting: list[tuple[Keys, Node]] = [((), root)] if root else []
    seen = set()
    while waiting:
        keys, node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        yield keys, node
        if node.id == "mapping":
            waiting += [((*keys, str(key.value)), value) for key, value in reversed(node.value)]
        elif node.id == "sequence":
            waiting += [(keys, item) for item in reversed(node.value)]


def check(path: Path, root: Node | None) -> None:
    """Refuses a file that is no mapping of settings, or whose aliases would expand beyond reason."""
    if root is not None:
        if _size(root, {}) > MAX_VALUES:
            raise bad_input(path, "", f"expands to more than {MAX_VALUES:,} values", "use fewer nested aliases.")
        if _depth(root, {}) > MAX_DEPTH:
            raise bad_input(path, "", f"is nested over {MAX_DEPTH} deep", "use fewer nested aliases.")
    for keys, node in walk(root):
        if node.id == "mapping":
            for key, _ in node.value:
                _check_key(path, key)
        elif node.id == "scalar" and not (keys and keys[-1] in PROSE_KEYS):
            _check_spaces(path, node)
    if root is None or root.id != "mapping":
        raise bad_input(path, "", "holds no settings", "write one `key: value` on each line.")


def _check_key(path: Path, key: Node) -> None:
    if key.id != "scalar":
        cause = "has a list or a mapping in place of a key"
        raise bad_input(f"{path}:{line(key)}", "", cause, "check the brackets there.")
    _check_spaces(path, key)


def _check_spaces(path: Path, scalar: Node) -> None:
    if not scalar.style and MISPLACED_SPACE.search(scalar.value):
        raise _odd_space(f"{path}:{line(scalar)}")


def _odd_space(place: str) -> BadInput:
    cause = "has a no-break or full-width space, as text pasted from a web page may. YAML does not take it for a space"
    return bad_input(place, "", cause, "replace each in the file with a plain space.")


def _children(node: Node) -> list[Node]:
    if node.id == "mapping":
        return [part for pair in node.value for part in pair]
    return list(node.value) if node.id == "sequence" else []


def _size(node: Node, sizes: dict[int, int]) -> int:
    """Counts the values that a node expands to, without expanding it."""
    if id(node) not in sizes:
        sizes[id(node)] = MAX_VALUES + 1  # the size of a node that holds itself
        sizes[id(node)] = 1 + sum(_size(child, sizes) for child in _children(node))
    return sizes[id(node)]


def _depth(node: Node, depths: dict[int, int]) -> int:
    """Aliases can nest values more deeply than the text does. A merge adds no level."""
    if node.id == "scalar":
        return 0
    if id(node) not in depths:
        pairs = node.value if node.id == "mapping" else [(node, item) for item in node.value]
        below = (_depth(value, depths) - int(str(key.tag) == MERGE) for key, value in pairs)
        depths[id(node)] = 1 + max(below, default=0)
    return depths[id(node)]


def whole_characters(text: str) -> str:
    """JSON writes an emoji as two escapes. One alone is no character, and raises UnicodeError."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def unreadable_value(node: Node) -> tuple[str, str]:
    """The cause and the fix, for a node from which the loader could make no value."""
    kinds = {"bool": "true or false", "int": "a whole number", "float": "a number", "str": "text"}
    kinds["timestamp"] = "a date"
    kind = str(node.tag).removeprefix(CORE)
    given = f"{node.value!r:.40}" if node.id == "scalar" else "this"
    fix = "correct it, put it in quotes, or remove its !! tag if it has one."
    return f"{given} cannot be read as {kinds.get(kind, f'!!{kind}')}", fix


def encoding_error(path: Path, error: Any) -> BadInput:
    """For either library's ReaderError."""
    if error.encoding == "unicode":
        cause = f"holds the control character U+{error.character:04X} (at position {error.position})"
        return bad_input(path, "", cause, "remove it, and save the file as UTF-8 text.")
    return bad_input(path, "", f"is not UTF-8 text (at position {error.position})", "save it as UTF-8.")


def syntax_error(path: Path, content: bytes, error: Any) -> BadInput:
    """For either library's MarkedYAMLError."""
    near = error.problem_mark.line if error.problem_mark else 0
    place = f"{path}:{near + 1}" if error.problem_mark else path
    problem = str(error.problem).strip()
    for number, text in list(enumerate(content.splitlines(), 1))[max(0, near - 1) : near + 1]:
        if text.startswith(b"```"):
            return bad_input(f"{path}:{number}", "", "is a Markdown code fence, and not YAML", "remove the ``` lines.")
        if re.search(ODD_SPACE, text.decode(errors="replace")):
            return _odd_space(f"{path}:{number}")
    if "'\\t'" in problem:
        return bad_input(place, "", "YAML allows no tab here", "use spaces.")
    return bad_input(place, "", f"is not valid YAML: {problem}", "check the indentation, colons and quotes there.")


def other_error(path: Path, error: Exception) -> BadInput:
    """On odd input, both libraries fail with errors of every built-in kind."""
    cause = f"is not valid YAML ({str(error) or type(error).__name__:.200})"
    return bad_input(path, "", cause, "correct that value, or quote it.")
