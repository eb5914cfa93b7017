"""ML-Agents' own defaults, so that a default that is written out compares equal to one that is left out.

They never go into a spec: the trainer decides whatever the user leaves out. A test compares them with the trainer's.
"""

from typing import Any

from mlagents_bench.contract import Settings
from mlagents_bench.study.dotted import merge, without_nulls

NETWORK: Settings = {
    "normalize": False,
    "hidden_units": 128,
    "num_layers": 2,
    "vis_encode_type": "simple",
    "goal_conditioning_type": "hyper",
    "deterministic": False,
}
ON_POLICY: Settings = {
    "batch_size": 1024,
    "buffer_size": 10240,
    "learning_rate": 3e-4,
    "learning_rate_schedule": "linear",
    "beta": 5e-3,
    "epsilon": 0.2,
    "lambd": 0.95,
    "num_epoch": 3,
}
SAC: Settings = {
    "batch_size": 128,
    "buffer_size": 50_000,
    "learning_rate": 3e-4,
    "learning_rate_schedule": "constant",
    "buffer_init_steps": 0,
    "tau": 0.005,
    "steps_per_update": 1,
    "save_replay_buffer": False,
    "init_entcoef": 1.0,
}
HYPERPARAMETERS: dict[str, Settings] = {"ppo": ON_POLICY | {"shared_critic": False}, "poca": ON_POLICY, "sac": SAC}
SIGNAL = {"gamma": 0.99, "strength": 1.0, "network_settings": {}}
SECTIONS: dict[str, Settings] = {  # of a behavior, at any depth. Each applies only where that section is present.
    "network_settings": NETWORK,
    "memory": {"sequence_length": 64, "memory_size": 128},
    "extrinsic": SIGNAL,
    "curiosity": SIGNAL | {"learning_rate": 3e-4},
    "rnd": SIGNAL | {"learning_rate": 1e-4},
    "gail": SIGNAL | {"learning_rate": 3e-4, "use_actions": False, "use_vail": False},
    "behavioral_cloning": {"steps": 0, "strength": 1.0, "samples_per_update": 0},
    "self_play": {
        "save_steps": 20_000,
        "swap_steps": 2000,
        "window": 10,
        "play_against_latest_model_ratio": 0.5,
        "initial_elo": 1200.0,
    },
}
BEHAVIOR = {
    "trainer_type": "ppo",
    "network_settings": {},
    "reward_signals": {"extrinsic": {}},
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
    behavior = _with_sections(BEHAVIOR | without_nulls(given))
    behavior["hyperparameters"] = _hyperparameters(str(behavior["trainer_type"]), behavior.get("hyperparameters", {}))
    if isinstance(self_play := behavior.get("self_play"), dict):
        self_play.setdefault("team_change", 5 * self_play["save_steps"])
    return behavior


def _with_sections(settings: Settings) -> Settings:
    """Fills in the defaults of each section in `settings`, at any depth."""
    complete = dict(settings)
    for name, section in settings.items():
        if isinstance(section, dict):
            defaults = SECTIONS.get(name, {})
            if "encoding_size" in section:  # a reward signal's older way to size its network
                defaults = defaults | {"network_settings": {"hidden_units": section["encoding_size"]}}
            complete[name] = _with_sections(defaults | section)
    return complete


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
