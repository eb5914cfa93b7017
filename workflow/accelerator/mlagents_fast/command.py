"""`mlagents-fast`. This file must run beside any ML-Agents, or none, to say what is wrong."""

import importlib.metadata
import sys
from functools import partial

SUPPORTED = "1.1.0"


def check_version() -> None:
    try:
        found = f"mlagents {importlib.metadata.version('mlagents')}"
    except importlib.metadata.PackageNotFoundError:
        found = "no mlagents"
    if found != f"mlagents {SUPPORTED}":
        sys.exit(
            f"mlagents-fast works with mlagents {SUPPORTED}, and {sys.executable} has {found}.\n"
            f"Fix: install it beside mlagents=={SUPPORTED}, in Python 3.10.12; or train with mlagents-learn."
        )


def install() -> None:
    """From here on, `mlagents.trainers.learn` takes the fast path."""
    check_version()
    from mlagents.trainers import learn

    from mlagents_fast.adam import without_the_compiler
    from mlagents_fast.devices import keep_tensors_on_chosen_device
    from mlagents_fast.factory import Factory
    from mlagents_fast.player import Launch
    from mlagents_fast.players import Players

    without_the_compiler()
    keep_tensors_on_chosen_device()
    # ML-Agents' plugins can replace a trainer, but not what steps the players.
    learn.create_environment_factory, learn.SubprocessEnvManager, learn.TrainerFactory = Launch, Players, Factory


def main() -> None:
    install()
    from mlagents.trainers import learn

    from mlagents_fast.addresses import parse_address
    from mlagents_fast.player import Launch

    learn.parser.add_argument(
        "--listen",
        type=parse_address,
        metavar="ADDRESS",
        help="An IP address on which to accept the game's connection, besides loopback. 0.0.0.0 is every interface, "
        "as a trainer in a container needs for an Editor outside it. The connection has no authentication.",
    )
    learn.create_environment_factory = partial(Launch, listen=learn.parser.parse_args().listen)
    learn.main()
