"""From stored runs to tables and findings."""

import math
import shutil

import pandas as pd
import pytest

from linux_support import planned, store_runs
from mlagents_bench import store
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.collect import schema, stored
from mlagents_bench.report.section import Section
from mlagents_bench.report.tables import refresh
from mlagents_bench.report.text import StudyText
from mlagents_bench.system import host
from support import HOST, rollerball, table
from trained_runs import by_code, conclusions

TWO = {"a": {}, "b": {"areas": 9}}


def analysed(folder):
    found = conclusions(folder)
    return table(folder, "summary").set_index("configuration"), found


def verdict(found, *keys):
    return [found["verdict"][key] for key in keys]


def rates(**by_name):
    return lambda spec: {"rate": by_name[spec.configuration] * (1 + spec.seed / 50_000)}


def test_a_clear_winner_in_steps_per_second(tmp_path):
    store_runs(rollerball(tmp_path, configurations=TWO | {"editor": {"mode": "editor"}}), rates(a=100, b=300))
    summary, found = analysed(tmp_path)
    assert summary["verdict"].to_dict() == {"a": "baseline", "b": "faster", "editor": "not run"}
    assert summary.loc["b", ["speedup", "speedup_low", "speedup_high"]].tolist() == pytest.approx([3, 3, 3])
    assert summary.loc["a", "hours_to_max_steps"] == pytest.approx(500_000 / 107 / 3600)
    assert set(table(tmp_path)["configuration"]) == {"a", "b"}
    assert verdict(found, "code", "metric", "leader", "rival", "median") == [
        "fastest",
        "rate",
        "b",
        "a",
        pytest.approx(321),
    ]
    assert summary.loc["editor", "reason_code"] == "cannot-run"
    assert list(by_code(found["notes"])) == ["ranked-by-rate"]
    scalars = pd.read_parquet(tmp_path / "results/study/scalars.parquet")
    assert list(scalars)[:7] == ["configuration", "seed", "behavior", "tag", "step", "seconds", "value"]
    assert len(scalars) == 2 * 6 * 4


def test_no_winner_unless_it_beats_every_other(tmp_path):
    def outcome(spec):
        return {"rate": {"a": 100, "b": 300, "c": 310 if spec.seed > 2000 else 290}[spec.configuration]}

    store_runs(rollerball(tmp_path, configurations=TWO | {"c": {"areas": 8}}), outcome)
    assert verdict(analysed(tmp_path)[1], "code", "leader", "tied", "tie") == ["tied", "c", ["b"], "same"]


def test_too_few_seeds_give_no_verdict(tmp_path):
    store_runs(rollerball(tmp_path, configurations=TWO, seeds=3), rates(a=100, b=900))
    summary, found = analysed(tmp_path)
    assert summary.loc["b", "verdict"] == "unclear"
    assert math.isnan(summary.loc["b", "speedup_low"])
    assert verdict(found, "code", "leader") == ["unconfirmed", "b"]
    assert found["verdict"]["speedup"]["value"] == pytest.approx(9)


def test_misses_count_as_infinite_and_crashes_do_not_count(tmp_path):
    def outcome(spec):
        if spec.configuration == "a":
            return {"outcome": "budget", "steps": 60_000} if spec.seed > 2000 else {"steps": 30_000}
        return {"outcome": "failed", "reason": "boom"} if spec.seed == 1000 else {"steps": 10_000, "rate": 1000}

    store_runs(rollerball(tmp_path, configurations=TWO, goal={"reward": 1}), outcome)
    summary, found = analysed(tmp_path)
    assert summary[["runs", "reached", "failed", "median_seconds"]].to_numpy().tolist() == [
        [6, 2, 0, math.inf],
        [5, 5, 1, 10],
    ]
    assert summary.loc["b", ["speedup_low", "steps_ratio_low", "rate_ratio"]].tolist() == [6, 3, 2]
    assert found["verdict"]["speedup"] == {"value": "inf", "low": 6, "high": "inf"}
    assert by_code(found["notes"])["resolution"]["numbers"] == {"steps": 1000, "low": 1, "high": 2}
    assert found["failed_runs"] == 1


def test_a_comparison_across_batches_is_unpaired_and_marked_until_again(tmp_path):
    store_runs(rollerball(tmp_path, configurations={"a": {}}), rates(a=100))
    study = rollerball(tmp_path, configurations=TWO)
    store_runs(study, rates(b=102))
    summary, _ = analysed(tmp_path)
    assert summary.loc["b", ["reason_code", "crosses_batches"]].tolist() == ["no-clear-difference", True]
    store_runs(study, rates(a=100, b=102), again=True)
    summary, _ = analysed(tmp_path)
    assert summary.loc["b", ["verdict", "runs", "crosses_batches"]].tolist() == ["faster", 6, False]


def test_runs_from_another_host_are_never_pooled(tmp_path):
    store_runs(rollerball(tmp_path, seeds=2), lambda _: {"rate": 9000, "host": HOST | {"label": "Other CPU"}})
    store_runs(rollerball(tmp_path, seeds=3), lambda _: {"rate": 100})
    summary, found = analysed(tmp_path)
    assert summary.loc["plain", ["runs", "steps_per_second"]].tolist() == [1, 100]
    assert by_code(found["notes"])["other-host"]["names"] == ["Other CPU"]
    assert len(table(tmp_path)) == 3


