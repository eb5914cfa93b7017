"""What Unity, macOS, Windows and git leave beside a file, or in its place."""

import re
from contextlib import suppress
from pathlib import Path

HEAD_BYTES = 256
# Unity; Windows' download mark, as WSL shows it; checksums; and what git's merges leave.
COMPANION = re.compile(r"^\._|(\.meta|[:\uf03a]Zone\.Identifier|\.crc|\.md5|\.sha256|\.orig|\.rej)$")
POINTERS = {
    b"version https://git-lfs": "is a Git LFS pointer; run `git lfs pull`",
    b"/annex/objects/": "is a git-annex pointer; run `git annex get`",
}


def head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(HEAD_BYTES)
    return b""


def _described(path: Path) -> Path:
    return path.with_name(COMPANION.sub("", path.name).removesuffix(".dvc") or path.name)


def is_companion(path: Path) -> bool:
    return _described(path) != path


def absence(path: Path, start: bytes) -> str | None:
    """If the file only stands for one that is not here: what it is, and how to get that one."""
    if path.is_symlink() and not path.exists():
        return "is a link to a file that is not here; restore that, or under git-annex run `git annex get`"
    if path.name.endswith(".icloud"):
        return "is iCloud's placeholder; download the file in Finder"
    if path.suffix == ".dvc" and not _described(path).exists():
        return "is a DVC pointer; run `dvc pull`"
    return (
        None if is_companion(path) else next((text for mark, text in POINTERS.items() if start.startswith(mark)), None)
    )
