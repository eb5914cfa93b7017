"""The player for a Gymnasium or PettingZoo environment. harness/gym.py reads the account that it leaves."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from builtin_player.gym import Refused, pettingzoo_source, source
from builtin_player.protocol import Closed, TooLarge, Trainer

SPECS, FAULT = "gymnasium-specs.json", "gymnasium-fault.json"
GAME_MAKERS = {"gymnasium": source.game_maker, "pettingzoo": pettingzoo_source.game_maker}


def main(scene: dict[str, Any], player: Path, trainer: Trainer, account: Path | None) -> None:
    """`account` is a folder for the environment's specs, and for what went wrong."""

    def tell(name: str, facts: dict[str, Any]) -> None:
        if account:
            (account / name).write_text(json.dumps(facts))

    try:
        source.enter(player)
        make = GAME_MAKERS[scene["scene"]](scene)
        from builtin_player.gym.bridge import Bridge  # it imports Gymnasium, which `enter` has to precede

        with suppress(Closed):
            seed, areas = trainer.shake_hands()
            trainer.await_reset()  # before anything can fail: until now, the trainer would not notice that we died
            bridge = Bridge(scene, make, areas, seed)
            versions = {name: sys.modules[name].__version__ for name in ("gymnasium", scene["scene"])}
            tell(SPECS, {"behaviors": bridge.roster.describe(), "versions": versions})
            bridge.serve(trainer)
    except Refused as refusal:
        cause, fix = refusal.args
        cause += source.users_line(refusal.__cause__, player)
        trace = source.users_traceback(refusal.__cause__, player) if refusal.__cause__ else ""
        tell(FAULT, {"cause": cause, "fix": fix, "traceback": trace})
        sys.exit(f"{trace}{cause}")
    except TooLarge as error:
        cause = f"its observations are too large for one message to the trainer ({error})"
        tell(FAULT, {"cause": cause, "fix": "use fewer areas, or smaller observations.", "traceback": ""})
        sys.exit(cause)
    except Exception as error:
        trace = source.users_traceback(error, player)
        tell(FAULT, {"cause": f"it raised {source.summary(error)}", "traceback": trace})
        sys.exit(trace)
