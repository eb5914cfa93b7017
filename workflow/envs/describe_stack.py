"""Run by a user's own Python, from 3.8 on. Prints what it holds as JSON, and imports none of that."""

import hashlib
import json
import re
import sys
from importlib import metadata, util
from pathlib import Path

packages, modules = {}, {"mlagents", "mlagents_envs"}
for distribution in metadata.distributions():
    name = re.sub(r"[-_.]+", "-", distribution.metadata["Name"] or "").lower()
    if name and name not in packages:  # the first on the path is the one that is imported
        packages[name] = distribution.version
        plugins = [point for point in distribution.entry_points if point.group.startswith("mlagents.")]
        modules.update(re.split("[.:]", point.value)[0] for point in plugins)

# A version says little of a checkout, or of a file that was patched in place.
digest = hashlib.sha256()
for module in sorted(modules):
    if found := util.find_spec(module):
        folders = [Path(folder) for folder in found.submodule_search_locations or ()]
        for path in [path for folder in folders for path in sorted(folder.rglob("*.py"))] or [Path(found.origin or "")]:
            digest.update(path.read_bytes() if path.is_file() else b"")

has_plugins = bool(modules - {"mlagents", "mlagents_envs"})
version = ".".join(map(str, sys.version_info[:3]))
print(json.dumps({"version": version, "packages": packages, "sources": digest.hexdigest(), "has_plugins": has_plugins}))
