"""Collects the files and settings that an image is built from. Docker and Apptainer use the same ones."""

import os
import re
import shutil
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import certifi

from mlagents_bench import assets, files
from mlagents_bench.runtimes import stack

VARIABLES = ("PIP_INDEX_URL", "MLAGENTS_BENCH_CONDA_CHANNEL", "http_proxy", "https_proxy", "no_proxy")


def base_image() -> str:
    """Reads the base image's name from the Dockerfile."""
    return str(re.findall(r"^ARG BASE=(.+)", assets.DOCKERFILE.read_text(), re.MULTILINE)[0])


def _sources(name: str, recipe: Path) -> dict[str, Path]:
    shared = [recipe.with_name("install-stack"), recipe.with_name("install-system"), assets.PINS / "installer.txt"]
    return stack.pins(name) | {path.name: path for path in (recipe, stack.INSTALLER, *shared)}


def digest(name: str, recipe: Path) -> str:
    """Hashes everything that the image of the stack `name` is built from. `recipe` is its Dockerfile or .def file."""
    return files.digest_files(_sources(name, recipe))


def variables() -> list[str]:
    """Lists the names of the mirror and proxy variables that are set on this host."""
    return [name for known in VARIABLES for name in {known, known.upper()} if name in os.environ]


def trusted_certificates() -> list[Path]:
    """Lists the CA certificates that this host trusts, whether it keeps them as a bundle or a folder."""
    system = ssl.get_default_verify_paths()
    bundles = [certifi.where(), system.cafile, os.environ.get("PIP_CERT")]
    hashed = sorted(Path(system.capath).glob("*.[0-9]")) if system.capath else []
    return [path for path in (*map(Path, filter(None, bundles)), *hashed) if path.is_file()]


@contextmanager
def context(name: str, recipe: Path) -> Iterator[Path]:
    """Yields a temporary build context with every file that the image needs."""
    with tempfile.TemporaryDirectory() as folder:
        for file_name, path in _sources(name, recipe).items():
            shutil.copyfile(path, Path(folder, file_name))
        Path(folder, "ca.pem").write_bytes(b"\n".join(path.read_bytes() for path in trusted_certificates()))
        yield Path(folder)
