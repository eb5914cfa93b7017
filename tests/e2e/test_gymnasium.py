"""Gymnasium environments, schedules, evaluation and the second trainer, with the real trainers."""

import json
import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest

from linux_support import in_stack, left_running, planned
from mlagents_bench import assets, files, runtimes, store
from mlagents_bench.errors import BadInput
from mlagents_bench.execution import probe
from mlagents_bench.players.build import build
from mlagents_bench.runtimes import docker
from support import BIN, DQN, MATCH, OWN, cli, finish, gymnasium, matching, start, table, write


def built(folder, environment, **keys):
    setups = list(planned(gymnasium(folder, environment, **keys), runtime="local").loaded.setups.values())
    for setup in setups:
        build(setup.player, folder)
    return setups


def agrees_with_a_plain_loop(folder, run, episodes, stack="mlagents"):
    plain = in_stack("plain_loop.py", folder / "results" / run["model"], run["seed"] + 500, episodes, stack=stack)
    assert run["eval_return"] == pytest.approx(np.mean(plain["returns"]))
    assert run["eval_episode_length"] == pytest.approx(np.mean(plain["returns"]))  # CartPole gives 1 for each step
    assert json.loads(run["eval_actions"]) == {"discrete": [plain["counts"]], "continuous": []}
    assert min(plain["counts"]) > 0


def test_inspect_gives_the_published_specs_of_cartpole(tmp_path, docker_image):
    gymnasium(tmp_path, {"gymnasium": "CartPole-v0"})
    command = [BIN / "mlagents-bench", "inspect", "study.yaml", "--json"]
    (behavior,) = json.loads(subprocess.check_output(command, cwd=tmp_path))["players"][0]["behaviors"]
    high = [4.8, 3.4028235e38, 0.41887903, 3.4028235e38]
    arrays = [*(behavior[key] for key in ("step_type", "reward", "discount")), *behavior["observations"]]
    assert [list(array.values()) for array in (*arrays, *behavior["actions"])] == [
        ["step_type", [], "int32", None, None],
        ["reward", [], "float32", None, None],
        ["discount", [], "float32", 0, 1],
        ["observation", [4], "float32", [-bound for bound in high], high],
        ["action", [], "int64", 0, 1],
    ]


def test_spaces_bounds_and_endings_from_outside(tmp_path, local_stack):
    (setup,) = built(tmp_path, {"gymnasium": f"{OWN}:Echo"})
    seen = in_stack("bridge.py", setup.player.folder / setup.player.executable)
    assert seen["sensors"] == [["force", [2]], ["gears", [2]], ["mode", [3]]]
    assert seen["actions"] == [2, [2, 3, 3]]
    assert seen["first"] == [pytest.approx(np.random.default_rng(seed).random(2)) for seed in (5, 1_000_008)]
    first, second, third = seen["steps"]
    assert first["observations"] == [[[0, 20], [4, -10]], [[11, 22], [10, 20]], [[1, 0, 0], [0, 1, 0]]]
    assert (first["rewards"], first["ended"]) == ([0, 4], [[], [], []])
    assert (second["rewards"], second["ended"]) == ([0, 0], [[1], [False], [4]])  # terminated
    assert third["ended"] == [[0], [True], [0]]  # truncated


def guess(**arguments):
    return {"gymnasium": f"{OWN}:Guess", "arguments": arguments}


