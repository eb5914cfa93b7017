"""An imported run's factors, from the configuration.yaml that the trainer wrote."""

import json
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from mlagents_bench.errors import BadInput
from mlagents_bench.store import manifest_shape
from mlagents_bench.study import trainer_yaml
from mlagents_bench.study.dotted import flat, without_nulls
from mlagents_bench.study.factors import KINDS, NUMBERS


@dataclass
class Settings:
    factors: dict[str, Any] = field(default_factory=dict)
    trainer: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    problem: str | None = None
    # Of the last process that ended in good order: each writes the file anew.
    initialized: bool = False
    resumed: bool | None = None
    inference: bool = False

    def of(self, behavior: str) -> dict[str, Any]:
        return dict(self.trainer.get("behaviors", {}).get(behavior) or self.trainer.get("default_settings") or {})

    @property
    def flat(self) -> dict[str, Any]:
        """The first behavior's settings, under dotted keys."""
        return flat(next(iter(self.trainer.get("behaviors", {}).values()), {}))

    def only(self, keys: set[str]) -> dict[str, Any]:
        chosen = {key: value for key, value in self.flat.items() if key in keys}
        return {"trainer": chosen} if chosen else {}


def differences(runs: list[Settings]) -> set[str]:
    """The settings in which the runs that have them do not all agree."""
    seen: dict[str, set[str]] = {}
    for run in runs:
        for key, value in run.flat.items():
            seen.setdefault(key, set()).add(repr(value))
    return {key for key, values in seen.items() if len(values) > 1}


def read(path: Path | None) -> Settings:
    if not (path and path.is_file()):
        return Settings()
    try:
        return _settings(trainer_yaml.read(path).data)
    except BadInput as refusal:
        return Settings(problem=str(refusal).splitlines()[0].removeprefix(f"{path.parent}").strip("/\\."))
    except (AttributeError, TypeError, ValueError, OverflowError):
        return Settings(problem=f"{path.name} is not as ML-Agents writes it, so the factors are unknown")


def _settings(data: dict[str, Any]) -> Settings:
    env, engine = data.get("env_settings") or {}, data.get("engine_settings") or {}
    behaviors = data.get("behaviors") or {}
    behaviors = without_nulls(behaviors.get("dictitems", behaviors))  # 0.25 wrote a pickled dictionary
    factors: dict[str, Any] = {}
    for name, effect in NUMBERS.items():
        if effect.key in (section := data.get(effect.section) or {}):
            factors[name] = (_whole if KINDS[name] is int else float)(section[effect.key])
    if "env_path" in env:
        factors["mode"] = "player" if env["env_path"] else "editor"
    if env.get("env_path"):
        factors["environment"] = PureWindowsPath(env["env_path"]).name  # reads either kind of slash
        factors |= {"graphics": not engine["no_graphics"]} if "no_graphics" in engine else {}
    if env.get("env_args"):
        factors["player_args"] = list(map(str, env["env_args"]))
    if device := (data.get("torch_settings") or {}).get("device"):
        factors["device"] = str(device).partition(":")[0]  # cuda:0 is the first GPU
    if threaded := [bool(settings["threaded"]) for settings in behaviors.values() if "threaded" in settings]:
        factors["threaded"] = any(threaded)
    trainer = without_nulls({key: data.get(key) for key in ("default_settings", "environment_parameters")})
    trainer = {"behaviors": behaviors, **trainer}
    manifest_shape.Trainer.model_validate(trainer)  # what cannot be stored, ML-Agents has not written
    json.dumps([factors, trainer], allow_nan=False, ensure_ascii=False).encode()
    seed, checkpoints = _whole(env.get("seed", -1)), data.get("checkpoint_settings") or {}
    return Settings(
        factors,
        trainer,
        seed if seed >= 0 else None,
        initialized=bool(checkpoints.get("initialize_from")),
        resumed=bool(checkpoints["resume"] or checkpoints.get("load_model")) if "resume" in checkpoints else None,
        inference=bool(checkpoints.get("inference")),
    )


def _whole(value: Any) -> int:
    if abs(number := int(value)) >= 2**63:
        raise OverflowError(number)
    return number
