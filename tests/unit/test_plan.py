"""What is trained, in which order, and what is never trained again."""

import random
import shutil
from dataclasses import replace

from linux_support import planned, store_runs
from mlagents_bench import assets, store
from mlagents_bench.planning import describe
from mlagents_bench.publish import publish
from mlagents_bench.report.tables import refresh
from mlagents_bench.study.configurations import scaling_levels
from mlagents_bench.system import host
from refusals import refusal_of
from support import MATCH, MATCHING, cli, matching, rollerball, write

TWO = {"a": {}, "b": {"areas": 9}}


def pending(study, **options):
    return sorted((run.spec.configuration, run.spec.seed, run.why) for run in planned(study, **options).to_train)


def test_only_new_runs_train(tmp_path):
    store_runs(rollerball(tmp_path, configurations=TWO, seeds=2))
    assert pending(rollerball(tmp_path, configurations=TWO, seeds=2, title="New title", baseline="b")) == []
    assert pending(rollerball(tmp_path, configurations=TWO, seeds=3)) == [("a", 3000, "new"), ("b", 3000, "new")]
    more = rollerball(tmp_path, configurations=TWO | {"c": {"envs": 2}}, seeds=2)
    assert pending(more) == [("c", 1000, "new"), ("c", 2000, "new")]


def test_renaming_or_spelling_out_a_default_retrains_nothing(tmp_path):
    store_runs(rollerball(tmp_path, configurations=TWO, seeds=1))
    same = {"b": {"envs": 1, "graphics": False, "threaded": False, "time_scale": 20}, "renamed": {"areas": 9}}
    assert pending(rollerball(tmp_path, configurations=same, seeds=1)) == []


def test_identical_configurations_never_share_a_run(tmp_path):
    store_runs(rollerball(tmp_path, configurations={"a": {}}, seeds=1))
    assert pending(rollerball(tmp_path, configurations={"twin": {}, "a": {}}, seeds=1)) == [("twin", 1000, "new")]


def test_a_change_says_why_and_going_back_costs_nothing(tmp_path):
    store_runs(rollerball(tmp_path, seeds=1))
    assert pending(tmp_path / "study.yaml", runtime="local") == [("plain", 1000, "changed: runtime")]
    changed = rollerball(tmp_path, seeds=1, defaults={"areas": 2}, budget={"steps": 5})
    assert pending(changed) == [("plain", 1000, "changed: budget.steps, trainer.env_settings.num_areas")]
    store_runs(changed)
    assert pending(rollerball(tmp_path, seeds=1)) == []


def test_only_failures_are_tried_again_and_their_logs_are_kept(tmp_path):
    study = rollerball(tmp_path, configurations=TWO, seeds=1)
    store_runs(study, lambda spec: {"outcome": "failed", "reason": "boom"} if spec.configuration == "b" else {})
    assert pending(study) == [("b", 1000, "failed before: boom")]
    store_runs(study)
    assert pending(study) == []
    assert len(store.attempts(tmp_path / "results" / "study")) == 3


def test_again_trains_everything_and_an_unfinished_pass_carries_on(tmp_path):
    study = rollerball(tmp_path, configurations=TWO, seeds=1)
    store_runs(study)
    again = store_runs(study, again=True)
    assert [run.why for run in again.to_train] == ["--again"] * 2
    shutil.rmtree(store.attempt_folder(tmp_path / "results", again.to_train[1].spec))
    assert [name for name, _, _ in pending(study)] == [again.to_train[1].spec.configuration]


def test_a_build_and_the_files_that_the_trainer_names_count_by_content(tmp_path):
    shutil.copytree(MATCHING, tmp_path / "v1")
    demo = write(tmp_path / "expert.demo", "first")
    settings = {"behaviors": {"Match": MATCH | {"behavioral_cloning": {"demo_path": "expert.demo"}}}}
    store_runs(matching(tmp_path, settings=settings, environment={"build": "v1"}))
    (tmp_path / "v1").rename(tmp_path / "v2")
    write(tmp_path / "v2" / "game_Data" / "ML-Agents" / "Timers" / "t.json", "written by the player")
    study = matching(tmp_path, settings=settings, environment={"build": "v2/player"})
    assert pending(study) == []
    write(demo, "second")
    write(tmp_path / "v2" / "level", "new")
    assert pending(study)[0][2] == "changed: the player, trainer.behaviors.Match.behavioral_cloning.demo_path"


