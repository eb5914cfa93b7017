"""What we make of a trainer file, against what the real mlagents-learn makes of it."""

from linux_support import in_stack
from mlagents_bench import assets
from mlagents_bench.errors import BadInput
from mlagents_bench.study import trainer_file
from mlagents_bench.study.dotted import without_nulls
from mlagents_bench.study.trainer_defaults import with_defaults
from support import write

FORMS = [
    *(
        "64",
        "+64",
        "64.0",
        "64.9",
        "6_4",
        "0x40",
        "0b11",
        "0o17",
        "007",
        "089",
        "1:30",
        "1.10",
        ".5e+1",
        "'64'",
        "'020'",
    ),
    *("1e3", "1.0e3", "1.0e+3", "3E+2", "true", "TRUE", "yes", "On", "y", "'true'", "flase", "None", "2024-01-05"),
    *("2024-01-05T10:00:00Z", "!!str 5", "!!float 5", "a b", "="),
]
AS_ZERO = ["False", "no", "OFF", "0", "''"]  # we refuse a size of zero, with which the trainer would fail later
PLACES = {
    "time_horizon": "behaviors:\n  Bot:\n    time_horizon: @",
    "max_steps": "behaviors:\n  Bot:\n    max_steps: @",
    "gamma": "behaviors:\n  Bot:\n    reward_signals:\n      extrinsic:\n        gamma: @",
    "normalize": "behaviors:\n  Bot:\n    network_settings:\n      normalize: @",
    "env_args": "behaviors: {Bot: {}}\nenv_settings:\n  env_args:\n  - @",
    "wind": "behaviors: {Bot: {}}\nenvironment_parameters:\n  wind: @",
    "mean": "behaviors: {Bot: {}}\nenvironment_parameters:\n  gap:\n    sampler_type: gaussian\n"
    "    sampler_parameters:\n      mean: @",
}


def found(settings, key):
    """The first value under that key, at any depth."""
    if isinstance(settings, dict) and key in settings:
        return settings[key]
    inner = settings.values() if isinstance(settings, dict) else settings if isinstance(settings, list) else ()
    return next((value for item in inner if (value := found(item, key)) is not None), None)


def test_each_odd_form_is_read_or_refused_as_mlagents_learn_does(tmp_path, local_stack):
    cases = [(key, form) for key in PLACES for form in FORMS]
    cases += [(key, form) for key in ("gamma", "normalize", "env_args", "wind", "mean") for form in AS_ZERO]
    paths = [write(tmp_path / f"{n}.yaml", PLACES[key].replace("@", form)) for n, (key, form) in enumerate(cases)]
    ours, theirs = {}, {}
    for case, path, real in zip(cases, paths, in_stack("read_trainer_files.py", *paths), strict=True):
        key = case[0]
        theirs[case] = found(found(real, key), "sampler_parameters") if key == "wind" else found(real, key)
        if key == "wind" and theirs[case]:
            theirs[case] = theirs[case]["value"]
        try:
            ours[case] = found(trainer_file.read(path).settings, key)
        except BadInput:
            ours[case] = None
    assert {case: (ours[case], theirs[case]) for case in cases if ours[case] != theirs[case]} == {}
    assert 20 < list(theirs.values()).count(None) < len(cases) / 2


SPARSE = [
    {"behaviors": {kind: {"trainer_type": kind} for kind in ("ppo", "sac", "poca")}},
    {"behaviors": {"A": {"trainer_type": "ppo", "hyperparameters": {"learning_rate_schedule": "constant"}}}},
    {"behaviors": {"A": {"trainer_type": "sac", "hyperparameters": {"steps_per_update": 8}}}},
    {"behaviors": {"A": {"network_settings": {"memory": {}}, "self_play": {"save_steps": 7}}, "B": {"self_play": {}}}},
    {
        "behaviors": {
            "A": {"reward_signals": {"curiosity": {"encoding_size": 32}, "rnd": {}, "gail": {"demo_path": "d"}}}
        }
    },
    {"behaviors": {"A": {"behavioral_cloning": {"demo_path": "d"}}}},
    {
        "default_settings": {"time_horizon": 8},
        "behaviors": {"A": {"hyperparameters": {"learning_rate_schedule": "constant"}, "reward_signals": {"rnd": {}}}},
    },
    {
        "behaviors": {"A": {}},
        "environment_parameters": {
            "wind": 2,
            **{
                kind: {"sampler_type": kind, "sampler_parameters": {}}
                for kind in ("constant", "uniform", "gaussian", "multirangeuniform")
            },
            "gap": {
                "curriculum": [
                    {"name": "a", "value": 1, "completion_criteria": {"behavior": "A"}},
                    {"name": "b", "value": 2},
                ]
            },
        },
    },
]


def test_our_defaults_are_the_trainers_own(tmp_path, local_stack):
    paths = [write(tmp_path / f"{number}.yaml", settings) for number, settings in enumerate(SPARSE)]
    paths += (assets.CONFIG / "trainers").glob("*.yaml")
    for path, real in zip(paths, in_stack("read_trainer_files.py", *paths), strict=True):
        ours, real = with_defaults(trainer_file.read(path).settings), without_nulls(real)
        for parameter in real.get("environment_parameters", {}).values():
            parameter["curriculum"] = [without_nulls(lesson) for lesson in parameter["curriculum"]]
        for section in ("behaviors", "default_settings", "environment_parameters", "debug"):
            assert ours.get(section) == real.get(section), path
        assert ours["engine_settings"].items() <= real["engine_settings"].items()