@pytest.mark.parametrize(
    ("environment", "named"),
    [
        ({"gymnasium": "CartPol-v1"}, "`CartPole`"),
        ({"gymnasium": "broken.py:Game"}, r"'absent'.*broken\.py line 1.*packages"),
        ({"gymnasium": f"{OWN}:Gues"}, "'Gues'.*Guess, Echo"),
        (guess(shap="box"), "argument 'shap'"),
        (guess(shape="text"), "action.*gymnasium Text"),
        (guess(shape="nested"), "'a'.*gymnasium Dict"),
        (guess(shape="unbounded"), "finite"),
        (guess(fault="shape"), r"\(2,\).*observation_space.*\(\)"),
        (guess(fault="old"), "five"),
    ],
    ids=["id", "import", "class", "argument", "text", "nested", "unbounded", "shape", "old-api"],
)
def test_refusals(tmp_path, local_stack, environment, named):
    write(tmp_path / "broken.py", "import absent\n")
    (setup,) = built(tmp_path, environment)
    visit = probe.Visit.of(setup)
    answer = probe.ask(setup, [visit], [], tmp_path, tmp_path)[0][visit]
    with pytest.raises(BadInput, match=f"(?s){named}"):
        raise probe.cannot_start(setup, answer)
    assert not left_running(tmp_path, "local")


def test_an_exception_in_the_first_reset_is_left_for_the_runs_to_show(tmp_path, local_stack):
    write(tmp_path / "game.py", OWN.read_text() + "Guess.reset = lambda *_, **__: 1 / 0\n")
    (setup,) = built(tmp_path, {"gymnasium": "game.py:Guess"})
    visit = probe.Visit.of(setup)
    assert "ZeroDivisionError" in probe.ask(setup, [visit], [], tmp_path, tmp_path)[0][visit]["log_end"]
    probe.check([setup], tmp_path, tmp_path)


@pytest.mark.slow
def test_the_never_ending_example_stops_after_exactly_its_episodes(tmp_path, docker_image, monkeypatch):
    """With a package, a module and a data file of the user's, as a real environment has them."""
    shutil.copytree(assets.CONFIG / "examples", tmp_path, dirs_exist_ok=True)
    with zipfile.ZipFile(tmp_path / "tiny-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    write(tmp_path / "helper.py", "import tiny\nopen('data/a.txt').close()\n")
    write(tmp_path / "data" / "a.txt", "")
    write(tmp_path / "thermostat.py", (tmp_path / "thermostat.py").read_text() + "import helper\n")
    text = (tmp_path / "thermostat.yaml").read_text().replace("episodes: 100", "episodes: 30")
    text = text.replace("  arguments:", "  packages: [tiny==1.0]\n  files: [data]\n  arguments:")
    write(tmp_path / "study.yaml", text.replace("reward: 30", "reward: 51"))
    cli(tmp_path, "run", "study.yaml", status=1)
    run = table(tmp_path).iloc[0]
    assert table(tmp_path)["requirement_met"].tolist() == [False]
    assert run[["episodes", "steps", "eval_episodes", "eval_episode_length"]].tolist() == [30, 1500, 10, 50]
    lengths = pd.read_parquet(tmp_path / "results/study/scalars.parquet").query("tag == 'Environment/Episode Length'")
    assert set(lengths["value"]) == {49}  # ML-Agents leaves out an episode's last step

    write(tmp_path / "study.yaml", text.replace("reward: 30", "reward: 1"))
    cli(tmp_path, "run", "study.yaml")
    assert table(tmp_path).loc[0, ["path", "requirement_met"]].tolist() == [run["path"], True]

    write(tmp_path / "study.yaml", text.replace("tiny==1.0", "tiny==2.0"))
    assert "Thermostat: packages: " in cli(tmp_path, "run", "study.yaml", status=2)


def test_evaluation_is_added_without_training_and_agrees_with_a_plain_loop(tmp_path, local_stack):
    keys = {"defaults": {"areas": 8}, "budget": {"steps": 2000}}
    gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, **keys)
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    before = table(tmp_path).iloc[0]
    gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, **keys, evaluation={"episodes": 5})
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    run = table(tmp_path).iloc[0]
    assert (run["path"], run["seconds"]) == (before["path"], before["seconds"])
    agrees_with_a_plain_loop(tmp_path, run, 5)
    assert run["eval_return_low"] < run["eval_return"] < run["eval_return_high"]
    assert (tmp_path / "results/report/figures/study/actions.png").exists()


