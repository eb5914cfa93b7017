"""`run --label` and a study's `tags`, neither of which is part of a run's identity."""

import pytest

from linux_support import planned, store_runs
from mlagents_bench import store
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.commands.run import checked_label
from mlagents_bench.errors import BadInput
from mlagents_bench.report.tables import rebuild
from support import rollerball, table


def test_a_label_goes_only_to_the_runs_that_its_command_trains(tmp_path):
    store_runs(rollerball(tmp_path, seeds=1))
    store_runs(rollerball(tmp_path, seeds=2), label="=4f2a9c1")
    made = store_runs(rollerball(tmp_path, seeds=3), label="next")
    assert [run.spec.seed for run in made.to_train] == [3000]
    assert not planned(tmp_path / "study.yaml", label="another").to_train
    rebuild(study := tmp_path / "results" / "study")
    assert table(tmp_path)["label"].fillna("").tolist() == ["", "'=4f2a9c1", "next"]
    assert StudyAnalysis.load(study).summary.labels == ["", "=4f2a9c1", "next"]


@pytest.mark.parametrize("label", ["", " ", "two\nlines", "\x1b[31m", "x" * 201, "\udcff"])
def test_a_label_that_is_no_line_of_text_is_refused(label):
    with pytest.raises(BadInput, match="--label"):
        checked_label(label)


def test_new_tags_reach_the_tables_and_retrain_nothing(tmp_path):
    store_runs(rollerball(tmp_path, seeds=1, tags=["old"]))
    rebuild(study := tmp_path / "results" / "study")
    made = store_runs(rollerball(tmp_path, seeds=1, tags=["held-out", "memory", "held-out"]))
    assert (made.to_train, made.tables_are_current) == ([], False)
    rebuild(study)
    assert store.read_manifest(study).tags == ["held-out", "memory"]
