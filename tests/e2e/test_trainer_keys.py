"""Our tables of the trainer's settings, against the real trainer's own classes."""

from linux_support import in_stack
from mlagents_bench.study import factors, resolve, trainer_schema, trainers


def test_our_idea_of_the_trainers_keys_and_defaults_is_the_trainers_own(local_stack):
    real = in_stack("trainer_keys.py")
    ours = {
        "TrainerSettings": trainer_schema.Behavior,
        "NetworkSettings": trainer_schema.Network,
        "MemorySettings": trainer_schema.Memory,
        "GAILSettings": trainer_schema.Gail,
        "CuriositySettings": trainer_schema.LearntSignal,
        "SelfPlaySettings": trainer_schema.SelfPlay,
        "BehavioralCloningSettings": trainer_schema.Cloning,
        "EnvironmentSettings": trainer_schema.EnvSettings,
        "EngineSettings": trainer_schema.EngineSettings,
        "CheckpointSettings": trainer_schema.CheckpointSettings,
        "RunOptions": trainer_schema.TrainerFile,
    }
    for name, model in ours.items():
        assert sorted(model.model_fields) == real["keys"][name], name
    for kind in trainers.named("mlagents").algorithms:
        keys = set(trainers.ALGORITHMS[kind].hyperparameters)
        assert keys >= set(real["keys"][kind]) >= keys - {"num_epoch"}
        assert keys <= trainer_schema.Hyperparameters.model_fields.keys()
    for section, key, default in (
        (e.section, e.key, e.default) for e in factors.SETTINGS.values() if e.default is not None
    ):
        assert (real["defaults"][section][key] or []) == default
    assert resolve.BEHAVIOR_DEFAULTS.items() <= real["defaults"]["behavior"].items()
