"""best.yaml, best.diff, and the commands that train with them."""

import random
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from linux_support import planned
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.planning.identity import normalized
from mlagents_bench.planning.request import Request
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning.problem import TuningProblem
from mlagents_bench.tuning.recommendation import Recommendation
from mlagents_bench.tuning.space import LEARNING_RATE
from support import MATCH, MATCHING, matching, rollerball, write

CHANGES = {"areas": 8, "envs": 2, "threaded": True, LEARNING_RATE: 3e-05}
FOLDER = Path("results", "study-tuned")
COMMENTED = """\
# Mine, with 日本語.
behaviors:
    Match:   # the agent
        trainer_type: ppo
        hyperparameters:
            learning_rate: 3e-4  # as in the tutorial
            beta: 5.0e-3
env_settings:
    env_path: Builds/Game
    seed: 7
    base_port: 6000
    env_args: [-logFile, out.history]
engine_settings: {time_scale: 1, no_graphics: false}
checkpoint_settings:
    run_id: mine
    force: true
"""
FILES = {
    "commented": COMMENTED,
    "saved on Windows": "\ufeff" + COMMENTED.replace("\n", "\r\n").rstrip(),
    "an anchor": "behaviors:\n  Match: &same\n    trainer_type: ppo\n    max_steps: 9000\n  Other: *same\n",
    "a merge": "behaviors:\n  Match: &a\n    max_steps: 9000\n  Other:\n    <<: *a\n    max_steps: 80\nenv_settings:\n",
    "defaults": "default_settings:\n  trainer_type: ppo\n  time_horizon: 8\nbehaviors:\n  Match:\n    max_steps: 90\n",
    "a curriculum": """\
behaviors:
  Match: {trainer_type: ppo}
environment_parameters:
  level:
    curriculum:
      - {name: easy, value: 1, completion_criteria: {measure: progress, behavior: Match, threshold: 0.1}}
      - {name: hard, value: 2}
""",
    "no behavior": "behaviors: {}\n",
    "the flat format": "default:\n  trainer: ppo\n  batch_size: 64\nMatch:\n  max_steps: 9000\n",
}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tuned(study, changes=CHANGES, **options):
    request = Request(studies=[study], runtime="docker", **options)
    problem = TuningProblem(yamlfile.read(study), request)
    return Recommendation(problem, "best.yaml", "tuned", changes), problem.configure(changes)[1]


def of_text(folder, text, changes=CHANGES, **keys):
    study = matching(folder, **keys)
    (folder / "trainer.yaml").write_bytes(text.encode())
    return tuned(study, changes)


def assert_trains_the_same(folder, best, setup):
    """Both the trainer file and the study, from where `tune` puts them."""
    (folder / FOLDER).mkdir(parents=True, exist_ok=True)
    (folder / FOLDER / best.file).write_bytes(best.text.encode())
    of_the_file = planned(matching(folder / "other", trainer=str(folder / FOLDER / best.file))).loaded.setups["plain"]
    assert normalized(of_the_file.identity) == normalized(setup.identity)
    assert planned(write(folder / FOLDER / best.study_file, best.study())).loaded.setups["tuned"].digest == setup.digest


def assert_the_diff_applies(folder, best):
    (folder / "best.diff").write_bytes(best.diff().encode())
    subprocess.run(["patch", "--binary", "-o", "patched", "trainer.yaml", "best.diff"], cwd=folder, check=True)
    assert (folder / "patched").read_bytes() == best.text.encode()


@pytest.mark.parametrize("name", FILES)
def test_it_trains_what_was_measured_and_the_diff_leads_from_the_users_file_to_it(tmp_path, name):
    best, setup = of_text(tmp_path, FILES[name])
    assert_trains_the_same(tmp_path, best, setup)
    assert_the_diff_applies(tmp_path, best)
    assert yaml.safe_load(best.text)["torch_settings"] == {"device": "cpu"}


