"""The files that the driver and a job exchange, and the tables that define the factors and the trainers."""

import json

import pytest

from harness.contract import Record, Spec, as_json, from_json
from linux_support import planned
from mlagents_bench import assets, runtimes, store
from mlagents_bench.collect import schema
from mlagents_bench.players import builtin
from mlagents_bench.study import factors, trainers
from refusals import refusal_of
from support import TESTS, rollerball


@pytest.mark.parametrize(("name", "kind"), [("spec.json", Spec), ("run.json", Record)])
def test_both_sides_round_trip_a_stored_file(name, kind):
    paths = list((TESTS / "stored").rglob(name))
    assert paths
    for path in paths:
        stored = json.loads(path.read_bytes())
        said = {key: value for key, value in stored.items() if value is not None}
        assert as_json(from_json(kind, stored)) == as_json(store.read(path, kind)) == said


def test_run_keys_have_not_changed_since_format_1(tmp_path, monkeypatch):
    """The keys that commit b944050 gives. They change with the stack's pins and the player, and with nothing else."""
    describe = builtin.player
    monkeypatch.setattr(builtin, "player", lambda label, _: describe(label, "7f9fa5c1e8ba01ab"))  # that commit's player
    configurations = {"plain": {}, "many": {"areas": 9, "envs": 2, "trainer.hyperparameters.batch_size": 64}}
    study = rollerball(tmp_path, configurations=configurations, seeds=1, goal={"reward": 1}, budget={"steps": 60_000})
    assert [slot.key for slot in planned(study).manifest.runs] == ["4dbfe5a586799276", "0f25ed2630b70cc7"]


def test_each_factor_has_its_schema_its_column_and_its_line_of_docs():
    defined = json.loads((assets.CONFIG / "study.schema.json").read_bytes())["$defs"]["Factors"]["properties"]
    assert list(defined) == list(factors.EFFECTS)
    for name in factors.EFFECTS:
        assert name in schema.RUNS
        assert f"`{name}`" in (assets.CONFIG / "README.md").read_text()


@pytest.mark.parametrize("name", factors.NUMBERS)
def test_a_factor_that_is_one_setting_reaches_the_trainer_file_and_the_identity(tmp_path, name):
    plain, changed = planned(rollerball(tmp_path, configurations={"a": {}, "b": {name: 3}})).loaded.setups.values()
    effect = factors.EFFECTS[name]
    assert changed.identity.trainer[effect.section][effect.key] == 3
    assert changed.digest != plain.digest


def test_a_new_trainer_has_only_the_limits_that_it_names(tmp_path, monkeypatch):
    study = rollerball(tmp_path, configurations={"two": {"envs": 2}}, seeds=1)
    other = trainers.Trainer("other", "Other", stack="mlagents", algorithms=("ppo",))
    monkeypatch.setattr(trainers, "TRAINERS", [other])
    (run,) = planned(study).to_train
    assert (run.spec.framework, run.setup.stack) == ("other", "mlagents")
    monkeypatch.setattr(trainers, "TRAINERS", [other._replace(lacks=("several players",))])
    assert refusal_of(study).key == "configurations.two.envs"


def test_each_trainer_has_its_module_and_its_pins_and_each_runtime_its_docs():
    for trainer in trainers.TRAINERS:
        assert (assets.HARNESS / "trainers" / f"{trainer.name}.py").exists()
        assert (assets.PINS / f"{trainer.stack}.pip.txt").exists()
        assert set(trainer.algorithms) <= set(trainers.ALGORITHMS)
    for name in runtimes.NAMES:
        assert f"| `{name}` |" in (assets.ROOT / "docs" / "running.md").read_text()
