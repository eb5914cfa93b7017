"""Planning and judging of Gymnasium environments, other trainers, requirements and evaluations. Nothing trains."""

import numpy as np
import pytest
from scipy import stats as scipy_stats

from linux_support import planned, store_runs
from mlagents_bench import files, store
from mlagents_bench.analysis import quality, stats
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.contract import as_json
from mlagents_bench.errors import Stop
from mlagents_bench.planning import describe
from mlagents_bench.report import terminal
from mlagents_bench.report.tables import rebuild
from refusals import refusal_of
from support import DQN, MATCH, gymnasium, rollerball, table, write

CARTPOLE = {"gymnasium": "CartPole-v1"}
HYPERPARAMETERS = "configurations.plain.trainer.hyperparameters"


@pytest.mark.parametrize(
    ("keys", "key", "named"),
    [
        ({"environment": CARTPOLE | {"packages": ["pygame>=2"]}}, "environment.packages.0", "pygame>=2"),
        ({"environment": CARTPOLE | {"packages": ["--target=x==1"]}}, "environment.packages.0", "--target"),
        ({"environment": CARTPOLE | {"files": ["../x"]}}, "environment.gymnasium", "'../x'"),
        ({"environment": CARTPOLE | {"files": ["gone.csv"]}}, "environment.gymnasium", "gone.csv"),
        ({"environment": {"gymnasium": "gone.py:A"}}, "environment.gymnasium", "gone.py"),
        ({"environment": {"gymnasium": "bad.py"}}, "environment.gymnasium", "bad.py:YourClass"),
        ({"environment": {"gymnasium": "bad.py:A"}}, "environment.gymnasium", "line 2"),
        ({"environment": {"example": "rollerball", "max_episode_steps": 5}}, "environment", "Max Step"),
        ({"max_episode_steps": 5}, "max_episode_steps", "environment or evaluation"),
        ({"defaults": {"graphics": True}}, "configurations.plain.graphics", "Gymnasium"),
        ({"defaults": {"time_scale": 5}}, "configurations.plain.time_scale", "Gymnasium"),
        ({"configurations": {"a": {"heatup_steps": 5}}}, "configurations.a.heatup_steps", "ppo"),
        ({"defaults": DQN | {"envs": 2}}, "configurations.plain.envs", "tf_agents_dqn"),
        ({"defaults": DQN | {"threaded": True}}, "configurations.plain.trainer.threaded", "tf_agents_dqn"),
        ({"defaults": DQN | {"trainer.hyperparameters.epsilon": 0.1}}, f"{HYPERPARAMETERS}.epsilon", "'epsilon_end'"),
        ({"defaults": {"trainer.hyperparameters.epsilon_end": 0.1}}, f"{HYPERPARAMETERS}.epsilon_end", "ppo"),
        ({"defaults": DQN, "environment": {"example": "rollerball"}}, "configurations.plain.environment", "discrete"),
        ({"require": {"reward": 1}}, "require", "steps, episodes and seconds"),
        ({"require": {"steps": 5}}, "require.reward", "goal"),
        ({"require": {"reward": 9, "steps": 5}, "goal": {"reward": 3}}, "require.reward", " 3,"),
        ({"require": {"reward": 9, "steps": 199}}, "require.steps", " 200 "),
        ({"require": {"reward": 9, "steps": 500}}, "require.steps", " 400 "),
        ({"require": {"reward": 9, "steps": 5, "configurations": ["plan"]}}, "require.configurations", "'plain'"),
    ],
)
def test_bad_input(tmp_path, keys, key, named):
    write(tmp_path / "bad.py", "class A:\npass\n")
    refusal = refusal_of(gymnasium(tmp_path, **{"environment": CARTPOLE} | keys))
    assert refusal.key == key
    assert named in str(refusal)


def test_a_player_is_its_file_with_what_that_imports_and_reads(tmp_path):
    def digest():
        study = gymnasium(tmp_path, {"gymnasium": "code/game.py:Game", "files": ["map.txt"]})
        return planned(study).loaded.setups["plain"].player.digest

    sources = {"game.py": "import os, rules\n", "rules.py": "from lib.a import b\n", "lib/a.py": "", "map.txt": ""}
    for name, text in sources.items():
        write(tmp_path / "code" / name, text)
    seen = {digest()}
    write(tmp_path / "code" / "notes.py", "")
    assert digest() in seen
    for name, text in sources.items():
        write(tmp_path / "code" / name, text + "# changed\n")
        seen.add(digest())
    assert len(seen) == 5


def test_each_trainer_gets_its_stack_and_only_its_own_settings(tmp_path):
    configurations = {"ppo": {}, "sac": {"trainer.trainer_type": "sac"}, "dqn": DQN}
    keys = {"configurations": configurations, "defaults": {"heatup_steps": 70}, "evaluation": {"every": 9}}
    ppo, sac, dqn = planned(gymnasium(tmp_path, CARTPOLE, **keys)).loaded.setups.values()
    assert [setup.stack for setup in (ppo, sac, dqn)] == ["mlagents", "mlagents", "tf_agents"]
    assert [bool(setup.identity.evaluation) for setup in (ppo, sac, dqn)] == [False, False, True]
    given = [setup.identity.trainer["default_settings"]["hyperparameters"] for setup in (ppo, sac, dqn)]
    assert [each.get("buffer_init_steps") for each in given] == [None, 70, 70]
    assert given[2]["learning_rate"] == MATCH["hyperparameters"]["learning_rate"] and "num_epoch" not in given[2]


