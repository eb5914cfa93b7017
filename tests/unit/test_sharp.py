"""Pairing, open intervals, and seeds that are added until a comparison is decided."""

import json
import math
import shutil
from collections import Counter

import numpy as np
import pytest

from linux_support import planned, store_runs
from mlagents_bench import store
from mlagents_bench.analysis import stats
from mlagents_bench.analysis.stats import Sample
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.tuning import auto_seeds
from mlagents_bench.wording import estimate
from support import TESTS, rollerball, table
from trained_runs import by_code, conclusions

TWO = {"a": {}, "b": {"areas": 9}}
GOAL = {"goal": {"reward": 1}, "budget": {"steps": 60_000}}


def analysed(folder, study="study"):
    found = conclusions(folder, study)
    return table(folder, "summary", study).set_index("configuration"), found


def test_player_against_headless_gets_a_finite_interval_from_the_stored_seeds(tmp_path):
    name = "rollerball-speedups"
    shutil.copytree(TESTS / "measured" / name, tmp_path / "results" / name)
    summary, found = analysed(tmp_path, name)
    # Seed 3000 took 52.2 s against 48.7 s, and seed 4000 84.0 s against 52.1 s.
    assert summary.loc["headless", ["speedup_low", "speedup_high"]].tolist() == pytest.approx([1.07, 1.61], abs=0.01)
    assert summary.loc["headless", ["verdict", "paired", "same"]].tolist() == ["faster", True, False]
    assert summary.index[summary["paired"].eq(True)].tolist() == ["headless"]
    assert found["verdict"]["speedup"] == {
        "value": pytest.approx(12.4, abs=0.05),
        "low": pytest.approx(5.45, abs=0.01),
        "high": "inf",
    }
    assert found["open_intervals"]["misses"]["player"] == 1
    assert found["open_intervals"]["larger_budget"]["steps"] == pytest.approx(120_000, rel=0.01)


def alike(missing):
    def outcome(spec):
        missed = spec.seed <= missing * 1000
        steps = {"steps": 60_000, "outcome": "budget"} if missed else {"steps": 4 * spec.seed}
        return steps | {"rate": {"a": 100, "b": 130}[spec.configuration] + spec.seed / 1000}

    return outcome


@pytest.mark.parametrize(("missing", "verdict"), [(0, "faster"), (2, "faster"), (3, "unclear"), (6, "unclear")])
def test_identical_learning_is_paired_with_its_misses_but_a_verdict_needs_most_to_reach(tmp_path, missing, verdict):
    store_runs(rollerball(tmp_path, configurations=TWO, **GOAL), alike(missing))
    row = analysed(tmp_path)[0].loc["b"]
    assert row[["speedup_low", "speedup_high"]].tolist() == pytest.approx([136 / 106, 131 / 101], abs=1e-3)
    assert row[["paired", "verdict", "steps_ratio_low", "steps_ratio_high"]].tolist() == [True, verdict, 1, 1]


def test_one_seed_that_differs_or_another_batch_undoes_the_pairing(tmp_path):
    def outcome(spec):
        return alike(0)(spec) | ({"steps": 5000} if (spec.configuration, spec.seed) == ("b", 1000) else {})

    store_runs(rollerball(tmp_path / "differs", configurations=TWO, **GOAL), outcome)
    store_runs(rollerball(tmp_path / "batches", configurations={"a": {}}, **GOAL), alike(0))
    store_runs(rollerball(tmp_path / "batches", configurations=TWO, **GOAL), alike(0))
    for name in ("differs", "batches"):
        assert analysed(tmp_path / name)[0].loc["b", ["paired", "verdict"]].tolist() == [False, "unclear"]


def test_a_run_that_its_seconds_cut_short_is_compared_to_its_last_step(tmp_path):
    def outcome(spec):
        cut = spec.configuration == "a" and spec.seed == 1000
        curve = {"curve": [(1000, 0.25), (2000, 0.5)], "steps": 2500, "outcome": "budget"} if cut else {}
        return {"rate": {"a": 100, "b": 200}[spec.configuration]} | curve

    store_runs(rollerball(tmp_path, configurations=TWO, **GOAL), outcome)
    assert analysed(tmp_path)[0].loc["b", ["speedup_low", "speedup_high"]].tolist() == pytest.approx([2, 2])
    assert json.loads(table(tmp_path).loc[6, "curve_seconds"]) == {"2000": 10, "4000": 20}


