"""The workflow as Snakemake's users drive it, with the real trainer."""

import re
import shutil

import pytest

from mlagents_bench import assets, store
from support import cli, matching, table, write

USERS_WORKFLOW = """\
from mlagents_bench.assets import SNAKEFILE

module bench:
    snakefile: str(SNAKEFILE)
    config: config

use rule * from bench as bench_*

rule count:
    default_target: True
    input: "results/study/runs.csv"
    output: "count.txt"
    shell: "wc -l < {input} > {output}"
"""


def snakemake(folder, *arguments, status=0):
    return cli(folder, "--cores", "2", *arguments, program="snakemake", status=status)


def initialised(folder, **keys):
    cli(folder, "init")
    write(folder / "config" / "config.yaml", {"studies": ["study.yaml"], "runtime": "local"})
    matching(folder, **keys)


def attempts(folder):
    return sorted(store.attempts(folder / "results" / "study"), key=lambda attempt: attempt.record.launched)


@pytest.mark.slow
def test_runs_tables_and_the_report_are_targets_in_a_folder_made_by_init(tmp_path, local_stack):
    initialised(tmp_path, configurations={"plain": {}, "wide": {"areas": 2}, "third": {"areas": 3}})
    shown = re.findall(r"wildcards: study=study, configuration=(\w+), seed=1000", snakemake(tmp_path, "-n"))
    assert sorted(shown) == ["plain", "third", "wide"]
    assert not (tmp_path / "results").exists()

    snakemake(tmp_path, "results/study/runs/wide/seed1000.done")
    (first,) = attempts(tmp_path)
    assert (first.spec.configuration, first.finished) == ("wide", True)
    assert (tmp_path / "results/study/runs/wide/seed1000.done").read_text().strip() == first.folder.name

    snakemake(tmp_path, "results/study/summary.csv")
    assert table(tmp_path, "summary")["runs"].tolist() == [1, 1, 1]
    assert [attempt.spec.order for attempt in attempts(tmp_path)[1:]] == [1, 2]
    assert not (tmp_path / "results" / store.REPORT).exists()

    assert "Report: results/report/index.html" in snakemake(tmp_path)
    assert "Nothing to be done" in snakemake(tmp_path, "results/study/summary.csv")
    assert re.search(r"results/study/runs\.csv\t.*\ttables\t.*\tok\tno update", snakemake(tmp_path, "--summary"))
    snakemake(tmp_path, "--report", "provenance.html")
    assert "summary.csv" in (tmp_path / "provenance.html").read_text()

    kept = {path: path.read_bytes() for run in attempts(tmp_path) for path in run.folder.rglob("*") if path.is_file()}
    snakemake(tmp_path, "--forceall")
    snakemake(tmp_path, "--delete-all-output")
    snakemake(tmp_path)
    assert {path: path.read_bytes() for path in kept} == kept
    assert len(attempts(tmp_path)) == len(table(tmp_path)) == 3
    assert "is no run of the study" in snakemake(tmp_path, "results/study/runs/wide/seed7.done", status=2)


def test_another_workflow_imports_ours_as_a_module(tmp_path, local_stack):
    matching(tmp_path)
    write(tmp_path / "Snakefile", 'configfile: "config.yaml"\n' + USERS_WORKFLOW)
    write(tmp_path / "config.yaml", {"studies": ["study.yaml"], "runtime": "local", "samples": "samples.tsv"})
    shutil.copytree(assets.PROFILES / "default", tmp_path / "profiles" / "default")
    assert "rule bench_train:" in snakemake(tmp_path)
    assert (tmp_path / "count.txt").read_text().strip() == "2"
    assert "Nothing to be done" in snakemake(tmp_path)

    matching(tmp_path, seeds=2)
    snakemake(tmp_path)
    assert (tmp_path / "count.txt").read_text().strip() == "3"
    assert [attempt.spec.seed for attempt in attempts(tmp_path)] == [1000, 2000]
