"""A run trains again when something that decides its result changes, and only then."""

import shutil

import pytest

from linux_support import planned, store_runs
from mlagents_bench.report.tables import rebuild
from support import MATCHING, gymnasium, matching, table, write


def reasons(study):
    return [run.why for run in planned(study).to_train]


@pytest.fixture
def build(tmp_path):
    return shutil.copytree(MATCHING, tmp_path / "game" / "build")


def own_game(tmp_path, build, **keys):
    return matching(tmp_path / "bench", environment={"build": str(build)}, **keys)


@pytest.mark.parametrize("name", [".env", ".config/level.json", "Game_Data/.settings"])
def test_a_hidden_file_is_part_of_a_build(tmp_path, build, name):
    write(build / name, "easy")
    store_runs(study := own_game(tmp_path, build))
    assert reasons(study) == []
    write(build / name, "hard")
    assert reasons(study) == ["changed: the player"]


def test_files_of_other_tools_are_not_part_of_a_build(tmp_path, build):
    store_runs(study := own_game(tmp_path, build))
    for name in (".git/index", ".DS_Store", ".snakemake/log/1", ".player.swp", "._player"):
        write(build / name, "new")
    assert reasons(study) == []


@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        (["--level", "ROOT/data/a b.json"], "data/a b.json"),
        (["--level=ROOT/data/x=1.json"], "data/x=1.json"),
        (["--levels", "none.json,ROOT/data/a.json"], "data/a.json"),
        (["--level", "file://ROOT/data/a.json"], "data/a.json"),
        (["--levels", "ROOT/data"], "data/inner/.a"),
        (["--level", "levels/a.json"], "bench/levels/a.json"),
        (["--level", "../a.json"], "game/a.json"),
    ],
)
@pytest.mark.parametrize("where", ["study", "trainer file"])
def test_a_file_that_an_argument_names_is_part_of_the_run(tmp_path, build, arguments, file, where):
    arguments = [argument.replace("ROOT", str(tmp_path)) for argument in arguments]
    keys = {"defaults": {"player_args": arguments}}
    if where == "trainer file":
        keys = {"settings": {"behaviors": {"Match": {}}, "env_settings": {"env_args": arguments}}}
    write(tmp_path / file, "easy")
    store_runs(study := own_game(tmp_path, build, **keys))
    write(tmp_path / file, "hard")
    assert len(reasons(study)) == 1
    write(tmp_path / file, "easy")
    assert reasons(study) == []


def test_a_file_that_a_gymnasium_argument_names_is_part_of_the_run(tmp_path):
    level = write(tmp_path / "data" / "a.json", "easy")
    study = gymnasium(tmp_path / "bench", {"gymnasium": "Maze-v0", "arguments": {"maps": [str(level)]}})
    store_runs(study)
    write(level, "hard")
    assert len(reasons(study)) == 1


def test_arguments_that_name_no_further_file_leave_the_key_as_it_was(tmp_path, build):
    (tmp_path / "bench" / "results").mkdir(parents=True)
    arguments = ["--fast", "3", ".", "/", "results", "player", "/dev/null", "x" * 5000, "~no-such-user", ""]
    (run,) = planned(own_game(tmp_path, build, defaults={"player_args": arguments})).to_train
    assert run.spec.factors == {"mode": "player"}


def with_settings(folder, behavior=None, **sections):
    settings = {"behaviors": {"Match": {"trainer_type": "ppo"} | (behavior or {})}} | sections
    return matching(folder, settings=settings)


@pytest.mark.parametrize(
    "written_out",
    [
        {"behavior": {"hyperparameters": {"num_epoch": 3, "beta": 0.005, "beta_schedule": "linear"}}},
        {"behavior": {"network_settings": {"hidden_units": 128, "memory": None}, "time_horizon": 64}},
        {"behavior": {"reward_signals": {"extrinsic": {"gamma": 0.99, "strength": 1}}}},
        {"engine_settings": {"quality_level": 5}, "debug": False},
    ],
)
def test_writing_out_a_default_or_leaving_it_out_retrains_nothing(tmp_path, written_out):
    for folder, first, second in ((tmp_path / "a", {}, written_out), (tmp_path / "b", written_out, {})):
        store_runs(with_settings(folder, **first))
        assert store_runs(with_settings(folder, **second)).to_train == []
        rebuild(folder / "results" / "study")
        assert table(folder)["steps"].tolist() == [4000]
        assert table(folder)["reused"].isna().all()


@pytest.mark.parametrize(
    ("behavior", "changed"),
    [
        ({"hyperparameters": {"num_epoch": 4, "beta": 0.005}}, "hyperparameters.num_epoch"),
        ({"self_play": {}}, "self_play"),
        ({"network_settings": {"memory": {"memory_size": 128}}}, "network_settings.memory"),
        ({"reward_signals": {}}, "reward_signals.extrinsic"),
    ],
)
def test_a_changed_value_retrains_and_is_the_only_reason_given(tmp_path, behavior, changed):
    store_runs(with_settings(tmp_path))
    assert reasons(with_settings(tmp_path, behavior)) == [f"changed: trainer.behaviors.Match.{changed}"]


def test_equivalent_configurations_never_share_a_run(tmp_path):
    explicit = {"trainer.time_horizon": 64}
    store_runs(matching(tmp_path))
    made = planned(matching(tmp_path, configurations={"twin": explicit, "plain": explicit}))
    assert [run.spec.configuration for run in made.to_train] == ["twin"]
    assert reasons(matching(tmp_path, configurations={"renamed": explicit})) == []
