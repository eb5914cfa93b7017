"""The factor `accelerate`."""

import pytest

import import_support
from linux_support import planned, store_runs
from mlagents_bench import assets
from mlagents_bench.errors import BadInput
from mlagents_bench.planning import load
from mlagents_bench.report import tables
from mlagents_bench.report.section import Section
from support import DQN, gymnasium, rollerball, table, write
from trained_runs import conclusions


def test_only_an_accelerated_run_has_the_accelerator_in_its_identity(tmp_path, monkeypatch):
    study = rollerball(tmp_path, configurations={"a": {}, "b": {"accelerate": False}, "c": {"accelerate": True}})
    unsaid, off, on = (setup.digest for setup in planned(study).loaded.setups.values())
    assert unsaid == off != on
    monkeypatch.setattr(load, "_accelerator", lambda: "another source")
    assert [
        setup.digest == was for setup, was in zip(planned(study).loaded.setups.values(), (unsaid, off, on), strict=True)
    ] == [True, True, False]


def test_each_accelerated_configuration_is_compared_with_the_stock_one_that_has_its_settings(tmp_path):
    rates = {"a": 100, "a-fast": 800, "b": 300, "b-fast": 600, "alone": 900}
    fast = {"accelerate": True}
    configurations = {"a": {}, "a-fast": fast, "b": {"areas": 9}, "b-fast": fast | {"areas": 9}}
    study = rollerball(tmp_path, configurations=configurations | {"alone": fast | {"areas": 4}})
    store_runs(study, lambda spec: {"rate": rates[spec.configuration]})
    found = conclusions(tmp_path)
    gains = [(pair["stock"], pair["fast"], pair["gain"]["low"]) for pair in found["trainer_pairs"]]
    assert gains == [("a", "a-fast", 8), ("b", "b-fast", 2)] and not found["compares_trainers"]
    assert table(tmp_path).groupby("configuration")["accelerate"].all().sum() == 3


def test_a_study_of_nothing_but_pairs_gives_each_gain_and_ceiling_and_ranks_no_workload(tmp_path):
    rates = {"a": 100, "a-fast": 800, "b": 300, "b-fast": 600}
    fast = {"accelerate": True}
    configurations = {"a": {}, "a-fast": fast, "b": {"areas": 9}, "b-fast": fast | {"areas": 9}}

    def outcome(spec):
        assert spec.factors.get("ceiling") == spec.factors.get("accelerate")
        return {"rate": rates[spec.configuration], "ceiling_steps_per_second": spec.accelerator and 1000}

    store_runs(rollerball(tmp_path, configurations=configurations, ceiling=True), outcome)
    tables.refresh(tmp_path / "results")
    section = Section(tmp_path / "results" / "study")
    pairs = section.conclusions.trainer_pairs
    assert [(pair.gain.value, pair.ceiling, pair.share) for pair in pairs] == [(8, 1000, 0.8), (2, 1000, 0.6)]
    assert [row[0] for row in section.text.ranking[1:]] == ["a", "b"]
    assert "gains" in section.figures and "speedups" not in section.figures
    assert section.headline[:2] == ("Train with mlagents-fast", "4.00×")
    assert "75%" in section.headline.lines[0]
    assert [(way.name, way.how.command[0]) for way in section.how_to_train] == [("a-fast", "mlagents-fast")]


def test_a_study_of_pairs_recommends_nothing_where_one_workload_loses(tmp_path):
    rates, fast = {"a": 100, "a-fast": 800, "b": 300, "b-fast": 200}, {"accelerate": True}
    configurations = {"a": {}, "a-fast": fast, "b": {"areas": 9}, "b-fast": fast | {"areas": 9}}
    store_runs(rollerball(tmp_path, configurations=configurations), lambda spec: {"rate": rates[spec.configuration]})
    tables.refresh(tmp_path / "results")
    section = Section(tmp_path / "results" / "study")
    assert section.conclusions.compares_trainers and not section.headline and not section.how_to_train


def test_the_shipped_study_has_five_pairs_that_differ_in_the_trainer_alone(tmp_path):
    setups = planned(assets.CONFIG / "studies" / "accelerator.yaml", results=tmp_path).loaded.setups
    settings = [(setup.identity.trainer, setup.identity.player) for setup in setups.values()]
    assert settings[::2] == settings[1::2]
    assert [bool(setup.identity.accelerator) for setup in setups.values()] == [False, True] * 5


def test_the_accelerator_is_refused_for_another_trainer_and_named_in_a_baseline(tmp_path):
    made = planned(rollerball(tmp_path, defaults={"accelerate": True}))
    assert ["mlagents-fast" in note for note in made.manifest.notes] == [True]
    with pytest.raises(BadInput, match="tf_agents_dqn"):
        planned(gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, defaults=DQN | {"accelerate": True}))


def test_an_import_bounds_the_gain_by_the_time_that_the_game_itself_took(tmp_path):
    def timers(name, exchanges, own=None):
        exchange = {"communicator.exchange": {"total": 60, "count": exchanges}}
        workers = {"workers": {"total": 0, "children": {"worker_root": {"total": 200, "children": exchange}}}}
        import_support.run(tmp_path / "runs" / name, import_support.learning(10), own=own)
        write(tmp_path / "runs" / name / "run_logs" / "timers.json", {"children": workers})

    timers("heavy", 10_000)
    timers("light", 70_000)
    timers("memory", 10_000, {"network_settings": {"memory": {"memory_size": 8}}})
    import_support.run(tmp_path / "runs" / "killed", import_support.learning(10))
    runs, _, _ = import_support.imported(tmp_path)
    assert runs["accelerator_gain_at_most"].dropna().to_dict() == {"heavy": 4, "light": float("inf"), "memory": 4}
