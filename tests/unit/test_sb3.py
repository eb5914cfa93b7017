"""The settings of Stable-Baselines3: what is accepted, what reaches it, and their conversion for several agents."""

import random
import re
from types import SimpleNamespace

import pytest

from harness.trainers.sb3_settings import for_agents
from linux_support import planned
from mlagents_bench import assets
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.diagnosis import speed_rules
from mlagents_bench.execution.train import cpus_and_threads
from mlagents_bench.planning.request import Request
from mlagents_bench.publish.settings import PublicSettings
from mlagents_bench.runtimes import stack
from mlagents_bench.study import sb3_schema, yamlfile
from mlagents_bench.system.host import Core
from mlagents_bench.tuning.problem import TuningProblem
from mlagents_bench.tuning.recommendation import Recommendation
from refusals import refusal_of
from support import MATCH, gymnasium, matching

CARTPOLE = {"gymnasium": "CartPole-v1"}
ZOO = {
    **{"n_envs": 4, "n_steps": 32, "learning_rate": "lin_1e-3", "clip_range": "lin_0.2", "frame_stack": 2},
    "normalize": {"norm_reward": False},
    "policy_kwargs": {"activation_fn": "ReLU", "net_arch": {"pi": [64], "vf": [32, 32]}, "log_std_init": -2},
}


def algorithm(kind, **hyperparameters):
    return {"trainer": {"trainer_type": kind, "hyperparameters": hyperparameters}}


def settings_of(study):
    return {name: one.identity.trainer["default_settings"] for name, one in planned(study).loaded.setups.items()}


def test_it_gets_its_own_values_and_of_the_trainer_file_only_the_lengths(tmp_path):
    own = MATCH | {"max_steps": 900, "reward_signals": {"extrinsic": {"gamma": 0.5}}, "time_horizon": 5}
    configurations = {"zoo": algorithm("sb3_ppo", **ZOO), "plain": {"trainer.trainer_type": "sb3_dqn"}, "stock": {}}
    study = matching(tmp_path, settings={"default_settings": own}, environment=CARTPOLE, configurations=configurations)
    lengths = {"max_steps": 900, "summary_freq": 200, "threaded": False}
    settings = settings_of(study)
    assert settings["zoo"] == {"trainer_type": "sb3_ppo", "hyperparameters": ZOO, **lengths}
    assert settings["plain"] == {"trainer_type": "sb3_dqn", "hyperparameters": {}, **lengths}
    assert [setup.stack for setup in planned(study).loaded.setups.values()] == ["sb3", "sb3", "mlagents"]


def test_a_trainer_file_for_one_of_its_algorithms_serves_no_other(tmp_path):
    own = algorithm("sb3_ppo", **ZOO, batch_size=8)["trainer"]
    configurations = {"same": {"trainer.hyperparameters": {"n_steps": 16, "clip_range": None}}}
    configurations |= {kind: {"trainer.trainer_type": kind} for kind in ("sb3_dqn", "ppo")}
    study = matching(tmp_path, settings={"default_settings": own}, environment=CARTPOLE, configurations=configurations)
    found = {name: settings.get("hyperparameters") for name, settings in settings_of(study).items()}
    expected = {key: value for key, value in own["hyperparameters"].items() if key != "clip_range"}
    assert found == {"same": expected | {"n_steps": 16}, "sb3_dqn": {}, "ppo": None}


def test_a_default_for_another_algorithm_must_be_replaced_or_cancelled(tmp_path):
    defaults = {"trainer.hyperparameters.batch_size": 1024, "heatup_steps": 50}

    def study(**own):
        return gymnasium(tmp_path, CARTPOLE, defaults=defaults, configurations={"a": algorithm("sb3_dqn", **own)})

    assert refusal_of(study()).key == "defaults.trainer.hyperparameters.batch_size"
    assert settings_of(study(batch_size=None))["a"]["hyperparameters"] == {"learning_starts": 50}
    own = {"batch_size": 8, "learning_starts": 0}
    assert settings_of(study(**own))["a"]["hyperparameters"] == own