def test_whatever_the_search_changes_the_users_other_lines_stay(tmp_path):
    write(tmp_path / "trainer.yaml", COMMENTED)
    study = matching(tmp_path, settings=COMMENTED, goal={"reward": 1})
    space, generator = (
        TuningProblem(yamlfile.read(study), Request(studies=[study], runtime="docker")).search_space(True, False),
        random.Random(0),
    )
    for _ in range(10):
        grids = space.hyperparameters | {"areas": space.system["areas"]}
        best, setup = tuned(study, space.changes({name: generator.choice(levels) for name, levels in grids.items()}))
        gone = [line for line in COMMENTED.splitlines() if line not in best.text.splitlines()]
        assert {line.split(":")[0].strip() for line in gone} <= {"learning_rate", "beta", "engine_settings"}
        assert "# as in the tutorial" in best.text
        of_the_file = planned(matching(tmp_path / "other", settings=best.text, goal={"reward": 1}))
        assert normalized(of_the_file.loaded.setups["plain"].identity) == normalized(setup.identity)


def test_it_is_the_users_file_plus_what_was_changed_or_measured(tmp_path):
    wanted = yaml.safe_load(COMMENTED) | {"torch_settings": {"device": "cpu"}}
    wanted["behaviors"]["Match"]["threaded"] = True
    wanted["behaviors"]["Match"]["hyperparameters"]["learning_rate"] = 3e-05
    wanted["env_settings"] |= {"num_envs": 2, "num_areas": 8}
    wanted["engine_settings"] = {"time_scale": 20, "no_graphics": True}
    assert yaml.safe_load(of_text(tmp_path, COMMENTED, CHANGES | {"time_scale": 20})[0].text) == wanted


def test_what_the_study_sets_and_removes_is_in_it(tmp_path):
    own = MATCH | {"self_play": {"window": 3}}
    defaults = {"player_args": ["on", "020"], "trainer.self_play": None, "environment_parameters": {"level": 3}}
    best, setup = tuned(matching(tmp_path, settings={"behaviors": {"Match": own}}, defaults=defaults))
    settings = yaml.safe_load(best.text)
    assert settings["env_settings"]["env_args"] == ["on", "020"]
    assert settings["behaviors"]["Match"]["trainer_type"] == "ppo"  # or mlagents-learn refuses its hyperparameters
    assert_trains_the_same(tmp_path, best, setup)


def test_a_named_file_is_found_from_where_the_command_is_given(tmp_path):
    own = MATCH | {"behavioral_cloning": {"demo_path": "expert.demo"}}
    write(tmp_path / "config" / "expert.demo", "steps")
    write(tmp_path / "config" / "learnt.pt", "weights")
    keys = {"defaults": {"trainer.init_path": "learnt.pt"}, "working_folder": ".."}
    best, setup = tuned(matching(tmp_path / "config", settings={"behaviors": {"Match": own}}, **keys))
    behavior = yaml.safe_load(best.text)["behaviors"]["Match"]
    assert Path(behavior["behavioral_cloning"]["demo_path"]).read_text() == "steps"
    assert Path(behavior["init_path"]).read_text() == "weights"
    assert_trains_the_same(tmp_path, best, setup)


@pytest.mark.parametrize("project", [".", "game"])
def test_initialize_from_stays_only_where_mlagents_learn_would_find_it(tmp_path, project):
    checkpoint = write(tmp_path / project / "results" / "old" / "Match" / "checkpoint.pt", "weights")
    settings = {"behaviors": {"Match": MATCH}, "checkpoint_settings": {"initialize_from": "old"}}
    best = yaml.safe_load(tuned(matching(tmp_path / project, settings=settings))[0].text)
    found = best["checkpoint_settings"]["initialize_from"], best["behaviors"]["Match"].get("init_path")
    assert found == (("old", None) if project == "." else (None, str(checkpoint)))


def test_the_command_neither_resumes_nor_overwrites_a_run_of_the_users(tmp_path):
    (tmp_path / "results" / "best-1").mkdir(parents=True)
    best = of_text(tmp_path, COMMENTED + "    resume: true\n    inference: true\n")[0]
    checkpoints = yaml.safe_load(best.text)["checkpoint_settings"]
    assert checkpoints == {"run_id": "mine", "force": True, "resume": False, "inference": False}
    words = shlex.split(best.commands(Arm([]))[0])
    assert words[:3] == ["mlagents-learn", "results/study-tuned/best.yaml", f"--env={MATCHING / 'player'}"]
    assert "--run-id=best-2" in words


def test_no_command_has_a_placeholder_and_ours_keeps_its_options(tmp_path):
    (command,) = tuned(rollerball(tmp_path), results=Path("my results"))[0].commands(Arm([]))
    study = "my results/study-tuned/study-best.yaml"
    assert shlex.split(command) == ["mlagents-bench", "run", study, "--runtime", "docker", "--results", "my results"]
