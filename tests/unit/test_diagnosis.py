"""What a run's own files say should be done: it is true, and can be done."""

import random
import shlex

import numpy as np
import pytest

from import_support import imported, learning, run
from linux_support import planned, store_runs
from mlagents_bench import store
from mlagents_bench.analysis import course, differences, recipe, remedies, tables, time_use
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.collect.schema import SPLIT
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.report import trainer_files
from mlagents_bench.store.analysis import spelt
from mlagents_bench.store.series import Series
from mlagents_bench.study import yamlfile
from support import TESTS, import_runs, rollerball, write

PPO, DQN = store.read_manifest(TESTS / "stored" / "cartpole").configurations
IN_THE_EDITOR = [f"rollerball-{name}" for name in ("0.17-force", "0.24-resumed", "0.27", "0.28-ppo", "1.1.0")]


def changed(configuration, **factors):
    return configuration.model_copy(update={"factors": configuration.factors | factors})


def timers(game, choosing, updating, loop=None):
    return dict(zip(SPLIT, (game, choosing, updating), strict=True)) | {"loop_seconds": loop}


def analysed(folder, *paths, goal=None):
    import_runs(list(paths), "study", goal, None, None, folder / "results")
    return store.read_analysis(folder / "results" / "study")


def said(folder, path):
    (found,) = analysed(folder, path).diagnoses
    return " ".join([*found.lines, spelt(found.command, folder / "results"), *found.further])


@pytest.mark.parametrize("configuration", [PPO, DQN])
def test_what_mlagents_learn_cannot_run_gets_a_studys_line_and_no_command(configuration):
    made = recipe.recipe(changed(configuration, areas=5, smt=False), Arm([]), "t.yaml")
    assert not made.command
    assert made.remarks[0].endswith('defaults: {"areas": 5, "smt": false}')


def test_a_scene_gets_the_command():
    made = recipe.recipe(changed(PPO, environment="rollerball", areas=5), Arm([]), "t.yaml")
    assert shlex.join(made.command) == "mlagents-learn t.yaml --env=YOUR_BUILD --num-areas=5 --no-graphics"


@pytest.mark.parametrize(
    ("configuration", "spent", "wanted"),
    [
        (PPO, (8, 1, 1), ["use more areas", "use more players", "train with mlagents-fast"]),
        (changed(PPO, envs=2), (8, 1, 1), ["use more areas, and fewer players", "train with mlagents-fast"]),
        (changed(PPO, mode="editor", graphics=True), (8, 1, 1), ["train a build", "use more areas", "train with"]),
        (DQN, (8, 1, 1), ["use more areas"]),
        (DQN, (1, 8, 1), ["use more areas"]),
        (PPO, (1, 1, 8), ["train with mlagents-fast", "raise batch_size", "lower num_epoch"]),
        (DQN, (1, 1, 8), ["raise steps_per_update (now 2)"]),
    ],
)
def test_the_remedies_are_those_that_the_configuration_allows(configuration, spent, wanted):
    found = list(remedies.possible(configuration, time_use.of([timers(*spent)]), imported=False, cpus=2))
    assert [remedy.words[: len(start)] for remedy, start in zip(found, wanted, strict=True)] == wanted


@pytest.mark.parametrize(("envs", "fewer"), [(1, {}), (2, {"envs": 1}), (9, {"envs": 5})])
def test_advice_of_fewer_players_comes_with_fewer_players(envs, fewer):
    use = time_use.of([timers(8, 1, 1)])
    first, *_ = remedies.possible(changed(PPO, envs=envs, areas=3), use, imported=False, cpus=2)
    assert ("fewer players" in first.words, first.factors) == (bool(fewer), {"areas": 6} | fewer)


def test_the_most_that_a_remedy_gains_follows_from_the_time_that_it_leaves():
    assert time_use.of([timers(60, 10, 10, loop=100)]).most_gain(time_use.GAME) == pytest.approx(2.5)
    threaded = time_use.of([timers(90, 10, 50, loop=100)])  # its updates ran beside the loop, and would be the limit
    assert threaded.most_gain(time_use.GAME) == pytest.approx(2)
    generator = random.Random(1)
    for _ in range(200):
        use = time_use.of([timers(*(generator.uniform(0.1, 10) for _ in range(3)), generator.uniform(1, 40))])
        assert sum(use.shares.values()) == pytest.approx(1)
        assert use.most_gain(use.largest) > 0