@pytest.mark.parametrize(
    ("kind", "key", "value", "below"),
    [
        ("sb3_ppo", "learning_rate", "lin_fast", ""),
        ("sb3_ppo", "learning_rate", "lin_inf", ""),
        ("sb3_ppo", "learning_rate", -1, ""),
        ("ppo", "learning_rate", "lin_0.001", ""),
        ("sb3_ppo", "ent_coef", "auto", ""),
        ("sb3_sac", "ent_coef", "auto_0", ""),
        ("sb3_sac", "gradient_steps", 0, ""),
        ("sb3_ppo", "batch_size", 1, ""),
        ("sb3_ppo", "num_epoch", 3, ""),
        ("sb3_dqn", "use_sde", True, ""),
        ("sb3_ppo", "normalize", "{'norm_obs': True}", ""),
        ("sb3_ppo", "policy_kwargs", "dict(net_arch=[64])", ""),
        ("sb3_ppo", "policy_kwargs", {"activation_fn": "Module"}, ".activation_fn"),
        ("sb3_ppo", "policy_kwargs", {"net_arch": {"pi": [8], "qf": [8]}}, ".net_arch.qf"),
        ("sb3_sac", "policy_kwargs", {"net_arch": {"pi": [8]}}, ".net_arch.qf"),
        ("sb3_dqn", "policy_kwargs", {"net_arch": [64, 0]}, ".net_arch.1"),
        ("sb3_dqn", "policy_kwargs", {"ortho_init": False}, ".ortho_init"),
    ],
)
def test_a_bad_hyperparameter_is_refused_in_a_study_and_in_a_trainer_file(tmp_path, kind, key, value, below):
    bad = algorithm(kind, **{key: value})
    refusal = refusal_of(gymnasium(tmp_path, CARTPOLE, configurations={"a": bad}))
    assert refusal.key == f"configurations.a.trainer.hyperparameters.{key}{below}"
    refusal = refusal_of(matching(tmp_path, settings={"default_settings": bad["trainer"]}))
    assert "trainer.yaml" in str(refusal.place) and refusal.key.endswith(key + below)


@pytest.mark.parametrize(
    ("factors", "key"),
    [
        ({"envs": 2}, "envs"),
        ({"accelerate": True}, "accelerate"),
        ({"device": "cuda"}, "device"),
        ({"trainer.self_play": {}}, "trainer.self_play"),
        ({"trainer.network_settings.hidden_units": 8}, "trainer.network_settings"),
        ({"environment_parameters": {"a": {"curriculum": [{"name": "x", "value": 1}]}}}, "environment_parameters"),
    ],
)
def test_what_it_cannot_do_is_refused(tmp_path, factors, key):
    study = matching(tmp_path, configurations={"a": {"trainer.trainer_type": "sb3_ppo"} | factors})
    assert refusal_of(study).key == f"configurations.a.{key}"


@pytest.mark.parametrize(
    ("cores", "factors", "cpus", "its", "of_mlagents"),
    [
        (1, {"smt": False}, 1, 1, 1),
        (1, {}, 2, 1, 1),
        (2, {}, 4, 2, 2),
        (2, {"smt": False}, 2, 2, 1),
        (8, {}, 16, 8, 4),
        (8, {"torch_threads": 3}, 16, 3, 3),
    ],
)
def test_it_gets_a_thread_for_each_physical_core_of_its_run(tmp_path, cores, factors, cpus, its, of_mlagents):
    study = matching(tmp_path, configurations={"sb3": algorithm("sb3_ppo"), "stock": {}}, seeds=1)
    leased = [Core(number, (number, number + 32)) for number in range(cores)]
    found = {}
    for run in planned(study).to_train:
        run.spec.factors |= factors
        pinned, threads = cpus_and_threads(run, leased)
        found[run.spec.configuration] = len(set(pinned)), threads
    assert found == {"sb3": (cpus, its), "stock": (cpus, of_mlagents)}


def test_its_values_are_published_as_they_are():
    factors = algorithm("sb3_sac", **ZOO, ent_coef="auto_0.1", target_entropy="auto")
    assert PublicSettings(with_arguments=False).of(factors) == factors


