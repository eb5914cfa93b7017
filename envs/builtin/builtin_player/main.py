"""The player's command line, which is Unity's."""

import argparse
import json
import logging
import os
from pathlib import Path
from typing import Any

from builtin_player.protocol import Trainer

log = logging.getLogger(__name__)


def main(default_scene: Path) -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    parser.add_argument("--mlagents-port", type=int, required=True)
    parser.add_argument("-nographics", action="store_true")
    parser.add_argument("-logFile", "-logfile", dest="log_file")
    parser.add_argument("--scene", type=Path, default=default_scene, help="the scene's constants")
    parser.add_argument("--screenshot", help="save the last frame to this PNG file")
    parser.add_argument("--step-cost-ms", type=float, default=0, help="compute for so long in each exchange")
    options, _ = parser.parse_known_args()  # a Unity player, too, ignores what it does not know
    log_file = None if options.log_file == "-" else options.log_file
    logging.basicConfig(filename=log_file, level=logging.INFO, format="%(message)s")

    constants = json.loads(options.scene.read_text())
    log.info("mlagents-bench built-in player (not Unity), scene %s", constants["scene"])
    trainer = Trainer(options.mlagents_port, options.step_cost_ms)
    # Each kind imports its own libraries: a stack need not have Panda3D, and a scene need not wait for Gymnasium.
    if constants["scene"] in ("gymnasium", "pettingzoo"):
        from builtin_player.gym.main import main as serve

        account = os.environ.get("MLAGENTS_BENCH_ACCOUNT")
        serve(constants, default_scene.absolute().parent, trainer, Path(account) if account else None)
    else:
        _play_scene(constants, trainer, options)


def _play_scene(constants: dict[str, Any], trainer: Trainer, options: argparse.Namespace) -> None:
    from builtin_player.engine import Engine
    from builtin_player.scenes import SCENES
    from builtin_player.settings import Settings

    seed, areas = trainer.shake_hands()
    settings = Settings()
    scene = SCENES[constants["scene"]](constants, areas, seed, settings)
    engine = Engine(trainer, scene, settings, graphics=not options.nographics)
    engine.run()
    log.info("Ran %d ticks and drew %d frames", engine.ticks, engine.window.frames if engine.window else 0)
    if engine.window:
        engine.window.close(options.screenshot)
