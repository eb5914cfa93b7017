#!/usr/bin/env python3
"""A double of the Unity Editor for Windows and macOS. It "builds" a copy of the folder that DOUBLE_BUILD names."""

import argparse
import os
import runpy
import shutil
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("-batchmode", "-nographics", "-quit"):
    parser.add_argument(flag, action="store_true")
for option in "projectPath buildTarget executeMethod logFile benchOutput benchScene benchAssemble benchSignals".split():  # noqa: SIM905
    parser.add_argument(f"-{option}")
parser.add_argument("--mlagents-port")
given, built = parser.parse_args(), Path(os.environ["DOUBLE_BUILD"])
assert Path(given.projectPath, "Assets/MlagentsBench/Editor", f"{given.executeMethod.split('.')[1]}.cs").exists()

if given.executeMethod == "MlagentsBench.Play.Run":
    Path(given.benchSignals, "editor.ready").touch()
    while not Path(given.benchSignals, "editor.play").exists():
        time.sleep(0.05)
    runpy.run_path(os.environ["DOUBLE_PLAYER"], run_name="__main__")
else:
    assert given.quit and given.buildTarget == {"win32": "Win64", "darwin": "OSXUniversal"}[sys.platform]
    shutil.copytree(built, Path(given.benchOutput).parent)
    print("mlagents-bench: build succeeded")
