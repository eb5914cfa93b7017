"""The shape of the workflow and of the code."""

import ast
import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from linux_support import planned
from mlagents_bench import assets, store
from mlagents_bench.contract import Budget
from mlagents_bench.errors import BadInput
from mlagents_bench.execution.batch import VARIABLE, Batch
from mlagents_bench.planning.request import Request
from mlagents_bench.runtimes import slurm
from mlagents_bench.scheduling import graph
from support import BIN, rollerball

EXPLAINED = {"No log directive defined", "Specify a conda environment or container for each rule."}


def snakemake(tmp_path, *arguments):
    config = {"studies": [str(assets.CONFIG / "studies" / "cartpole.yaml")], "runtime": "local"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    command = [BIN / "snakemake", "--snakefile", assets.SNAKEFILE, "--configfile", "config.json", "--cores", "1"]
    return subprocess.run([*command, *arguments], cwd=tmp_path, capture_output=True, text=True)


def test_lint_finds_only_what_the_contributors_page_explains(tmp_path):
    assert set(re.findall(r"^ +\* (.+):$", snakemake(tmp_path, "--lint").stderr, re.M)) == EXPLAINED


def test_the_picture_shows_the_rule_graph(tmp_path):
    edges = set(re.findall(r"(\d+) -> (\d+)", snakemake(tmp_path, "--rulegraph").stdout))
    picture = (assets.ROOT / "docs" / "rules.svg").read_text()
    assert len(edges) == picture.count('class="edge"') > 5
    rules = "".join(path.read_text() for path in (assets.SNAKEFILE, *assets.SNAKEFILE.parent.glob("rules/*.smk")))
    assert set(re.findall(r">(\w+)</text>", picture)) == set(re.findall(r"^rule (\w+)", rules, re.M)) - {"results"}


def test_the_built_in_player_imports_nothing_from_the_driver():
    """import-linter holds the layers of the driver and the harness. The player is no package of theirs."""
    for path in assets.BUILTIN_PLAYER.rglob("*.py"):
        nodes = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert "mlagents_bench" not in "".join(map(ast.unparse, nodes)), path


def test_the_layers_hold():
    command, path = [BIN / "lint-imports", "--no-cache"], {"PYTHONPATH": str(assets.ACCELERATOR.parent)}
    done = subprocess.run(command, cwd=assets.ROOT, env=os.environ | path, capture_output=True, text=True)
    assert " 0 broken" in done.stdout, done.stdout
    assert len(list(Path(assets.__file__).parent.glob("*.py"))) <= 8


def test_under_slurm_a_run_asks_for_its_own_share_whatever_this_host_has(tmp_path):
    configurations = {"plain": {}, "wide": {"cpus": 512, "smt": True, "envs": 4}}
    study = rollerball(tmp_path, configurations=configurations, seeds=1, budget={"seconds": 600})
    asked = {run.spec.configuration: slurm.for_run(run.spec) for run in planned(study, slurm=True).to_train}
    assert list(asked["plain"].values()) == [2, "--threads-per-core=1", 2000, 18]
    assert list(asked["wide"].values()) == [1024, "--threads-per-core=2", 3500, 18]
    spec = planned(rollerball(tmp_path, seeds=1), slurm=True).to_train[0].spec
    assert [slurm.for_run(replace(spec, cap=cap))["runtime"] for cap in (None, Budget(seconds=60))] == [1440, 9]
    spec = planned(rollerball(tmp_path, seeds=1, goal={"reward": 1, "hold": 3}), slurm=True).to_train[0].spec
    assert slurm.for_run(replace(spec, cap=Budget(seconds=60)))["runtime"] == 1440
    with pytest.raises(BadInput, match="is sized to this host"):
        planned(rollerball(tmp_path, scaling=True, configurations={}), slurm=True)


@pytest.mark.parametrize(("on_slurm", "words"), [(True, "cpus_per_task=2"), (False, "use --slurm, before the --")])
def test_the_slurm_profile_must_agree_with_the_plan_that_is_handed_over(tmp_path, on_slurm, words):
    made = planned(study := rollerball(tmp_path, seeds=1), slurm=on_slurm, runtime="local")
    request = Request(studies=[study], results=tmp_path / "results", runtime="local", slurm=on_slurm)
    with Batch(request.results, request.batch) as batch:
        graph.of_studies(request, [made]).save(batch)
        command = [BIN / "snakemake", "results", "-n", "-s", assets.SNAKEFILE, "--profile", assets.PROFILES / "slurm"]
        environment = os.environ | {VARIABLE: batch.name}
        done = subprocess.run(command, cwd=batch.results / store.WORK, env=environment, capture_output=True, text=True)
    assert words in done.stdout + done.stderr
    assert (done.returncode == 0) == on_slurm
