"""Usage: windows_python.py FOLDER. Installs conda-forge's Python for Windows, from any system.

From 3.12 on, Python asks WMI about the machine, which ends it under Wine 8.
"""

import asyncio
import sys

import rattler

windows = rattler.GenericVirtualPackage(rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0"))
wanted = {"platforms": ["win-64", "noarch"], "virtual_packages": [windows]}
records = asyncio.run(rattler.solve(["conda-forge"], ["python 3.11.*"], **wanted))
# pip, which is for any system, would land in a folder `lib` beside `Lib`. `python -m venv` brings its own.
records = [record for record in records if record.subdir == "win-64"]
asyncio.run(rattler.install(records, sys.argv[1], platform=rattler.Subdir("win-64"), show_progress=False))
