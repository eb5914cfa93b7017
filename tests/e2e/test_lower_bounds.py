"""The driver works with the oldest release of each dependency that pyproject.toml allows."""

import json
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from mlagents_bench import assets
from support import TESTS, cli, matching, table


def run(*command):
    done = subprocess.run(command, cwd=assets.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def lower_bounds():
    project = tomllib.loads((assets.ROOT / "pyproject.toml").read_text())["project"]
    bounds = {}
    for wanted in map(Requirement, project["dependencies"]):
        if not wanted.marker or wanted.marker.evaluate():
            (lowest,) = (Version(bound.version) for bound in wanted.specifier if bound.operator in (">=", "=="))
            bounds[canonicalize_name(wanted.name)] = lowest
    return bounds


@pytest.mark.slow
def test_the_commands_work_at_the_lower_bounds(tmp_path, local_stack):
    python, uv = tmp_path / "lowest" / "bin" / "python", (sys.executable, "-m", "uv", "pip")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "lowest")
    run(*uv, "install", "--python", python, "--resolution", "lowest-direct", "--editable", assets.ROOT)
    run(*uv, "install", "--python", python, "pytest")
    listed = json.loads(run(*uv, "list", "--python", python, "--format", "json"))
    installed = {canonicalize_name(package["name"]): Version(package["version"]) for package in listed}
    assert {name: installed[name] for name in lower_bounds()} == lower_bounds()

    def command(*arguments):
        return cli(tmp_path, *arguments, program=python.with_name("mlagents-bench"))

    assert "--to DIR" in command("publish", "--help")
    command("init", "shipped")
    matching(tmp_path, evaluation={"episodes": 2}, configurations={"one": {}, "four": {"areas": 4}})
    command("run", "study.yaml", "--runtime", "local")
    assert table(tmp_path)["outcome"].tolist() == ["budget"] * 2
    assert table(tmp_path)["eval_episodes"].tolist() == [2, 2]
    command("tune", "study.yaml", "--runtime", "local", "--time", "20s")
    assert json.loads((tmp_path / "results" / "study-tuned" / "search.json").read_text())["recommended"]
    command("import", TESTS / "stored" / "speedups" / "runs" / "player", "--name", "imported")
    command("compare", TESTS / "stored" / "cartpole", assets.ROOT / "results" / "reference" / "cartpole")
    command("publish", "--to", "site")
    assert table(tmp_path, results="site", study="imported")["steps"].max() > 0
    assert "data:image/svg" in (tmp_path / "site" / "index.html").read_text()
    # No short command reaches the end of a whole search, or PyYAML's errors.
    run(python, "-m", "pytest", TESTS / "unit" / "test_search.py", "-k", "importances")
    run(python, "-m", "pytest", TESTS / "unit" / "test_trainer_files.py", "--without-corpus")
