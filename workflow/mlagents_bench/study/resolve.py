"""Resolves a configuration's factors, and writes them into the trainer's settings.

A factor comes from the configuration, else `defaults`, else the trainer file, else mlagents-learn's own default.
"""

from dataclasses import dataclass
from typing import Any

from mlagents_bench import contract
from mlagents_bench.contract import behaviors
from mlagents_bench.errors import choose_from
from mlagents_bench.study import checks, trainer_file, trainers
from mlagents_bench.study.configurations import Entry
from mlagents_bench.study.dotted import merge, without_nulls
from mlagents_bench.study.environment import SOURCES, Environment
from mlagents_bench.study.factors import SETTINGS, Factors
from mlagents_bench.study.model import Goal, Study
from mlagents_bench.study.trainer_file import Checked
from mlagents_bench.study.yamlfile import Document

BEHAVIOR_DEFAULTS = {"trainer_type": "ppo", "threaded": False, "summary_freq": 50_000, "max_steps": 500_000}
HEATUP = "buffer_init_steps"


@dataclass(frozen=True)
class Resolved:
    factors: dict[str, Any]
    trainer: dict[str, Any]
    given: dict[str, Any]  # the factors that the study itself sets


def resolve(entry: Entry, study: Study, trainer: Checked, document: Document) -> Resolved:
    defaults, own = _given(study.defaults), _given(entry.factors)
    given = defaults | own
    given["trainer"] = merge(defaults.get("trainer", {}), own.get("trainer", {}))
    given["environment_parameters"] = defaults.get("environment_parameters", {}) | own.get("environment_parameters", {})
    if HEATUP in (own.get("trainer", {}).get("hyperparameters") or {}) and "heatup_steps" not in own:
        given.pop("heatup_steps", None)  # the configuration's own setting outranks `defaults`
    given["environment"] = _environment(study, [defaults, own], entry, document)
    factors: dict[str, Any] = {"mode": "player", "graphics": False} | given
    if not factors.get("accelerate"):  # false is the same run as one that does not say
        factors.pop("accelerate", None)

    if device := given.get("device", trainer.settings.get("torch_settings", {}).get("device")):
        factors["device"] = device

    ours = {"env_settings": {"max_lifetime_restarts": 0}, "torch_settings": {"device": device or "cpu"}}
    config = merge(trainer.settings, ours | {"engine_settings": {"no_graphics": not factors["graphics"]}})
    for factor, effect in SETTINGS.items():
        if (value := given.get(factor, config[effect.section].get(effect.key, effect.default))) is not None:
            factors[factor] = config[effect.section][effect.key] = value
    if parameters := config.pop("environment_parameters", {}) | given["environment_parameters"]:
        config["environment_parameters"] = parameters

    def settle(settings: dict[str, Any]) -> dict[str, Any]:
        merged = merge(merge(BEHAVIOR_DEFAULTS, trainer.settings.get("default_settings", {})), settings)
        settled = _with_factor(merged, given["trainer"], entry, trainer, document)
        return _with_heatup(settled, given.get("heatup_steps"), entry, document)

    config["behaviors"] = {name: settle(settings) for name, settings in config.get("behaviors", {}).items()}
    if "default_settings" in config:
        default = config["default_settings"] = settle({})
        config["behaviors"] = {name: _cancelling(default, own) for name, own in config["behaviors"].items()}
    factors["threaded"] = any(settings["threaded"] for settings in behaviors(config))
    factors["heatup_steps"] = (behaviors(config)[0].get("hyperparameters") or {}).get(HEATUP)
    if factors["heatup_steps"] is None:
        del factors["heatup_steps"]
    return Resolved(factors, config, given)


def _environment(study: Study, layers: list[dict[str, Any]], entry: Entry, document: Document) -> dict[str, Any]:
    """A factor that names a source replaces the environment, and one that does not changes it."""
    environment = study.environment.model_dump(exclude_none=True)
    for keys in (layer["environment"] for layer in layers if "environment" in layer):
        environment = keys if any(keys.get(source) for source in SOURCES) else merge(environment, keys)
    return checks.check(Environment, environment, document, (*entry.keys, "environment")).model_dump(exclude_none=True)


