"""Which system this is. A user's own Python imports this too."""

import sys

LINUX, WINDOWS, MACOS = (sys.platform == name for name in ("linux", "win32", "darwin"))