def test_a_configurations_own_heat_up_outranks_the_default(tmp_path):
    own = {"own": DQN | {"trainer.hyperparameters.buffer_init_steps": 5}}
    made = planned(gymnasium(tmp_path, CARTPOLE, configurations=own, defaults={"heatup_steps": 70}))
    assert made.manifest.configurations[0].factors["heatup_steps"] == 5


def test_the_dry_run_says_what_ends_an_episode_and_a_run(tmp_path):
    write(tmp_path / "game.py", "")

    def said(**environment):
        study = gymnasium(tmp_path, {"gymnasium": "game.py:Game", **environment}, budget={"episodes": 7})
        return "\n".join(describe.dry_run([planned(study)], "docker"))

    assert "at no other time. If it never does, set environment.max_episode_steps." in said()
    limited = said(max_episode_steps=30)
    assert "or after 30 steps.\n  A run ends after 7 episodes or at the trainer's max_steps" in limited
    assert "Longest: 210 steps" in limited


@pytest.mark.parametrize(
    ("require", "met"),
    [
        ({"steps": 4000}, 4),
        ({"steps": 3999}, 3),  # half is not enough
        ({"seconds": 8, "episodes": 30}, 3),
        ({"reward": 0.5, "steps": 2000}, 4),
        ({"reward": 0.5, "episodes": 19}, 3),
    ],
)
def test_a_requirement(tmp_path, require, met):
    def outcome(spec):
        steps = spec.seed
        return {"steps": steps, "episodes_at": {"RollerBall": {steps * n // 4: steps * n // 400 for n in range(1, 5)}}}

    store_runs(rollerball(tmp_path, goal={"reward": 1}, require=require), outcome)
    rebuild(tmp_path / "results" / "study")
    assert table(tmp_path)["requirement_met"].tolist() == [True] * met + [False] * (6 - met)
    assert table(tmp_path)["episodes_to_goal"].tolist() == [10, 20, 30, 40, 50, 60]
    (result,) = quality.check_requirement(StudyAnalysis.load(tmp_path / "results" / "study").summary)
    assert (result.met, result.runs, result.passed) == (met, 6, met > 3)
    if met > 3:
        terminal.conclude(tmp_path / "results", ["study"])
    else:
        with pytest.raises(Stop, match="plain") as stop:
            terminal.conclude(tmp_path / "results", ["study"])
        assert stop.value.status == 1


@pytest.mark.parametrize(("gap", "code"), [(-10, "worse"), (1, "not-shown"), (10, "better")])
def test_whether_the_fastest_plays_as_well(tmp_path, gap, code):
    study = rollerball(tmp_path, configurations={"slow": {}, "fast": {"areas": 9}}, evaluation={"episodes": 3})
    made = store_runs(study, lambda spec: {"rate": 100 if spec.configuration == "slow" else 300})
    for play in made.to_evaluate:
        mean = play.attempt.spec.seed / 1000 + gap * (play.attempt.spec.configuration == "fast")
        played = {"returns": [mean - 1, mean, mean + 1], "lengths": [1, 2, 6], "cut": 0}
        played |= {"discrete": [[4, 5]], "continuous": [[0] * 9 + [9]]}
        path = play.attempt.evaluation_folder(files.digest(as_json(play.settings))) / store.EVALUATION
        files.write_json(path, {"format": 1, "behaviors": {"RollerBall": played}})
    assert not planned(study).to_evaluate
    rebuild(tmp_path / "results" / "study")
    play_quality = quality.compare_play(StudyAnalysis.load(tmp_path / "results" / "study").summary)
    assert (play_quality.leader, play_quality.code) == ("fast", code)
    interval = scipy_stats.ttest_1samp([0, 1, 2], 0).confidence_interval()
    columns = ["eval_return_low", "eval_return_high", "eval_episode_length"]
    assert table(tmp_path).loc[0, columns].tolist() == pytest.approx([*interval, 3])

    files.write_json(path, {"format": 1, "reason": "the player crashed"})
    assert len(planned(study).to_evaluate) == 1
    rebuild(tmp_path / "results" / "study")
    with pytest.raises(Stop, match="the player crashed"):
        terminal.conclude(tmp_path / "results", ["study"])


def test_the_interval_of_a_difference_agrees_with_the_rank_sum_test():
    generator = np.random.default_rng(3)
    for _ in range(200):
        first, second = generator.normal(1.5, 1, generator.integers(4, 9)), generator.normal(0, 1, 6)
        gap = stats.difference_of_all_pairs(first, second)
        assert (gap.low > 0 or gap.high < 0) == (scipy_stats.mannwhitneyu(first, second, method="exact").pvalue <= 0.05)
