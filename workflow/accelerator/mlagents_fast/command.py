"""The `mlagents-fast` command.

This module must load on Python 3.8 and beside any ML-Agents, or none, so that it can say what is wrong.
That is why its other imports come after the version check.
"""

import importlib.metadata
import sys
from functools import partial

SUPPORTED_VERSION = "1.1.0"


def check_version() -> None:
    """Exits with a message unless the supported version of ML-Agents is installed."""
    try:
        found = f"mlagents {importlib.metadata.version('mlagents')}"
    except importlib.metadata.PackageNotFoundError:
        found = "no mlagents"
    if found != f"mlagents {SUPPORTED_VERSION}":
        sys.exit(
            f"mlagents-fast works with mlagents {SUPPORTED_VERSION}, and {sys.executable} has {found}.\n"
            f"Fix: install it beside mlagents=={SUPPORTED_VERSION}, in Python 3.10.12; or train with mlagents-learn."
        )


def install() -> None:
    """Patches `mlagents.trainers.learn`, so that it trains with mlagents-fast's environment manager and trainers."""
    check_version()
    from mlagents.trainers import learn

    from mlagents_fast.devices import keep_tensors_on_chosen_device
    from mlagents_fast.factory import FastTrainerFactory
    from mlagents_fast.learners.adam import skip_compiler_import
    from mlagents_fast.rollout.env_manager import FastEnvManager
    from mlagents_fast.transport.player import LaunchOptions

    skip_compiler_import()
    keep_tensors_on_chosen_device()
    # A plugin would not do: ML-Agents' plugins can replace a trainer, but not the environment manager.
    learn.create_environment_factory = LaunchOptions
    learn.SubprocessEnvManager = FastEnvManager
    learn.TrainerFactory = FastTrainerFactory


def main() -> None:
    """Runs `mlagents-learn` on the fast path, with one more option: `--listen`."""
    install()
    from mlagents.trainers import learn

    from mlagents_fast.transport.addresses import parse_address
    from mlagents_fast.transport.player import LaunchOptions

    learn.parser.add_argument(
        "--listen",
        type=parse_address,
        metavar="ADDRESS",
        help="An IP address on which to accept the game's connection, besides loopback. 0.0.0.0 is every interface, "
        "as a trainer in a container needs for an Editor outside it. The connection has no authentication.",
    )
    learn.create_environment_factory = partial(LaunchOptions, listen=learn.parser.parse_args().listen)
    learn.main()
