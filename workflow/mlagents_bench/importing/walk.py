"""Lists the folders under some paths, each once, and under its own name where links lead to it too."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from pathlib import Path

from mlagents_bench.store import events

CACHES = {"node_modules", "site-packages", "__pycache__"}
PassOver = Callable[[Path, str], None]


def _is_a_cache(folder: Path) -> bool:
    """Unity's Library alone has 100,000 files, and macOS has one in each home. A run may have any of these names."""
    owned = folder.name == "Library" and any((folder.parent / n).is_dir() for n in ("ProjectSettings", "Applications"))
    if not (owned or folder.name in CACHES or folder.name.startswith(".") or folder == Path.home() / "Library"):
        return False
    return not any(any(folder.glob(f"{below}{events.PATTERN}")) for below in ("", "*/"))


def folders(paths: list[Path], pass_over: PassOver) -> Iterator[tuple[Path, list[Path]]]:
    """Each with its files. Links come last, when their targets are known."""
    seen: set[str] = set()
    waiting = deque(path.resolve() for path in paths if path.is_dir())
    loose = [path.resolve() for path in paths if not path.is_dir()]

    def is_new(path: Path) -> bool:
        new = (real := os.path.realpath(path)) not in seen
        seen.add(real)
        if not new and path.is_symlink():
            pass_over(path, "is a link to what is imported under its own name")
        return new

    def unreadable(error: OSError) -> None:
        pass_over(Path(error.filename), f"cannot be read ({error.strerror})")

    while waiting:
        top = waiting.popleft()
        for name, inner, names in os.walk(top, onerror=unreadable) if is_new(top) else ():
            below = [Path(name, folder) for folder in sorted(inner) if not _is_a_cache(Path(name, folder))]
            waiting += [folder for folder in below if folder.is_symlink()]
            inner[:] = [folder.name for folder in below if not folder.is_symlink() and is_new(folder)]
            # macOS leaves a "._" companion beside each file that it copies to a foreign disk or into an archive.
            files = [Path(name, file) for file in sorted(names) if not file.startswith("._")]
            files = [file for file in files if not (file.is_fifo() or file.is_char_device())]  # reading would block
            links = {file for file in files if file.is_symlink() and not file.match(events.PATTERN)}
            loose += sorted(links)
            yield Path(name), [f for f in files if f not in links and (is_new(f) or f.match(events.PATTERN))]
    together: dict[Path, list[Path]] = defaultdict(list)
    for file in filter(is_new, loose):
        together[file.parent].append(file)
    yield from together.items()
