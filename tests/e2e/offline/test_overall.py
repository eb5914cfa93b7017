"""The mean over studies, on stored runs whose truth is known."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest

from linux_support import planned, store_runs
from mlagents_bench import store
from mlagents_bench.analysis.overall import find_overall
from mlagents_bench.analysis.profile import profiles
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.commands import reporting
from mlagents_bench.errors import BadInput
from mlagents_bench.publish import publish
from mlagents_bench.report import exports, ranking, section
from mlagents_bench.report.overall_text import OverallText
from mlagents_bench.report.tables import preview, refresh
from support import HOST, TESTS, rollerball, table, write

NEW = "=<b>new</b> | _x_"
PAIR = {"stock": {}, NEW: {"areas": 9}}
MISS = {"outcome": "budget", "steps": 40_000}


def study(folder, name, gain, changes=lambda spec: {}, **keys):
    """Stores four seeds, in which NEW needs `gain` times fewer steps, at twice the rate."""

    def outcome(spec):
        steps = 16_000 + spec.seed
        usual = {"steps": steps // gain, "rate": 1000} if spec.configuration == NEW else {"steps": steps, "rate": 500}
        return usual | changes(spec)

    keys = {"configurations": PAIR, "goal": {"reward": 1}, "seeds": 4} | keys
    made = store_runs(rollerball(folder, name, **keys), outcome)
    return preview(folder / "results" / name, made.manifest)


def only(name, outcome, seeds=(1000, 2000, 3000, 4000)):
    return lambda spec: outcome if spec.configuration == name and spec.seed in seeds else {}


def row(*summaries):
    return exports.overall_tables(find_overall(summaries))["overall.csv"].set_index("configuration").loc[NEW]


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    return [study(folder, "a", 2), study(folder, "b", 8)]


def test_a_configuration_that_never_reached_a_goal_leads_nothing(tmp_path, two):
    assert OverallText(find_overall(two)).leader == NEW
    text = OverallText(find_overall([study(tmp_path, name, 2, lambda spec: MISS) for name in "ab"]))
    assert not text.leader and "×" not in text.answer


def test_a_tie_of_misses_shows_how_far_each_got(tmp_path, two):
    def missed(spec):
        return MISS | {"curve": [(20_000, 0), (40_000, 0.75 if spec.configuration == NEW else 0.25)]}

    by_study = OverallText(find_overall([*two, study(tmp_path, "hard", 1, missed)])).measures["steps"].by_study
    assert by_study[-1] == ["hard", *(f"1.00× (4 of 4 missed; median final reward {end})" for end in (0.25, 0.75))]


def test_it_is_the_geometric_mean_of_the_studies_own_speedups(two):
    found = row(*two)
    assert found["speedup"] == pytest.approx(math.sqrt(math.prod(one.rows[NEW]["speedup"] for one in two)))
    assert found[["studies", "speedup", "steps_ratio"]].tolist() == pytest.approx([2, 8, 4])
    assert 6 < found["speedup_low"] < 8 < found["speedup_high"] < 11
    assert (found["speedup_bound"], found["baseline"], found["metric"]) == ("exact", "stock", "goal")


@pytest.mark.parametrize(("skipped", "compared", "leader"), [(1, 2, "partial"), (2, 2, "partial"), (3, 5, NEW)])
def test_configurations_are_ranked_on_the_studies_that_they_share(tmp_path, skipped, compared, leader):
    three = PAIR | {"partial": {"areas": 4}}
    easy = [study(tmp_path, name, 2, only("partial", {"rate": 4000}), configurations=three) for name in "ab"]
    overall = find_overall([*easy, *(study(tmp_path, f"hard-{index}", 1, lambda _: MISS) for index in range(skipped))])
    common = overall.on_common_studies("seconds")
    assert len(common.studies_of("seconds")) == compared
    assert common.means("seconds")[NEW].speedup.capped.value == pytest.approx(4 ** (2 / compared), rel=0.01)
    assert OverallText(overall).leader == leader
    assert row(*overall.studies)["studies"] == 2 + skipped


def test_skipping_a_hard_study_does_not_make_a_leader(tmp_path):
    three = PAIR | {"partial": {"areas": 4}}
    easy = [study(tmp_path, name, 2, only("partial", {"rate": 1500}), configurations=three) for name in "ab"]
    overall = find_overall([*easy, study(tmp_path, "hard", 1, lambda _: MISS)])
    assert list(overall.means("seconds"))[:2] == ["partial", NEW]
    assert OverallText(overall).leader == NEW


def test_a_miss_gives_a_bound_and_a_crash_does_not(tmp_path, two):
    missed = study(tmp_path, "missed", 4, only("stock", MISS))
    found = row(*two, missed)
    assert found[["studies", "baseline_missed_runs", "baseline_missed_studies"]].tolist() == [3, 4, 1]
    assert (found["speedup_bound"], found["speedup_high"]) == ("lower", math.inf)
    assert 8 < found["speedup_low"] < found["speedup"] < found["speedup_capped_high"] < math.inf
    shares = {name: one.shares[-1] for name, one in profiles(find_overall([*two, missed]), "seconds").items()}
    assert shares == pytest.approx({NEW: 1, "stock": 2 / 3})

    found = row(*two, study(tmp_path, "crashed", 4, only(NEW, {"outcome": "failed"}, [1000])))
    assert found[["runs", "missed_runs", "failed_runs", "speedup_bound"]].tolist() == [11, 0, 1, "exact"]
    found = row(*two, study(tmp_path, "all-crashed", 4, only(NEW, {"outcome": "failed"})))
    assert found[["studies", "failed_runs", "speedup"]].tolist() == pytest.approx([2, 4, 8])


def test_four_seeds_with_misses_on_both_sides_still_give_figures(tmp_path):
    summary = study(tmp_path, "s", 4, lambda spec: MISS if spec.configuration == "stock" or spec.seed == 4000 else {})
    assert summary.range_of_runs(NEW, "median_steps") == (4250, math.inf)
    assert summary.rows[NEW]["steps_ratio_capped"] == pytest.approx(40_000 / math.sqrt(4500 * 4750))
    assert ranking.cell(summary, NEW, "steps_ratio", "×").startswith("8.65× ")


@pytest.mark.parametrize(("keys", "code"), [({"goal": None}, "other-metric"), ({"baseline": NEW}, "other-baseline")])
def test_another_question_is_left_out(tmp_path, two, keys, code):
    other = study(tmp_path, "other", 100, **keys)
    assert find_overall([other, *two]).left_out == {"other": code}
    assert row(other, *two).equals(row(*two))
    assert find_overall([other, two[0]]) is None


@pytest.mark.parametrize(
    "keys",
    [
        {"changes": lambda _: {"host": HOST | {"label": "another"}}},
        {"defaults": {"step_cost_ms": 8}},
        {"defaults": {"accelerate": True}},
    ],
)
def test_a_study_that_was_timed_otherwise_counts_only_in_steps(tmp_path, two, keys):
    other = study(tmp_path, "other", 32, **keys)
    columns = ["studies", "speedup", "steps_studies", "steps_ratio"]
    assert row(*two, other)[columns].tolist() == pytest.approx([2, 8, 3, 8], rel=1e-3)
    assert row(two[0], other)[["studies", "steps_studies"]].tolist() == [0, 2]


def test_studies_with_no_goal_average_their_rates(tmp_path):
    found = row(study(tmp_path, "a", 1, goal=None), study(tmp_path, "b", 1, only(NEW, {"rate": 4000}), goal=None))
    assert found[["metric", "speedup", "missed_runs", "steps_studies"]].tolist() == ["rate", pytest.approx(4), 0, 0]


def test_the_shipped_studies_and_searches_have_no_mean():
    names = ("accelerator", "quick", "tune-rollerball-tuned", "tune-rollerball-tuned")
    assert find_overall([StudyAnalysis.load(TESTS.parent / "results/reference" / n).summary for n in names]) is None


def test_a_users_table_of_that_name_is_refused_before_training(tmp_path):
    theirs = write(tmp_path / "results" / "overall.csv", "configuration,studies\nmine,1\n")
    with pytest.raises(BadInput) as refusal:
        planned(tmp_path / "a.yaml", studies=[rollerball(tmp_path, "a"), rollerball(tmp_path, "b")])
    assert refusal.value.place == str(theirs)


def test_it_is_published_and_made_again_from_the_tables_alone(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(section, "FIGURES", [])
    study(tmp_path, "a", 2, tags=["all", "held-out"])
    study(tmp_path, "b", 8, only("stock", MISS), tags=["all"])
    refresh(tmp_path / "results")
    publish(tmp_path / "results", site := tmp_path / "site", None, "", False)
    assert "Performance profile" in (site / "index.html").read_text("utf-8")
    assert "Performance profile" not in (site / "a" / "index.html").read_text("utf-8")

    kept = tmp_path / "kept"
    others = shutil.ignore_patterns("index.html", "findings.csv", "specs", "trainers")
    for name in "ab":
        shutil.copytree(site / name, kept / name, ignore=others)
    capsys.readouterr()
    reporting.report(kept)
    printed = capsys.readouterr().out
    assert str(kept / "overall.csv") in printed and "Warning" not in printed
    assert (kept / "overall.csv").read_bytes() == (site / "overall.csv").read_bytes()
    overall, by_tag = pd.read_csv(kept / "overall.csv"), pd.read_csv(kept / "overall-by-tag.csv")
    assert list(overall)[:5] == ["configuration", "studies", "speedup", "speedup_low", "speedup_high"]
    assert list(by_tag) == ["tag", *overall]
    assert overall["configuration"].tolist() == [f"'{NEW}", "stock"]
    held_out = by_tag[by_tag["tag"] == "held-out"].iloc[0]
    assert np.allclose([held_out["studies"], held_out["speedup"]], [1, table(tmp_path, "summary", "a")["speedup"][1]])
    assert NEW not in (kept / store.REPORT).read_text("utf-8") + (kept / "report" / "summary.md").read_text("utf-8")

    shutil.rmtree(kept / "b")
    reporting.report(kept)
    assert not [*kept.glob("overall*"), *kept.glob("report/figures/report/*")]