def _with_heatup(settings: dict[str, Any], steps: int | None, entry: Entry, document: Document) -> dict[str, Any]:
    """From `defaults`, it goes to the algorithms that have one."""
    kind = settings["trainer_type"]
    if steps is not None and HEATUP in trainers.algorithm(kind).hyperparameters:
        return merge(settings, {"hyperparameters": {HEATUP: steps}})
    if entry.factors.heatup_steps is not None:
        fix = "remove it, or set trainer.trainer_type to sac or tf_agents_dqn."
        raise document.error((*entry.keys, "heatup_steps"), f"{kind} has no heat-up", fix)
    return settings


def _given(factors: Factors) -> dict[str, Any]:
    given = {key: value for key, value in factors.model_dump(exclude_unset=True).items() if value is not None}
    if "threaded" in given:
        given["trainer"] = given.get("trainer", {}) | {"threaded": given["threaded"]}
    return given


def _with_factor(
    settings: dict[str, Any], factor: dict[str, Any], entry: Entry, trainer: Checked, document: Document
) -> dict[str, Any]:
    """One behavior's settings under the `trainer` factor, in which null removes a setting."""
    merged = merge(BEHAVIOR_DEFAULTS, without_nulls(merge(settings, factor)))
    kind, inherited = merged["trainer_type"], settings["trainer_type"] or "ppo"
    if (algorithm := trainers.algorithm(kind)).is_plugin:
        return merged
    if algorithm.only:
        asked = [
            (factor, document, (*entry.keys, "trainer")),
            *[(settings, trainer.document, ())] * (kind == inherited),
        ]
        for given, source, under in asked:  # what the file has for another algorithm is dropped
            for keys, known in trainers.unread(given, algorithm.only):
                raise source.error((*under, *keys), f"{kind} has no such setting", choose_from(keys[-1], known))
        return trainers.fitted(merged, algorithm.only) | {"threaded": False}
    for key in [key for key in merged.get("hyperparameters", {}) if key not in algorithm.hyperparameters]:
        cause, fix = f"{kind} has no such hyperparameter", choose_from(key, sorted(algorithm.hyperparameters))
        if key in (factor.get("hyperparameters") or {}):
            raise document.error((*entry.keys, "trainer", "hyperparameters", key), cause, fix)
        if kind == inherited:
            raise trainer.document.error(("hyperparameters", key), cause, fix)
        del merged["hyperparameters"][key]  # the factor changed the algorithm, and this belongs to the file's
    return merged


def _cancelling(default: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The trainer merges default_settings in once more, so what a behavior does without must be null."""
    nested = {key: _cancelling(default[key], own[key]) for key in own if isinstance(default.get(key), dict)}
    return own | nested | {key: None for key in default if key not in own}


def resolve_goal(goal: Goal, trainer: dict[str, Any], document: Document) -> contract.Goal:
    """The goal as the harness reads it, with the lesson that each curriculum must be in."""
    if goal.behavior and "default_settings" not in trainer and goal.behavior not in trainer["behaviors"]:
        cause = f"the trainer file has no behavior {goal.behavior!r}"
        raise document.error(("goal", "behavior"), cause, choose_from(goal.behavior, trainer["behaviors"]))
    curricula = trainer_file.curricula(trainer)
    lessons = {parameter: len(names) - 1 for parameter, names in curricula.items()}
    if goal.lesson is not None:
        chosen = {
            parameter: number
            for parameter, names in curricula.items()
            for number, name in enumerate(names)
            if goal.lesson in (name, str(number))
        }
        if not chosen:
            known = [name for names in curricula.values() for name in names]
            fix = choose_from(goal.lesson, known) if known else "remove it: the trainer file has no curriculum."
            raise document.error(("goal", "lesson"), f"there is no lesson {goal.lesson!r}", fix)
        lessons |= chosen
    return contract.Goal(**goal.model_dump(exclude={"lesson"}), lessons=lessons)
