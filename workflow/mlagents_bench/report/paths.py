"""How a page names the files of its results folder. It names no folder above that."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from mlagents_bench import files
from mlagents_bench.store.analysis import Command, spelt


def name_of(results: Path) -> Path:
    return Path(files.legible(Path(os.path.abspath(results)).name))  # noqa: PTH100 (keeps a link's name)


class Paths(NamedTuple):
    results: Path
    page: Path
    is_site: bool  # whose folder may have any name

    @property
    def _start(self) -> Path:
        return Path() if self.is_site else name_of(self.results)

    @property
    def words(self) -> str:
        return f"Paths start at the {'published folder' if self.is_site else f'folder that holds {self._start}'}."

    def command(self, words: Command) -> str:
        return spelt(words, self._start)

    def shown(self, path: str) -> str:
        return (self._start / path).as_posix()

    def link(self, path: str) -> str:
        way = files.way(self.results / path, self.page.parent)
        return Path(way).as_uri() if Path(way).is_absolute() else quote(way)
