"""Lists the folders under some paths. Each comes once, and under its own name even if links also lead to it."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from pathlib import Path

from mlagents_bench.store import events

CACHE_NAMES = {"node_modules", "site-packages", "__pycache__"}


def _is_cache(folder: Path) -> bool:
    """Tells whether a folder is not worth searching. Unity's Library alone has 100,000 files."""
    is_cache = folder.name in CACHE_NAMES or folder.name.startswith(".")
    if folder.name == "Library":  # of a Unity project, or of macOS
        siblings = (folder.parent / "ProjectSettings", folder.parent / "Applications")
        is_cache = folder.parent == Path.home() or any(sibling.is_dir() for sibling in siblings)
    # A run may have any of these names.
    return is_cache and not any(folder.glob(events.PATTERN)) and not any(folder.glob(f"*/{events.PATTERN}"))


def folders(paths: list[Path], skip: Callable[[Path, str], None]) -> Iterator[tuple[Path, list[Path]]]:
    """Yields each folder with its files. `skip` is called with each path that is left out, and the reason.

    Links are followed last, when it is known whether their targets have been listed already.
    """
    seen: set[str] = set()
    waiting = deque(path.resolve() for path in paths if path.is_dir())
    single_files = [path.resolve() for path in paths if not path.is_dir()]

    def first_visit(path: Path) -> bool:
        real_path = os.path.realpath(path)
        is_new = real_path not in seen
        seen.add(real_path)
        if not is_new and path.is_symlink():
            skip(path, "is a link to something that is imported under its own name")
        return is_new

    def unreadable(error: OSError) -> None:
        skip(Path(error.filename), f"cannot be read ({error.strerror})")

    while waiting:
        top = waiting.popleft()
        if not first_visit(top):
            continue
        for parent, folder_names, file_names in os.walk(top, onerror=unreadable):
            subfolders = [Path(parent, name) for name in sorted(folder_names) if not _is_cache(Path(parent, name))]
            waiting += [folder for folder in subfolders if folder.is_symlink()]
            folder_names[:] = [folder.name for folder in subfolders if not folder.is_symlink() and first_visit(folder)]
            files = []
            for file in (Path(parent, name) for name in sorted(file_names)):
                # macOS leaves a "._" file beside each file that it copies elsewhere. Reading a pipe would block.
                if file.name.startswith("._") or file.is_fifo() or file.is_char_device():
                    continue
                is_event_file = file.match(events.PATTERN)  # it stays with its folder, even if it is a link
                if file.is_symlink() and not is_event_file:
                    single_files.append(file)
                elif first_visit(file) or is_event_file:
                    files.append(file)
            yield Path(parent), files
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for file in filter(first_visit, single_files):
        by_folder[file.parent].append(file)
    yield from by_folder.items()