def test_the_same_is_a_column_of_its_own(tmp_path):
    study = rollerball(tmp_path, configurations=TWO | {"c": {"areas": 2}, "d": {"areas": 3}})
    rates = {"a": [100] * 6, "b": [95, 105] * 3, "c": [104] * 6, "d": [80, 120] * 3}
    store_runs(study, lambda spec: {"rate": rates[spec.configuration][spec.seed // 1000 - 1]})
    rows = analysed(tmp_path)[0].loc[["b", "c", "d"], ["verdict", "same"]].to_numpy().tolist()
    assert rows == [["unclear", True], ["faster", True], ["unclear", False]]


def test_open_intervals_in_words():
    assert estimate(12.4, 5.4, math.inf, "×") == "12.4× (at least 5.40×)"
    assert estimate(math.inf, 5.4, math.inf, "×") == "at least 5.40×"
    assert estimate(0.3, 0, 0.8, "×") == "0.30× (at most 0.80×)"
    assert estimate(1.27, 0, math.inf, "×") == "1.27× (no bounds)"
    assert estimate(160, 52.2, math.inf) == "160 (at least 52.2)"
    assert estimate(0.5, 0, 1) == "0.50 (0 to 1.00)"


def grown(folder, rates, **keys):
    """Each configuration's seeds, once none is added."""
    study, results = (
        rollerball(folder, configurations={n: {"areas": i} for i, n in enumerate(rates, 1)}, **keys),
        folder / "results",
    )
    request = Request(studies=[study], results=results, runtime="docker")

    def outcome(spec):
        rate = rates[spec.configuration](spec.seed // 1000)
        return {"rate": rate} if rate else {"outcome": "failed", "reason": "boom"}

    plan = store_runs(study, outcome, batch=request.batch)
    while wanted := auto_seeds.next_block(auto_seeds.summarise(results, plan.manifest)):
        had = Counter(slot.configuration for slot in plan.manifest.runs)
        plan = auto_seeds.without_tried_runs(plan_study(plan.loaded, request, had | Counter(wanted)), results)
        store_runs(study, outcome, made=plan)
    return Counter(slot.configuration for slot in plan.manifest.runs)


def test_auto_stops_each_configuration_once_it_is_decided(tmp_path):
    rates = {
        "base": lambda n: 100,
        "fast": lambda n: 300 + n,
        "same": lambda n: 100 + (-1) ** n,
        "late": lambda n: 200 if n > 1 else 50,
        "never": lambda n: 100 + 30 * (-1) ** n,
        "broken": lambda n: None,
    }
    counts = grown(tmp_path, rates, seeds="auto", max_seeds=14)
    assert counts == {"base": 14, "fast": 8, "same": 8, "late": 12, "never": 14, "broken": 6}
    summary, found = analysed(tmp_path)
    assert summary.loc["fast", ["speedup_low", "speedup_high"]].tolist() == pytest.approx([3.01, 3.08])
    assert by_code(found["notes"])["undecided"]["names"] == ["never"]
    again = planned(tmp_path / "study.yaml")
    assert again.manifest.runs == store.read_manifest(tmp_path / "results" / "study").runs
    assert {run.spec.configuration for run in again.to_train} == {"broken"}


@pytest.mark.parametrize(("baseline_seeds", "code"), [(6, "medians-differ"), (12, "seeds-differ")])
def test_a_note_says_why_a_speed_up_is_not_the_ratio_of_the_medians(tmp_path, baseline_seeds, code):
    steps = {"base": [2, 3, 4, 40, 41, 42, *[2] * 6], "other": [1, 1, 1, 5, 5, 5]}
    study = rollerball(tmp_path, configurations={"base": {}, "other": {"areas": 2}}, seeds="auto", goal={"reward": 1})
    request = Request(studies=[study], results=tmp_path / "results", runtime="docker")
    plan = plan_study(planned(study).loaded, request, Counter(base=baseline_seeds, other=6))
    store_runs(study, lambda spec: {"steps": 1000 * steps[spec.configuration][spec.seed // 1000 - 1]}, made=plan)
    summary, found = analysed(tmp_path)
    assert summary.loc["other", "speedup"] == pytest.approx(32**0.5, rel=0.1)
    notes = by_code(found["notes"])
    assert notes.keys() & {"medians-differ", "seeds-differ"} == {code}
    assert notes[code]["names"] == ["other"]


def sequentially(estimate_at, most=30):
    for count in range(stats.FIRST_LOOK, most + 1):
        found = estimate_at(count, stats.tail_at_look(count))
        if found.same or (found.verdict != "unclear" and not found.is_open):
            break
    return found, count


@pytest.mark.parametrize("speedup", [1, 1.5])
@pytest.mark.parametrize(("sigma", "drift", "missed"), [(0.1, 0, 0), (0.5, 0.2, 0), (0.35, 0.2, 0.25)])
def test_looking_after_every_block_keeps_the_95_percent(speedup, sigma, drift, missed):
    generator, unpaired, paired, medians = np.random.default_rng(7), [], [], []
    for _ in range(500):
        walk = np.cumsum(generator.normal(0, drift / 4, 30)) + generator.normal(0, drift, 30)
        times = np.exp(walk + sigma * generator.gumbel(0, 0.8, (2, 30))) * [[speedup], [1]]
        budget = np.quantile(times[0], 1 - missed) if missed else np.inf
        arms = [Sample(np.minimum(arm, budget), arm <= budget) for arm in times]

        def all_pairs(count, tail, arms=arms):
            return stats.ratio_of_all_pairs(*(Sample(*(part[:count] for part in arm)) for arm in arms), tail)

        found, count = sequentially(all_pairs)
        unpaired.append(found)
        paired.append(sequentially(lambda count, tail, times=times: stats.ratio_in_blocks(*times[:, :count], tail))[0])
        medians.append(stats.median(times[1, :count]))
    for ratios in (unpaired, paired):
        assert np.mean([ratio.low <= speedup <= ratio.high for ratio in ratios]) >= 0.93
        found = np.mean([ratio.verdict != "unclear" for ratio in ratios])
        assert found <= 0.07 if speedup == 1 else found >= 0.4
    if not drift:
        true = math.exp(-sigma * 0.8 * math.log(math.log(2)))
        assert np.mean([median.low <= true <= median.high for median in medians]) >= 0.93


def test_the_looks_spend_what_they_say():
    walks = np.cumsum(np.random.default_rng(8).normal(size=(100_000, 50)), axis=1)[:, 5:] / np.sqrt(np.arange(6, 51))
    limits = -stats.special.ndtri([stats.tail_at_look(count) for count in range(6, 51)])
    assert (walks >= limits).any(axis=1).mean() == pytest.approx(0.025 * (1 - 5 / 50), abs=0.002)