def test_tune_offers_it_nothing_of_mlagents_and_writes_a_trainer_file_for_it(tmp_path):
    space = {"trainer.hyperparameters.n_epochs": [5, 20]}
    study = matching(tmp_path, defaults=algorithm("sb3_ppo", **ZOO), goal={"reward": 1}, tune={"space": space})
    problem = TuningProblem(yamlfile.read(study), Request(studies=[study], runtime="docker"))
    searched = problem.search_space(obeys_areas=True, has_camera=False)
    assert searched.system.keys() <= {"areas", "torch_threads"} and not searched.can_accelerate
    assert searched.hyperparameters.keys() == space.keys()

    changes = {"trainer.hyperparameters.n_epochs": 5}
    best = Recommendation(problem, "best.yaml", "tuned", changes)
    assert [command.split()[:2] for command in best.commands(Arm([]))] == [["mlagents-bench", "run"]]
    (again,) = planned(matching(tmp_path, settings=best.text)).loaded.setups.values()
    assert again.identity.trainer["behaviors"] == problem.configure(changes)[1].identity.trainer["behaviors"]


def test_no_advice_names_a_setting_of_mlagents(tmp_path):
    study = matching(tmp_path, configurations={"stock": {}, "sb3": algorithm("sb3_sac")})
    use = SimpleNamespace(update_share=0.9, thread_share=None)
    stock, sb3 = (speed_rules.RunFacts(one, {}, use, True) for one in planned(study).manifest.configurations)
    assert speed_rules._smaller_updates(stock) and not speed_rules._smaller_updates(sb3)


SDE = {"use_sde": True, "sde_sample_freq": -1}


@pytest.mark.parametrize(
    ("tuned", "n_envs", "expected"),
    [
        ({"n_steps": 1024, "batch_size": 64}, 16, (2048, 64)),
        ({"n_steps": 512, "batch_size": 32}, 1, (64, 32)),
        ({"n_steps": 1024, "batch_size": 64, **SDE, "sde_sample_freq": 4}, 4, (512, 64)),
        ({"n_steps": 8, "batch_size": 256, **SDE}, 1, (8, 8)),
        ({"n_steps": 3, "train_freq": 1, "gradient_steps": 1}, 1, (1, 8)),
        ({"train_freq": 256, "gradient_steps": 128}, 1, (32, 128)),
        ({"train_freq": 4, "gradient_steps": -1}, 1, (1,)),
        ({"train_freq": 32, "gradient_steps": 32, **SDE}, 1, (32, 256)),
    ],
)
def test_zoos_settings_for_eight_agents(tuned, n_envs, expected):
    assert tuple(for_agents(tuned, n_envs, agents=8).values()) == expected


def test_the_conversion_keeps_the_rollout_and_the_gradient_steps_for_each_step():
    generator = random.Random(0)
    for _ in range(2000):
        n_envs, agents, length, gradients = (generator.randint(1, top) for top in (32, 64, 300, 300))
        tuned = {"train_freq": length, "gradient_steps": gradients}
        assert for_agents(tuned, n_envs, n_envs) == tuned
        converted = for_agents(tuned, n_envs, agents)
        rollout = converted["train_freq"] * agents
        assert abs(rollout - max(length * n_envs, agents)) <= agents / 2
        behavior = algorithm("sb3_sac", n_envs=n_envs, **tuned)["trainer"]
        wanted = sb3_schema.gradient_steps_per_step(behavior) * rollout
        assert abs(converted["gradient_steps"] - max(wanted, 1)) <= 0.5 + 1e-9


@pytest.mark.parametrize("suffix", stack.SUFFIXES.values())
def test_its_stack_is_that_of_mlagents_and_one_package_more(suffix):
    def pins(name):
        text = "".join((assets.PINS / f"{name}{suffix}.{kind}.txt").read_text() for kind in ("conda", "pip"))
        return set(re.findall(r"^\w\S+", text, re.MULTILINE))

    assert [pin.partition("==")[0] for pin in pins("sb3") ^ pins("mlagents")] == ["stable-baselines3"]
