"""The example GitHub workflow's own scripts, on a game that a commit blinds."""

import os
import shutil
import subprocess

import pytest
import yaml

from mlagents_bench import assets
from mlagents_bench.analysis.comparison import compare_studies
from mlagents_bench.analysis.study import StudyAnalysis
from support import BIN, CUE, TESTS, write


@pytest.mark.slow
def test_it_trains_the_sides_in_turns_and_fails_a_blinded_agent(tmp_path, local_stack):
    job = yaml.safe_load((assets.ROOT / "docs" / "ci-workflow.yml").read_text("utf-8"))["jobs"]["compare"]
    scripts = {step["name"]: step["run"] for step in job["steps"] if "run" in step}
    for side in ("base", "head"):
        game = {"gymnasium": "cue_env.py:Cue", "arguments": {"blind": side == "head"}, "max_episode_steps": 5}
        study = {"environment": game, "trainer": "trainer.yaml", "goal": {"reward": 4}, "budget": {"steps": 3000}}
        study |= {"seeds": 6, "configurations": {"ppo": {"areas": 8}}}
        folder = write(tmp_path / side / job["env"]["STUDY"], yaml.safe_dump(study)).parent
        write(folder / "trainer.yaml", {"default_settings": CUE})
        shutil.copy(TESTS / "environments" / "cue_env.py", folder)
    variables = os.environ | job["env"] | {"SEEDS": "2", "BASE_LABEL": "1234567", "HEAD_LABEL": "89abcde"}
    variables |= {"PATH": f"{BIN}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary.md"}

    for step, status in (("Train", 0), ("Gate", 1)):
        command = ["bash", "-eo", "pipefail", "-c", scripts[step]]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
    a, b = (StudyAnalysis.load(tmp_path / "results" / side / "ci").summary for side in ("base", "head"))
    assert (a.labels, b.labels, compare_studies(a, b).alternated) == (["1234567"], ["89abcde"], True)
    summary = (tmp_path / "summary.md").read_text("utf-8")
    assert "| ppo | A | 2 of 2 |" in summary and "| ppo | B | 0 of 2 |" in summary
