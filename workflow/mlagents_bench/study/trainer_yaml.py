"""Reads a trainer file, or a run's configuration.yaml, with the loader that ML-Agents uses: PyYAML's safe one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.study import yaml_nodes, yamlfile
from mlagents_bench.study.yaml_nodes import CORE, Node
from mlagents_bench.study.yamlfile import Document

PLAIN_TAGS = {"scalar": f"{CORE}str", "sequence": f"{CORE}seq", "mapping": f"{CORE}map"}


def read(path: Path) -> Document:
    """Raises only BadInput."""
    return parse(path, yamlfile.content_of(path))


def parse(path: Path, content: bytes) -> Document:
    """These are the two steps of `yaml.safe_load`. The nodes between them have the lines that messages name."""
    try:
        loader = yaml.SafeLoader(content)
        root = loader.get_single_node()
        yaml_nodes.check(path, root)
        notices = tuple(_repeated_keys(path, root))
        for _, node in yaml_nodes.walk(root):
            if node.tag.startswith(f"{CORE}python/"):  # ML-Agents 0.25 wrote Python's objects into configuration.yaml
                node.tag = PLAIN_TAGS[node.id]
            if node.id == "scalar":
                _check_value(path, loader, node)
        return Document(path, dict(_as_json(loader.construct_document(root))), root, notices)
    except BadInput:
        raise
    except yaml.reader.ReaderError as error:
        raise yaml_nodes.encoding_error(path, error) from error
    except yaml.MarkedYAMLError as error:
        raise yaml_nodes.syntax_error(path, content, error) from error
    except Exception as error:
        raise yaml_nodes.other_error(path, error) from error


def _check_value(path: Path, loader: Any, node: Node) -> None:
    """PyYAML's own error for a value such as `2024-13-45` has no line."""
    try:
        yaml_nodes.whole_characters(str(loader.construct_object(node)))
    except Exception as error:
        raise bad_input(f"{path}:{yaml_nodes.line(node)}", "", *yaml_nodes.unreadable_value(node)) from error


def _as_json(value: Any) -> Any:
    """A copy that shares nothing between aliases. Keys and dates become text, as str() makes them in the trainer."""
    if isinstance(value, dict):
        return {_as_json(str(key)): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    return yaml_nodes.whole_characters(str(value))


def _repeated_keys(path: Path, root: Node) -> Iterator[str]:
    for keys, node in yaml_nodes.walk(root):
        lines: dict[str, int] = {}
        for key, _ in node.value if node.id == "mapping" else ():
            if key.value in lines:
                place = f"{path}:{yaml_nodes.line(key)}: {'.'.join((*keys, key.value))}"
                yield f"{place}: this key is repeated from line {lines[key.value]}; the last value is used."
            lines[key.value] = yaml_nodes.line(key)