def test_nothing_is_suggested_that_the_study_has_measured(tmp_path):
    def first(**others):
        study = rollerball(tmp_path, configurations={"plain": {}, **others}, seeds=1, budget={"steps": 4000})
        split = {"update_seconds": 1, "inference_seconds": 1, "environment_seconds": 6}

        def outcome(spec):
            rate = 900.0 if spec.configuration == "plain" else 500.0
            return {"behaviors": {"RollerBall": {"steps": 4000, "steps_per_second": rate, "cycles": 9, **split}}}

        store_runs(study, outcome)
        tables.rebuild(tmp_path / "results" / "study")
        return store.read_analysis(tmp_path / "results" / "study").diagnoses[0].gist

    assert first() == "use more areas"
    assert first(nine={"areas": 9}) == "use more players"
    assert first(nine={"areas": 9}, two={"envs": 2}) == "train with mlagents-fast"


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        (lambda at: np.minimum(1, 5 * at), "had levelled off"),
        (lambda at: at, "had not clearly levelled off"),
        (lambda at: 0 * at, "did not clearly rise"),
        (lambda at: np.interp(at, [0, 0.3, 0.6], [0, 1, 0.1]), "fell back"),
    ],
)
def test_a_curves_course_is_told_through_its_noise(shape, words):
    steps, generator = np.arange(1, 101), np.random.default_rng(3)
    for _ in range(20):
        values = shape(steps / 100) + generator.normal(0, 0.004, 100)
        curve = Series(tag=[REWARD_TAG] * 100, step=1000 * steps, seconds=10.0 * steps, value=values)
        assert words in course.words(curve, REWARD_TAG, True, None)


def test_one_run_each_is_unconfirmed_with_its_gain_and_the_way_to_confirm_it(tmp_path):
    run(tmp_path / "runs" / "a", learning(55), own={"max_steps": 1}, env_settings={"env_path": "x", "num_envs": 1})
    run(tmp_path / "runs" / "b", learning(10), own={"max_steps": 1}, env_settings={"env_path": "x", "num_envs": 4})
    *_, text = imported(tmp_path)
    assert "Unconfirmed: b reached mean reward 1 in 100 s, 5.50× as fast as a" in text
    assert "no clear difference" not in text
    found = store.read_analysis(tmp_path / "results" / "study")
    first, second, check = (spelt(command, tmp_path.relative_to(tmp_path)) for command in found.confirming.commands)
    assert first.startswith("mlagents-learn study/trainers/a.yaml --env=YOUR_BUILD") and "--num-envs=4" in second
    assert check.startswith("mlagents-bench import results") and check.endswith("--baseline a-again --goal=1")


def test_the_settings_that_differ_tell_a_default_from_what_is_off(tmp_path):
    other = {"areas": 9, "trainer.keep_checkpoints": 2, "trainer.reward_signals.curiosity.strength": 0.1}
    made = planned(rollerball(tmp_path, configurations={"plain": {}, "other": other}))
    assert differences.between(made.manifest.configurations) == {
        "areas": ["1", "9"],
        "keep_checkpoints": ["default", "2"],
        "reward_signals.curiosity.strength": ["–", "0.1"],
    }


def test_each_trainer_file_is_on_disk_and_one_that_the_user_took_over_stays(tmp_path):
    manifest = store.read_manifest(TESTS / "stored" / "cartpole")
    trainer_files.write(tmp_path, manifest)
    ours, theirs = (tmp_path / store.trainer_file(one.name) for one in manifest.configurations)
    assert yamlfile.read(ours).data["behaviors"] == PPO.trainer["behaviors"]
    write(theirs, "mine")
    trainer_files.write(tmp_path, manifest.model_copy(update={"configurations": [DQN]}))
    assert (ours.exists(), theirs.read_text()) == (False, "mine")


@pytest.mark.parametrize("name", IN_THE_EDITOR)
def test_a_run_in_the_editor_is_told_to_use_a_build(tmp_path, corpus, name):
    text = said(tmp_path, corpus / "runs" / name)
    assert "First, train a build with --env, not the Editor" in text and "--env=YOUR_BUILD" in text
    assert "graphics off" not in text


def test_a_run_that_trained_on_is_told_where_to_stop(tmp_path, corpus):
    text = said(tmp_path, corpus / "runs" / "rollerball-0.24-resumed")
    assert "by 750 s (step 40,000), and it trained on to 3,459 s" in text and "(--goal 0.97)" in text


def test_self_play_that_mostly_updates_is_followed_by_elo_and_gets_no_more_players(tmp_path, corpus):
    text = said(tmp_path, corpus / "runs" / "soccer-0.30-poca-selfplay")
    assert "78% of its time updating the model" in text and "First, lower num_epoch (now 3)" in text
    assert "More players would not shorten" in text and "Its ELO did not clearly rise" in text
