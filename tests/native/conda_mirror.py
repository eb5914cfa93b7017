"""Usage: conda_mirror.py FOLDER. Copies the conda packages of the Windows stack there, as a channel.

Wine 8 fails on a certificate whose revocation cannot be looked up, as behind a company's proxy.
"""

import os
import sys
import urllib.request
from pathlib import Path

import rattler

from mlagents_bench import assets, files

channel = rattler.Channel(os.environ.get("MLAGENTS_BENCH_CONDA_CHANNEL") or "conda-forge").base_url.rstrip("/")
for name in (assets.PINS / "mlagents.win-64.conda.txt").read_text().split()[::2]:
    if not (path := Path(sys.argv[1], name)).exists():
        with files.atomic_write(path) as part:
            urllib.request.urlretrieve(f"{channel}/{name}", part)
