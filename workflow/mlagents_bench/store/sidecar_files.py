"""Recognises sidecar files, such as Unity's .meta, and placeholders, such as Git LFS pointers."""

import re
from contextlib import suppress
from pathlib import Path

HEAD_BYTES = 256
# macOS resource forks, Unity's .meta, Windows' download mark as WSL shows it, checksums, and leftovers of git merges.
SIDECAR = re.compile(r"^\._|(\.meta|[:\uf03a]Zone\.Identifier|\.crc|\.md5|\.sha256|\.orig|\.rej)$")
POINTERS = {
    b"version https://git-lfs": "is a Git LFS pointer; run `git lfs pull`",
    b"/annex/objects/": "is a git-annex pointer; run `git annex get`",
}


def head(path: Path) -> bytes:
    """Reads the first bytes of a file. An unreadable file gives none."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(HEAD_BYTES)
    return b""


def is_sidecar(path: Path) -> bool:
    """Whether a file only holds metadata about another file."""
    return _main_file(path) != path


def placeholder_problem(path: Path, start: bytes) -> str | None:
    """If a file only stands in for one that is not here, says so and says how to get it. `start` is its `head`."""
    if path.is_symlink() and not path.exists():
        return "is a link to a file that is not here; restore that, or under git-annex run `git annex get`"
    if path.name.endswith(".icloud"):
        return "is iCloud's placeholder; download the file in Finder"
    if path.suffix == ".dvc" and not _main_file(path).exists():
        return "is a DVC pointer; run `dvc pull`"
    if is_sidecar(path):
        return None
    return next((problem for prefix, problem in POINTERS.items() if start.startswith(prefix)), None)


def _main_file(path: Path) -> Path:
    return path.with_name(SIDECAR.sub("", path.name).removesuffix(".dvc") or path.name)
