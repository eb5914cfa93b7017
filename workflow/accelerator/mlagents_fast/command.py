"""The `mlagents-fast` command.

This module must load beside any ML-Agents, or none, so that it can say what is wrong. That is why its other imports
come after the version check.
"""

from __future__ import annotations

import inspect
import itertools
import sys
from typing import Any

from mlagents_fast import self_check, versions
from mlagents_fast.transport.addresses import Address, parse_address


def install(listen: Address | None = None, adaptive: bool = False) -> None:
    """Patches `mlagents.trainers.learn`, so that it trains with mlagents-fast's environment manager and trainers.

    Args:
        listen: An address on which to accept the game's connection, besides loopback.
        adaptive: Whether to use the adaptive learner for each behavior to which it applies.
    """
    versions.require_mlagents()
    from mlagents.trainers import learn

    from mlagents_fast.checkpoints import load_without_gpu
    from mlagents_fast.devices import keep_tensors_on_chosen_device
    from mlagents_fast.factory import FastTrainerFactory, show_specs_to_factory
    from mlagents_fast.learners.adam import skip_compiler_import
    from mlagents_fast.reporting import report_while_training
    from mlagents_fast.rollout.env_manager import FastEnvManager
    from mlagents_fast.transport.player import LaunchOptions

    FastTrainerFactory.adaptive = adaptive
    if learn.SubprocessEnvManager is FastEnvManager:
        return
    stock_signature = inspect.signature(learn.create_environment_factory)  # it differs between releases

    def launch_options(*args: Any, **kwargs: Any) -> LaunchOptions:
        return LaunchOptions(**stock_signature.bind(*args, **kwargs).arguments, listen=listen)

    skip_compiler_import()
    keep_tensors_on_chosen_device()
    load_without_gpu()
    report_while_training()
    show_specs_to_factory()
    # A plugin would not do: ML-Agents' plugins can replace a trainer, but not the environment manager.
    learn.create_environment_factory = launch_options
    learn.SubprocessEnvManager = FastEnvManager
    learn.TrainerFactory = FastTrainerFactory


def main() -> None:
    """Runs `mlagents-learn` on the fast path, with three more options: `--adaptive`, `--listen` and `--version`."""
    own_arguments = itertools.takewhile(lambda argument: argument != "--env-args", sys.argv[1:])
    if "--version" in own_arguments:  # ML-Agents' parser may be missing, and takes seconds to import
        print(versions.version_line())
        return
    versions.require_mlagents()
    from mlagents.trainers import learn

    learn.parser.add_argument("--version", action="version", version=versions.version_line())
    learn.parser.add_argument(
        "--adaptive",
        action="store_true",
        help="Learn with an off-policy algorithm that needs far fewer steps, and ignores the hyperparameters. It keeps "
        "the rewards, gamma, the network's size, the curriculum and max_steps, and exports the same kind of model.",
    )
    learn.parser.add_argument(
        "--listen",
        type=parse_address,
        metavar="ADDRESS",
        help="An IP address on which to accept the game's connection, besides loopback. 0.0.0.0 is every interface, "
        "as a trainer in a container needs for an Editor outside it. The connection has no authentication.",
    )
    options = learn.parse_command_line()
    arguments = learn.parser.parse_args()
    if fallback := self_check.fallback_message(options):
        if arguments.adaptive:  # the stock code would train another kind of model, and misread an adaptive checkpoint
            sys.exit(f"mlagents-fast: --adaptive cannot run beside this ML-Agents. Without it, you get:\n{fallback}")
        learn.logger.warning(fallback)
    else:
        install(arguments.listen, arguments.adaptive)
    learn.run_cli(options)
