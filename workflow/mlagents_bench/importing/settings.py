"""Reads an imported run's factors and trainer settings from the configuration.yaml that ML-Agents wrote."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from mlagents_bench import store
from mlagents_bench.errors import BadInput
from mlagents_bench.store.manifest import StoredTrainer
from mlagents_bench.study import trainer_yaml
from mlagents_bench.study.dotted import flat, without_nulls
from mlagents_bench.study.factors import KINDS, NUMBERS


@dataclass
class RunSettings:
    """What a run's configuration.yaml says. Each process overwrites that file, so it describes only the last one."""

    factors: dict[str, Any] = field(default_factory=dict)
    trainer: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    problem: str | None = None  # why the file could not be read
    initialized: bool = False  # --initialize-from
    resumed: bool | None = None  # --resume, or None if that is unknown
    inference: bool = False  # --inference

    def for_behavior(self, behavior: str) -> dict[str, Any]:
        """Returns the behavior's trainer settings, or else the default ones."""
        return dict(self.trainer.get("behaviors", {}).get(behavior) or self.trainer.get("default_settings") or {})

    def first_behavior(self) -> dict[str, Any]:
        """Returns the first behavior's trainer settings, under dotted keys."""
        return flat(next(iter(self.trainer.get("behaviors", {}).values()), {}))


def configurations(groups: dict[str, list[RunSettings]]) -> list[store.Configuration]:
    """Describes each named group of repeats by its first run. Trainer settings that differ between runs are factors."""
    values: dict[str, set[str]] = defaultdict(set)
    for run in (run for group in groups.values() for run in group):
        for key, value in run.first_behavior().items():
            values[key].add(repr(value))
    described = []
    for name, (first, *_) in groups.items():
        differing = {key: value for key, value in first.first_behavior().items() if len(values[key]) > 1}
        factors = first.factors | {"trainer": differing} if differing else first.factors
        described.append(store.Configuration(name=name, factors=factors, trainer=first.trainer))
    return described


def read(path: Path | None) -> RunSettings:
    """Reads a configuration.yaml. If it is missing or unreadable, the settings are empty, and the run still imports."""
    if not (path and path.is_file()):
        return RunSettings()
    try:
        return _parse(trainer_yaml.read(path).data)
    except BadInput as refusal:
        return RunSettings(problem=str(refusal).splitlines()[0].removeprefix(f"{path.parent}").strip("/\\."))
    except (AttributeError, TypeError, ValueError, OverflowError):
        return RunSettings(problem=f"{path.name} is not as ML-Agents writes it, so the factors are unknown")


def _parse(data: dict[str, Any]) -> RunSettings:
    env = data.get("env_settings") or {}
    engine = data.get("engine_settings") or {}
    checkpoints = data.get("checkpoint_settings") or {}
    behaviors = data.get("behaviors") or {}
    behaviors = without_nulls(behaviors.get("dictitems", behaviors))  # 0.25 wrote a pickled dictionary

    factors: dict[str, Any] = {}
    for name, effect in NUMBERS.items():
        section = data.get(effect.section) or {}
        if effect.key in section:
            factors[name] = _int64(section[effect.key]) if KINDS[name] is int else float(section[effect.key])
    if "env_path" in env:
        factors["mode"] = "player" if env["env_path"] else "editor"
    if env.get("env_path"):
        factors["environment"] = PureWindowsPath(env["env_path"]).name  # this class reads either kind of slash
        if "no_graphics" in engine:
            factors["graphics"] = not engine["no_graphics"]
    if env.get("env_args"):
        factors["player_args"] = list(map(str, env["env_args"]))
    if device := (data.get("torch_settings") or {}).get("device"):
        factors["device"] = str(device).partition(":")[0]  # cuda:0 becomes cuda
    if threaded := [bool(settings["threaded"]) for settings in behaviors.values() if "threaded" in settings]:
        factors["threaded"] = any(threaded)

    shared = without_nulls({key: data.get(key) for key in ("default_settings", "environment_parameters")})
    trainer = {"behaviors": behaviors, **shared}
    # These two lines raise ValueError or TypeError for anything that study.json could not hold.
    StoredTrainer.model_validate(trainer)
    json.dumps([factors, trainer], allow_nan=False, ensure_ascii=False).encode()
    seed = _int64(env.get("seed", -1))
    return RunSettings(
        factors,
        trainer,
        seed if seed >= 0 else None,
        initialized=bool(checkpoints.get("initialize_from")),
        resumed=bool(checkpoints["resume"] or checkpoints.get("load_model")) if "resume" in checkpoints else None,
        inference=bool(checkpoints.get("inference")),
    )


def _int64(value: Any) -> int:
    number = int(value)
    if abs(number) >= 2**63:
        raise OverflowError(number)
    return number
