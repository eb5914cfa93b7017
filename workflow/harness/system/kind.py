"""Which operating system this is. A user's own Python imports this too."""

import sys

LINUX = sys.platform == "linux"
WINDOWS = sys.platform == "win32"
MACOS = sys.platform == "darwin"