def test_runs_go_in_shuffled_blocks(tmp_path):
    generator, orders = random.Random(2), set()
    for _ in range(20):
        levels, seeds = generator.randint(1, 6), generator.randint(1, 6)
        study = rollerball(tmp_path, configurations={}, matrix={"envs": list(range(1, levels + 1))}, seeds=seeds)
        specs = [run.spec for run in planned(study, batch=str(generator.random())).to_train]
        assert [spec.order for spec in specs] == list(range(1, levels * seeds + 1))
        assert len({spec.key for spec in specs}) == levels * seeds
        for first in range(0, len(specs), levels):
            block = specs[first : first + levels]
            assert len({spec.seed for spec in block}) == 1
            orders.add(tuple(spec.configuration for spec in block))
            assert len({spec.configuration for spec in block}) == levels
    assert len(orders) > 20


def test_any_name_stays_inside_the_results_folder(tmp_path):
    generator = random.Random(3)
    names = {"".join(generator.choices("./\\ \"'{}$*:aA日本-", k=generator.randint(1, 90))) + "x" for _ in range(300)}
    names |= {"..", "/", "a", "A"}
    spec = planned(rollerball(tmp_path)).to_train[0].spec
    folders = [store.attempt_folder(tmp_path, replace(spec, study="s", configuration=n)) for n in names]
    assert {folder.resolve().parents[1] for folder in folders} == {tmp_path / "s" / "runs"}
    assert len({str(folder).casefold() for folder in folders}) == len(names)


def test_what_cannot_run_here_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "cores", lambda: [host.Core(0, (0,)), host.Core(1, (1,))])
    wanted = {"two": {"cpus": 2}, "many": {"cpus": 3}, "smt": {"smt": True}, "editor": {"mode": "editor"}}
    made = planned(rollerball(tmp_path, configurations=wanted, seeds=1))
    reasons = [configuration.not_run for configuration in made.manifest.configurations]
    assert reasons[0] is None
    assert ["3 cores" in reasons[1], "SMT" in reasons[2], "Unity" in reasons[3]] == [True] * 3
    assert [run.spec.configuration for run in made.to_train] == ["two"]


def test_the_scaling_study_is_sized_to_the_host():
    levels = scaling_levels([host.Core(n, (n, n + 6)) for n in range(6)])
    assert sorted({level["envs"] for level in levels}) == [1, 2, 4, 6, 8, 12, 16]
    assert {(level["cpus"], level.get("smt")) for level in levels} == {(6, None), (6, False), (3, None)}


def test_dry_run_says_what_why_and_how_long_and_writes_nothing(tmp_path):
    study = assets.CONFIG / "studies" / "rollerball-speedups.yaml"
    listed = "\n".join(describe.dry_run([planned(study, results=tmp_path)], "docker"))
    assert listed.count("not run: needs Unity") == 2
    output = cli(tmp_path, "run", assets.CONFIG / "studies" / "quick.yaml", "--dry-run", "--runtime", "local")
    assert "train nine-areas, seeds 1000, 2000, 3000, 4000, 5000 and 6000: new" in output
    assert "Longest: 12 min" in output
    assert not list(tmp_path.iterdir())


def test_results_of_a_newer_release_are_refused_and_left_alone(tmp_path):
    store_runs(rollerball(tmp_path, seeds=1))
    write(next(tmp_path.rglob("run.json")), {"format": 99})
    refusal = refusal_of(tmp_path / "study.yaml")
    assert (type(refusal), refusal.path.name) == (store.Newer, "run.json")


def test_a_published_site_plans_the_very_same_runs(tmp_path):
    write(tmp_path / "t.yaml", "default: {trainer: ppo, learning_rate: 1e-5, max_steps: 5.0e5}")
    keys = {"configurations": {"yes": {"player_args": ["1.10"]}}, "matrix": {"trainer.time_horizon": [8, 16]}}
    made = store_runs(rollerball(tmp_path, trainer="t.yaml", seeds=[7], **keys))
    refresh(tmp_path / "results")
    publish(tmp_path / "results", tmp_path / "site", None, "", False, with_arguments=True)
    assert planned(tmp_path / "site" / "config" / "studies" / "study.yaml").manifest.runs == made.manifest.runs
