"""Environments as users have them, with real releases of ML-Agents. They are kept in the cache."""

import ast
import asyncio
import shutil
import subprocess

import rattler

from mlagents_bench import files
from mlagents_bench.runtimes import local
from support import write

# What every release imports, and psutil for the harness's choice of ports.
NEEDED = ["attrs", "cattrs<1.7", "cloudpickle", "filelock", "h5py", "pillow", "psutil", "pyyaml", "six"]
VERSIONED = ("mlagents/trainers", "mlagents_envs")
# The first of the two is in value_estimates_key. Until 1.2, the returns overwrite the value estimates in the buffer.
VALUE_CLIPPING = ("mlagents/trainers/buffer.py", "Prefix.RETURNS, name", "Prefix.VALUE_ESTIMATES, name")
FOR_NEWEST_LIBRARIES = [
    ("mlagents/trainers/torch_entities/model_serialization.py", "opset_version=", "dynamo=False, opset_version="),
    ("mlagents/trainers/buffer.py", "np.float = 0", "float = 0"),
    ("mlagents/trainers/trainer/trainer_utils.py", "r[-1] + gamma * value_next", "r[-1] + gamma * np.sum(value_next)"),
    ("mlagents/trainers/training_status.py", "indent=4", "indent=4, default=float"),
    *(
        (f"mlagents/plugins/{name}.py", "importlib_metadata.entry_points()", "{}")  # ML-Agents then takes its defaults
        for name in ("stats_writer", "trainer_type")
    ),
]


def pip(prefix, *arguments):
    subprocess.run([prefix / "bin" / "python", "-m", "pip", "install", "--quiet", *arguments], check=True)


def build(cache, conda, packages, unchecked):
    """Installs from conda-forge, then from PyPI, and then `unchecked` without their dependencies or their limits."""
    prefix = cache / "test-stacks" / files.digest([conda, packages, unchecked])[:16]
    if not (prefix / ".complete").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        solved = rattler.solve(["conda-forge"], [*conda, "pip"], virtual_packages=rattler.VirtualPackage.detect())
        asyncio.run(rattler.install(asyncio.run(solved), prefix, show_progress=False))
        pip(prefix, *NEEDED, *packages)
        pip(prefix, "--no-deps", "--ignore-requires-python", *unchecked)
        (prefix / ".complete").touch()
    return prefix


def release(version):
    return [f"mlagents=={version}", f"mlagents-envs=={version}"]


def release_20(cache):
    """0.30.0 on its oldest Python, with the PyTorch that pip gives it there, and old releases of gRPC and protobuf."""
    conda = ["python 3.8.*", "pytorch 1.8.* cpu*", "numpy 1.21.*", "setuptools <60"]
    packages = ["grpcio==1.27.2", "protobuf==3.12.4", "tensorboard==2.4.1", "onnx==1.12.0", "onnxruntime==1.12.1"]
    return build(cache, conda, packages, release("0.30.0"))


def release_20_as_most_have_it(cache):
    """0.30.0 on Python 3.9 and PyTorch 1.13, with the last gRPC for that Python and the last protobuf that loads."""
    conda = ["python 3.9.*", "pytorch 1.13.* cpu*", "numpy 1.21.*", "setuptools <70"]
    packages = ["grpcio", "protobuf==3.20.3", "tensorboard==2.14.1", "onnx==1.14.1", "onnxruntime==1.16.3"]
    return build(cache, conda, packages, release("0.30.0"))


def newest_libraries(cache):
    """The newest Python and PyTorch that 1.2 allows, with today's gRPC, protobuf and NumPy. It has no ML-Agents.

    Its Pillow is the last with which ML-Agents can read a camera's PNG.
    """
    conda = ["python 3.12.*", "pytorch 2.13.* cpu_generic*", "numpy >=2", "setuptools <81"]
    packages = ["grpcio", "protobuf>=6", "tensorboard", "onnx", "onnxruntime", "pillow<13"]
    return build(cache, conda, packages, ["six"])


def over_ours(prefix, *packages, base=None):
    """A virtual environment that has those in place of the shipped stack's, or of those in `base`."""
    python = (base or local.prefix()) / "bin" / "python3"
    subprocess.run([python, "-m", "venv", "--system-site-packages", "--without-pip", prefix], check=True)
    if packages:
        pip(prefix, "--no-deps", "--ignore-installed", *packages)
    return prefix


def edited(prefix, version, *edits, base=None):
    """A virtual environment with a copy of the shipped ML-Agents. An edit is a file, its old text and its new text."""
    (site,) = over_ours(prefix, base=base).glob("lib/python*/site-packages")
    for source in local.prefix().glob("lib/python3.10/site-packages/mlagents*"):
        shutil.copytree(source, site / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    renumbered = [(f"{package}/__init__.py", '"1.1.0"', f'"{version}"') for package in VERSIONED]
    renumbered.append(("mlagents-1.1.0.dist-info/METADATA", "\nVersion: 1.1.0", f"\nVersion: {version}"))
    for name, old, new in [*renumbered, *edits]:
        text = (site / name).read_text()
        assert old in text, name
        write(site / name, text.replace(old, new, 1))
    return prefix


def like_1_2(prefix, cache):
    """1.1.0 with the change that makes value clipping act, and with what the newest libraries need of it."""
    edited(prefix, "1.2.0", VALUE_CLIPPING, *FOR_NEWEST_LIBRARIES, base=newest_libraries(cache))
    for module in prefix.glob("lib/python*/site-packages/mlagents_envs/communicator_objects/*_pb2.py"):
        if "serialized_pb=" in (source := module.read_text()):
            write(module, regenerated(source))
    return prefix


def regenerated(source):
    """Rewrites a module of an old protoc as a new one would write it. protobuf 4 and later refuse the old form."""
    imports = [line for line in source.splitlines() if line.startswith("from mlagents_envs")]
    (descriptor,) = (node for node in ast.walk(ast.parse(source)) if getattr(node, "arg", None) == "serialized_pb")
    serialized = descriptor.value.args[0].value.encode("latin1")
    return "\n".join(
        [
            "from google.protobuf import descriptor_pool",
            "from google.protobuf.internal import builder",
            *imports,
            f"DESCRIPTOR = descriptor_pool.Default().AddSerializedFile({serialized!r})",
            "builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())",
            "builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, __name__, globals())",
        ]
    )


def add_module(prefix, name, source, entry_points=""):
    (site,) = prefix.glob("lib/python*/site-packages")
    write(site / f"{name}.py", source)
    write(site / f"{name}-1.dist-info" / "METADATA", f"Name: {name}\nVersion: 1\n")
    write(site / f"{name}-1.dist-info" / "entry_points.txt", entry_points)
