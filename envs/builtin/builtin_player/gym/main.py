"""The player for a Gymnasium environment. Its other half is harness/gym.py, which reads the account that it leaves."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from builtin_player.gym import Refused, source
from builtin_player.protocol import Closed, Trainer

SPECS, FAULT = "gymnasium-specs.json", "gymnasium-fault.json"


def main(named: dict[str, Any], player: Path, trainer: Trainer, account: Path | None) -> None:
    """`account` is a folder for the environment's specs, and for what went wrong."""

    def tell(name: str, facts: dict[str, Any]) -> None:
        if account:
            (account / name).write_text(json.dumps(facts))

    try:
        source.enter(player)
        make = source.maker(named)
        from builtin_player.gym.bridge import Bridge  # it imports Gymnasium, which `enter` has to precede

        with suppress(Closed):
            seed, areas = trainer.shake_hands()
            trainer.await_reset()  # before anything can fail: until now, the trainer would not notice that we died
            bridge = Bridge(named["behavior"], make, areas, seed)
            tell(SPECS, bridge.describe())
            bridge.serve(trainer)
    except Refused as refusal:
        cause, fix = refusal.args
        cause += source.users_line(refusal.__cause__, player)
        trace = source.users_traceback(refusal.__cause__, player) if refusal.__cause__ else ""
        tell(FAULT, {"cause": cause, "fix": fix, "traceback": trace})
        sys.exit(f"{trace}{cause}")
    except Exception as error:
        trace = source.users_traceback(error, player)
        tell(FAULT, {"cause": f"it raised {source.summary(error)}", "traceback": trace})
        sys.exit(trace)
