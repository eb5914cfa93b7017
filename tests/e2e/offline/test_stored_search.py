"""A results folder that 8e21fff wrote, with a study and a search, opens whole and retrains nothing needlessly.

tests/stored-8e21fff is never regenerated. It lacks only the models, the logs, and the folders of the search's own runs.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from linux_support import planned
from mlagents_bench import files, store
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.players import builtin
from mlagents_bench.store.search import read_account
from mlagents_bench.study import yamlfile
from mlagents_bench.system import host
from mlagents_bench.tuning import storage
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.problem import TuningProblem
from mlagents_bench.tuning.search import Search
from simulation import SimulatedGame
from support import TESTS, cli, table

STORED = TESTS / "stored-8e21fff"
TUNED = Path("results", "areas-tuned")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "bench")


@pytest.fixture
def same_player(monkeypatch):
    """The built-in player has changed since, which retrains its runs. With its earlier hash, nothing else may."""
    digest = files.read_json(next(STORED.glob("results/areas/runs/*/*/spec.json")))["player"]
    describe = builtin.player
    monkeypatch.setattr(builtin, "player", lambda label, _: describe(label, digest))


@pytest.fixture
def problem(folder, same_player, monkeypatch):
    """The search's name depends on the host, so this host takes the stored one's label."""
    label, here = table(folder, study="areas-tuned").loc[0, "host"], host.describe()
    monkeypatch.setattr(host, "describe", lambda *_: replace(here, label=label))
    request = Request(studies=[folder / "areas.yaml"], results=folder / "results", runtime="local")
    return TuningProblem(yamlfile.read(folder / "areas.yaml"), request)


def continued(problem, game, limit):
    history = SearchHistory(game, storage.open_study(problem.request.results.parent / TUNED / "search", problem.key))
    return Search(history, problem.search_space(*history.state.player_abilities), limit, 30, {"episodes": 10})


def test_the_report_keeps_every_stored_value_and_the_searchs_files(folder):
    cli(folder, "report")
    for study in ("areas", "areas-tuned"):
        for name in ("runs", "summary"):
            before, after = (table(root, name, study) for root in (STORED, folder))
            numbers = before.select_dtypes("number").dropna(axis="columns", how="all").columns
            pd.testing.assert_frame_equal(after[numbers], before[numbers], check_dtype=False)
            assert after["configuration"].equals(before["configuration"]) and set(before) <= set(after)
        before, after = (pd.read_parquet(root / "results" / study / "scalars.parquet") for root in (STORED, folder))
        assert after["value"].tolist() == before["value"].tolist()
    for name in ("best.yaml", "best-fast.yaml", "trials.csv", "search.json"):
        assert (folder / TUNED / name).read_bytes() == (STORED / TUNED / name).read_bytes()
    assert read_account(folder / TUNED, store.read_manifest(folder / TUNED)).recommended == "tuned"
    assert (folder / "results" / "report" / "figures" / "areas-tuned" / "search.png").exists()


def test_a_changed_player_is_the_only_reason_to_train_again(folder):
    assert {run.why for run in planned(folder / "areas.yaml", runtime="local").to_train} == {"changed: the player"}


def test_the_study_has_nothing_to_train_or_evaluate(folder, same_player):
    plan = planned(folder / "areas.yaml", runtime="local")
    assert (len(plan.matched), plan.to_train, plan.to_evaluate) == (4, [], [])


def test_the_same_search_repeats_only_the_runs_whose_trainer_has_changed(problem):
    game = SimulatedGame(0)
    game.confirm = lambda *_: True
    plan, seeds = continued(problem, game, 720).run()
    assert (seeds, game.clock) == ((6, 7), 0)
    assert plan.changes == {
        name: levels[1] for name, levels in files.read_json(STORED / TUNED / "search.json")["changes"].items()
    }
    study = plan_study(problem.confirmation_study(plan, seeds), problem.request)
    assert {(run.spec.configuration, run.why) for run in study.to_train} == {("tuned-fast", "changed: mlagents-fast")}
    assert {one.setup.configuration for one in study.to_evaluate} == {"tuned-fast"}


def test_a_longer_time_continues_its_race(problem):
    class Steady(SimulatedGame):
        def typical(self, changes):
            return 5

    search = continued(problem, Steady(0), 1600)
    before, trials = list(search.history.state.runs), len(search.history.study.trials)
    assert len(before) == len(table(STORED, "trials", "areas-tuned"))
    _, seeds = search.run()
    assert len(search.history.study.trials) > trials and seeds.baseline >= 6
    assert all(run in search.history.state.runs for run in before if run.result.outcome == "reached")