@pytest.mark.parametrize(
    ("counter", "words"),
    [
        ("other_cpu_seconds", "other processes"),
        ("steal_seconds", "hypervisor"),
        ("throttled_seconds", "quota"),
        ("swapped_mb", "swapped"),
    ],
)
def test_a_disturbed_run_gets_a_warning_and_still_counts(tmp_path, counter, words):
    usage = dict.fromkeys(schema.USAGE, 0)
    store_runs(rollerball(tmp_path), lambda spec: {"usage": usage | {counter: 50 * (spec.seed == 2000)}})
    summary, _ = analysed(tmp_path)
    (warning,) = StudyText.load(tmp_path / "results" / "study").warnings
    assert warning.startswith("plain, seed 2000: ") and words in warning
    assert summary.loc["plain", "runs"] == 6


def test_short_runs_get_a_warning(tmp_path):
    store_runs(rollerball(tmp_path, seeds=1), lambda _: {"cycles": 2})
    assert by_code(analysed(tmp_path)[1]["warnings"])["few-cycles"]["count"] == 1


def test_names_stay_text_in_csv(tmp_path):
    names = ["=1+1", "@x", "-1", "NA", 'a,"b"']
    store_runs(rollerball(tmp_path, configurations={name: {} for name in names}, seeds=1))
    analysed(tmp_path)
    for name in ("runs", "summary"):
        read = pd.read_csv(tmp_path / "results" / "study" / f"{name}.csv", keep_default_na=False)
        assert read["configuration"].tolist() == ["'=1+1", "'@x", "'-1", "NA", 'a,"b"']


def test_a_study_that_changed_and_was_interrupted_never_shows_its_old_runs(tmp_path):
    store_runs(rollerball(tmp_path, seeds=1))
    refresh(tmp_path / "results")
    assert len(table(tmp_path)) == 1
    store.write_manifest(tmp_path / "results", planned(rollerball(tmp_path, seeds=1, defaults={"areas": 9})).manifest)
    refresh(tmp_path / "results")
    assert table(tmp_path).empty
    assert by_code(analysed(tmp_path)[1]["notes"])["still-to-train"]["count"] == 1


def test_a_scaling_study_answers_with_the_knee(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "cores", lambda: [host.Core(n, (n, n + 8)) for n in range(8)])

    def outcome(spec):
        cores, players = spec.factors["cpus"], spec.trainer["env_settings"]["num_envs"]
        threads = cores * (1 if spec.factors.get("smt") is False else 2)
        return {"rate": 100 * min(players, cores), "cores": cores, "cpu_set": list(range(threads))}

    store_runs(rollerball(tmp_path, scaling=True, configurations={}), outcome)
    found = analysed(tmp_path)[1]
    assert found["scaling"]["fits"][0]["knee"] == {"players": 8, "low": 8, "high": 8}
    assert found["scaling"]["follows"] == "cores"
    assert verdict(found, "code", "leader") == ["tied", "envs=8, cpus=8"]
    headline = Section(tmp_path / "results" / "study").headline
    assert (headline.title, headline.gain) == ("Set envs to 8", "8.00×")


@pytest.mark.parametrize(("seeds", "has_interval"), [(3, False), (6, True)])
def test_a_gain_has_an_interval_only_with_enough_seeds(tmp_path, seeds, has_interval):
    study = rollerball(tmp_path, configurations=TWO, seeds=seeds, goal={"reward": 0.5})
    store_runs(study, rates(a=100, b=300))
    analysed(tmp_path)
    section = Section(tmp_path / "results" / "study")
    assert ("(" in section.gains[1][3]) == has_interval


def test_a_higher_rate_does_not_lead_where_it_clearly_learns_more_slowly(tmp_path):
    def outcome(spec):
        return {"rate": 100, "steps": 4000} if spec.configuration == "a" else {"rate": 300, "steps": 60_000}

    store_runs(rollerball(tmp_path, configurations=TWO), outcome)
    summary, found = analysed(tmp_path)
    assert summary.loc["b", ["speedup", "verdict", "common_reward_speedup"]].tolist() == [3, "faster", 0.2]
    assert summary["seconds_to_common_reward"].tolist() == [40, 200]
    assert (found["ranking"], found["verdict"]["metric"], found["second_verdict"]["leader"]) == (
        ["a", "b"],
        "common-reward",
        "b",
    )
    assert StudyAnalysis.load(tmp_path / "results" / "study").summary.reward_verdict("b") == "slower"


def test_the_analysis_columns_are_only_exported_and_outlive_the_curves(tmp_path):
    store_runs(rollerball(tmp_path, configurations=TWO), rates(a=100, b=300))
    analysed(tmp_path)
    study, before = tmp_path / "results" / "study", table(tmp_path)
    assert not set(schema.FROM_ANALYSIS) & set(pd.read_parquet(study / "runs.parquet"))
    assert before["seconds_to_common_reward"].notna().all()
    shutil.rmtree(study / "runs")
    (study / "scalars.parquet").unlink()
    analysed(tmp_path)
    pd.testing.assert_frame_equal(table(tmp_path), before)
    assert len(stored.read_tables(study).losses) == 2  # the runs' folders, and the curves


def test_a_configuration_that_starts_from_a_trained_model_gets_a_warning(tmp_path):
    (tmp_path / "learnt.pt").touch()
    store_runs(rollerball(tmp_path, configurations={"a": {}, "b": {"trainer.init_path": "learnt.pt"}}, seeds=1))
    assert by_code(analysed(tmp_path)[1]["warnings"])["warm-start"]["names"] == ["b"]