@pytest.mark.slow
def test_shapes_give_one_result_and_an_exception_fails_only_its_run(tmp_path, local_stack):
    configurations = {shape: {"environment.arguments.shape": shape} for shape in ("scalar", "box")}
    configurations["broken"] = {"environment.arguments.fault": "raise", "timeout_wait": 10}
    gymnasium(tmp_path, guess(), configurations=configurations, defaults={"areas": 8}, evaluation={})
    command = start(tmp_path, "run", "study.yaml", "--runtime", "local")
    output = command.communicate(timeout=600)[0]
    assert command.returncode == 1
    assert 'File "spaces_env.py", line' in output and "builtin_player" not in output
    assert "raise ValueError(&#34;the &lt;lamp&gt; broke&#34;)" in (tmp_path / "results" / store.REPORT).read_text()
    scalar, box, broken = (run for _, run in table(tmp_path).iterrows())
    assert broken["outcome"] == "failed" and broken["reason"].endswith("ValueError: the <lamp> broke")
    columns = ["final_reward", "eval_return", "eval_episode_length", "eval_actions"]
    assert scalar[columns].tolist() == box[columns].tolist()
    assert sum(json.loads(box["eval_actions"])["discrete"][0]) == round(20 * box["eval_episode_length"])


@pytest.mark.slow
def test_a_build_is_evaluated_at_the_baselines_time_scale(tmp_path, docker_image):
    memory = {"network_settings": MATCH["network_settings"] | {"memory": {"memory_size": 8, "sequence_length": 4}}}
    configurations = {"plain": {"time_scale": 3}, "memory": {"time_scale": 50, "trainer": memory}}
    defaults = {"areas": 16, "player_args": ["--behaviors", "Match,Other"]}
    keys = {"configurations": configurations, "defaults": defaults, "budget": {"steps": 6000}, "evaluation": {}}
    matching(tmp_path, settings={"default_settings": MATCH}, **keys)
    cli(tmp_path, "run", "study.yaml")
    runs = table(tmp_path)
    assert runs[["eval_episodes", "eval_episode_length"]].to_numpy().tolist() == [[20, 1]] * 4
    assert runs["eval_return"].tolist()[:2] == [1, 1]
    asked = [files.read_json(path)["settings"] for path in tmp_path.rglob("evaluation-spec.json")]
    assert [settings["engine_settings"]["time_scale"] for settings in asked] == [3, 3]


@pytest.mark.slow
def test_an_endless_episode_is_warned_of_and_cut_in_evaluation(tmp_path, local_stack):
    endless = {"gymnasium": f"{assets.CONFIG}/examples/thermostat.py:Thermostat", "arguments": {"target": 21}}
    gymnasium(tmp_path, endless, budget={"steps": 6000}, evaluation={"episodes": 3, "max_episode_steps": 40})
    output = cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    assert output.count("no episode ended in 5,") == 2  # while it trains, and at the end
    assert table(tmp_path).loc[0, ["eval_cut_episodes", "eval_episode_length"]].tolist() == [3, 40]
    assert "after 40 steps" in output
    assert sum(json.loads(table(tmp_path).loc[0, "eval_actions"])["discrete"][0]) == 120


@pytest.mark.slow
def test_continuous_actions_in_an_example_scene_and_under_sac(tmp_path, docker_image):
    configurations = {
        "sac": {"trainer.trainer_type": "sac", "heatup_steps": 200},
        "scene": {"environment": {"example": "rollerball"}, "environment_parameters": {"reach": 100}},
    }
    gymnasium(tmp_path, {"gymnasium": "Pendulum-v1"}, configurations=configurations, evaluation={"episodes": 2})
    cli(tmp_path, "run", "study.yaml")
    sac, scene = (run for _, run in table(tmp_path).iterrows())
    assert [sum(counts) for counts in json.loads(sac["eval_actions"])["continuous"]] == [400]
    assert scene[["eval_return", "eval_episode_length"]].tolist() == [1, 1]  # the parameter reached the evaluation


