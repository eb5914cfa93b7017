"""ML-Agents' own defaults, so that a default that is written out compares equal to one that is left out.

They never go into a spec: the trainer decides whatever the user leaves out. A test compares them with the trainer's.
"""

from typing import Any

from mlagents_bench.contract import Settings
from mlagents_bench.study.dotted import merge, without_nulls

NETWORK = {
    "normalize": False,
    "hidden_units": 128,
    "num_layers": 2,
    "vis_encode_type": "simple",
    "goal_conditioning_type": "hyper",
    "deterministic": False,
}
MEMORY = {"sequence_length": 64, "memory_size": 128}
ON_POLICY = {
    "batch_size": 1024,
    "buffer_size": 10240,
    "learning_rate": 3e-4,
    "learning_rate_schedule": "linear",
    "beta": 5e-3,
    "epsilon": 0.2,
    "lambd": 0.95,
    "num_epoch": 3,
}
SAC = {
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_rate": 3e-4,
    "learning_rate_schedule": "constant",
    "buffer_init_steps": 0,
    "tau": 0.005,
    "steps_per_update": 1.0,
    "save_replay_buffer": False,
    "init_entcoef": 1.0,
}
HYPERPARAMETERS: dict[str, Settings] = {"ppo": ON_POLICY | {"shared_critic": False}, "poca": ON_POLICY, "sac": SAC}
SIGNAL = {"gamma": 0.99, "strength": 1.0}
SIGNALS: dict[str, Settings] = {
    "curiosity": {"learning_rate": 3e-4},
    "rnd": {"learning_rate": 1e-4},
    "gail": {"learning_rate": 3e-4, "use_actions": False, "use_vail": False},
}
SELF_PLAY = {
    "save_steps": 20_000,
    "swap_steps": 2000,
    "window": 10,
    "play_against_latest_model_ratio": 0.5,
    "initial_elo": 1200.0,
}
CLONING = {"steps": 0, "strength": 1.0, "samples_per_update": 0}
BEHAVIOR = {
    "trainer_type": "ppo",
    "checkpoint_interval": 500_000,
    "keep_checkpoints": 5,
    "even_checkpoints": False,
    "max_steps": 500_000,
    "time_horizon": 64,
    "summary_freq": 50_000,
    "threaded": False,
}
ENGINE = {"quality_level": 5, "target_frame_rate": -1, "capture_frame_rate": 60}  # the other keys are factors
SAMPLERS: dict[str, Settings] = {
    "constant": {"value": 0.0},
    "uniform": {"min_value": 0.0, "max_value": 1.0},
    "gaussian": {"mean": 1.0, "st_dev": 1.0},
    "multirangeuniform": {"intervals": [[0.0, 1.0]]},
}
CRITERIA = {
    "measure": "reward",
    "min_lesson_length": 0,
    "signal_smoothing": True,
    "threshold": 0.0,
    "require_reset": False,
}


def with_defaults(trainer: Settings) -> Settings:
    """Fills in every default, as ML-Agents does. A value of the wrong type is left unchanged."""
    complete: Settings = {"debug": False} | trainer
    inherited: Settings = {}
    if "default_settings" in trainer:
        inherited = complete["default_settings"] = _behavior(trainer["default_settings"])
    complete["behaviors"] = {
        name: _behavior(merge(inherited, own)) for name, own in trainer.get("behaviors", {}).items()
    }
    complete["engine_settings"] = _filled(ENGINE, trainer.get("engine_settings", {}))
    parameters = trainer.get("environment_parameters")
    if isinstance(parameters, dict):
        complete["environment_parameters"] = {name: _parameter(name, value) for name, value in parameters.items()}
    return complete


def _filled(defaults: Settings, given: Any) -> Any:
    return defaults | given if isinstance(given, dict) else given


def _behavior(given: Settings) -> Settings:
    behavior: Settings = BEHAVIOR | without_nulls(given)
    behavior["hyperparameters"] = _hyperparameters(str(behavior["trainer_type"]), behavior.get("hyperparameters", {}))
    behavior["network_settings"] = _network(behavior.get("network_settings", {}))
    signals = behavior.get("reward_signals", {"extrinsic": {}})
    if isinstance(signals, dict):
        behavior["reward_signals"] = {name: _signal(name, signal) for name, signal in signals.items()}
    if isinstance(behavior.get("self_play"), dict):
        self_play = behavior["self_play"] = SELF_PLAY | behavior["self_play"]
        self_play.setdefault("team_change", 5 * self_play["save_steps"])
    if "behavioral_cloning" in behavior:
        behavior["behavioral_cloning"] = _filled(CLONING, behavior["behavioral_cloning"])
    return behavior


def _hyperparameters(algorithm: str, given: Any) -> Any:
    if algorithm not in HYPERPARAMETERS or not isinstance(given, dict):
        return given
    complete = HYPERPARAMETERS[algorithm] | given
    if algorithm == "sac":
        complete.setdefault("reward_signal_steps_per_update", complete["steps_per_update"])
    else:
        complete.setdefault("beta_schedule", complete["learning_rate_schedule"])
        complete.setdefault("epsilon_schedule", complete["learning_rate_schedule"])
    return complete


def _network(given: Any) -> Any:
    network = _filled(NETWORK, given)
    if isinstance(network, dict) and "memory" in network:
        network["memory"] = _filled(MEMORY, network["memory"])
    return network


def _signal(name: str, given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    from_encoding_size = {"hidden_units": given["encoding_size"]} if "encoding_size" in given else {}
    network = _network(given.get("network_settings", from_encoding_size))
    return SIGNAL | SIGNALS.get(name, {}) | given | {"network_settings": network}


def _parameter(name: str, given: Any) -> Any:
    """Expands a parameter as the trainer does: a number is a constant sampler, and a sampler is one lesson."""
    is_curriculum = isinstance(given, dict) and "curriculum" in given
    lessons = given["curriculum"] if is_curriculum else [{"name": name, "value": given}]
    if not (isinstance(lessons, list) and all(isinstance(lesson, dict) for lesson in lessons)):
        return given
    return {"curriculum": [_lesson(without_nulls(lesson)) for lesson in lessons]}


def _lesson(lesson: Settings) -> Settings:
    sampler = lesson.get("value")
    if not isinstance(sampler, dict):
        sampler = {"sampler_type": "constant", "sampler_parameters": {"value": sampler}}
    defaults = {"seed": -1} | SAMPLERS.get(str(sampler.get("sampler_type")), {})
    lesson["value"] = sampler | {"sampler_parameters": _filled(defaults, sampler.get("sampler_parameters"))}
    if "completion_criteria" in lesson:
        lesson["completion_criteria"] = _filled(CRITERIA, lesson["completion_criteria"])
    return lesson
