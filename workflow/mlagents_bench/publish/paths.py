"""Finds, in any text, the paths that say where something lies on the user's disks."""

import re
from collections.abc import Callable

ROOT_FOLDERS = "mnt|media|home|Users|Volumes|srv|opt|tmp|var|scratch"
START = re.compile(
    rf"""
    (?P<url>\b(?!(?:file|smb|nfs):)[A-Za-z][\w+.-]+://[^\s"']*)  # passed over
    | \b(?:file|smb|nfs):/+
    | (?<!\w)[A-Za-z]:[\\/]+
    | (?<![\w.\\/])(?:\\{{2,}}(?=[\w.?$-]+\\)|//(?=[\w.$-]+/))  # a share
    | (?<![\w.\\/])(?:\.[\\/]+)?(?:(?:\.\.[\\/]+){{2,}}|\.\.[\\/]+(?=(?:{ROOT_FOLDERS})[\\/]))
    | (?<![\w.\\/*~+%)\]}}<>-])(?P<posix>/)(?=[\w.$@\#\[(])
    """,
    re.VERBOSE,
)
# A path may hold spaces, so what ends one depends on what stands before it.
END_OF_VALUE = re.compile(r"""'(?!\w)|"|\n|,\s+[\w.]+=|[;:]\s|\s--?[A-Za-z][^\\/]*$|$""")
WORD = r"""(?:[^\s\\/"']|'(?=\w))+"""
INNER = rf"{WORD}(?: {WORD}){{0,3}}[\\/]+"
IN_PROSE = re.compile(rf"(?:{INNER})*(?:{WORD}(?:(?<![.,;:]) (?![a-z(]){WORD})*)?")
FILE_THEN_PROSE = re.compile(r"(.*?\w\.[a-z]\w*(?::\w+)?) [a-z][^\\/]*")


def replaced(text: str, replacement: Callable[[str], str]) -> str:
    """Absolute paths of any system, and relative ones that climb out of the folder above the study's."""
    parts, done, position = [], 0, 0
    while found := START.search(text, position):
        position = found.end()
        if not found["url"] and (end := _end(text, found)):
            parts += [text[done : found.start()], replacement(text[found.start() : end])]
            done = position = end
    return "".join([*parts, text[done:]])


def _end(text: str, start: re.Match[str]) -> int | None:
    before = text[: start.start()]
    if before[-1:] in ('"', "'"):
        closing = r'\\"' if before.endswith('\\"') else '"' if before[-1] == '"' else r"'(?!\w)"
        if close := re.compile(closing).search(text, start.end()):
            return close.start()
    if before[-1:] in ("", "="):
        stop = END_OF_VALUE.search(text, start.end())
        assert stop
        file = FILE_THEN_PROSE.fullmatch(text, start.end(), stop.start())
        in_nested_json = stop[0] == '"' and before[: before.rfind('"') + 1].endswith('\\"')
        return file.end(1) if file else stop.start() - in_nested_json
    rest = IN_PROSE.match(text, start.end())
    assert rest
    if start["posix"] and not re.match(r"[^,;/]*/", rest[0]):
        return None  # such as "steps /s"
    return start.end() + len(rest[0].rstrip(".,;:)]}"))