@pytest.mark.slow
def test_dqn_keeps_the_schedule_and_evaluates_off_the_clock(tmp_path, local_stack, tf_agents_stack):
    endless = {"gymnasium": "thermostat.py:Thermostat", "arguments": {"target": 21}, "max_episode_steps": 50}
    shutil.copy(assets.CONFIG / "examples" / "thermostat.py", tmp_path)
    schedule = {"epsilon_start": 0.9, "epsilon_end": 0.1, "epsilon_decay_steps": 400}
    defaults = DQN | {"heatup_steps": 400, "trainer.hyperparameters": schedule}
    gymnasium(tmp_path, endless, defaults=defaults, budget={"episodes": 20}, evaluation={"episodes": 40, "every": 10})
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    run = table(tmp_path).iloc[0]
    assert run[["episodes", "steps", "framework", "cycles"]].tolist() == [20, 1000, "tf_agents", 599]
    scalars = pd.read_parquet(tmp_path / "results/study/scalars.parquet").set_index("tag")
    assert scalars.loc["Policy/Epsilon", "value"].tolist() == pytest.approx([1, 0.9, 0.5, 0.1, 0.1])
    assert scalars.loc["Losses/Q Loss", "step"].tolist() == [600, 800, 1000]
    assert scalars.loc["Evaluation/Average Return", "step"].tolist() == [500, 1000]
    assert scalars.loc["Evaluation/Average Return", "value"].iloc[-1] == pytest.approx(run["eval_return"])
    assert scalars["seconds"].max() <= run["seconds"]
    # The 4,000 steps of evaluation are in neither the clock nor the accounts.
    timed = run[["startup_seconds", "environment_seconds", "inference_seconds", "update_seconds"]].sum()
    assert timed <= run["seconds"] < 1.15 * timed
    assert 0 < run["players_cpu_seconds"] < run["cpu_seconds"] / 3 < run["seconds"] / 2


@pytest.mark.slow
def test_dqn_takes_either_shape_and_a_build_and_refuses_continuous_actions(tmp_path, local_stack, tf_agents_stack):
    configurations = {shape: {"environment.arguments.shape": shape} for shape in ("scalar", "box", "multi")}
    configurations["build"] = {"environment": {"build": str(OWN.parents[1] / "players" / "matching")}}
    keys = {"defaults": DQN | {"areas": 8, "heatup_steps": 100}, "evaluation": {}}
    gymnasium(tmp_path, guess(), configurations=configurations, **keys)
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    runs = table(tmp_path)
    assert len(runs[:3][["final_reward", "eval_return", "eval_actions"]].drop_duplicates()) == 1
    assert runs["eval_return"].tolist() == runs["eval_episode_length"].tolist()  # each has learnt its game
    gymnasium(tmp_path, guess(shape="real"), **keys)
    assert "Guess has continuous actions" in cli(tmp_path, "run", "study.yaml", "--runtime", "local", status=2)


@pytest.mark.slow
def test_both_trainers_reach_the_cartpole_goal_in_docker(tmp_path, docker_image, local_stack, tf_agents_stack):
    runtimes.named("docker").prepare("tf_agents")
    study = shutil.copytree(assets.CONFIG, tmp_path / "config") / "studies" / "cartpole.yaml"
    study.write_text(study.read_text().replace("seeds: auto\nmax_seeds: 12", "seeds: 6"))  # noise would double the time
    finish(start(tmp_path, "run", study), 0)
    assert table(tmp_path, "summary", "cartpole")["reached"].min() >= 5
    for _, run in table(tmp_path, study="cartpole").groupby("framework").head(1).iterrows():
        agrees_with_a_plain_loop(tmp_path, run, 20, run["framework"])
        record = files.read_json(tmp_path / "results" / run["path"] / store.RECORD)
        assert record["image"] == docker.image_id(docker.image(run["framework"]))
