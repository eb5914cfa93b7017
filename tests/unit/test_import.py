"""`import`, on small generated runs and on other people's real ones."""

import json
import re
import sys
from collections import Counter

import pandas as pd
import pytest

from mlagents_bench import files
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import BadInput
from mlagents_bench.study import trainer_file
from support import import_runs, portable_cli, table, write, write_events

EVENTS = "events.out.tfevents.1.host"


def curve(*points, tag=REWARD_TAG):
    return [(tag, *point) for point in points]


def imported(folder, *paths, goal=None, tag=None, group=None, **options):
    import_runs(list(paths or [folder / "runs"]), "study", goal, tag, group, folder / "results", **options)
    return table(folder)


def test_a_resumed_run_with_its_factors_and_bottleneck(tmp_path):
    run = tmp_path / "runs" / "=走る &b"
    write_events(run / "Walker" / EVENTS, curve((1000, 10, 0.2), (2000, 20, 0.5)))
    write_events(run / "Walker" / f"{EVENTS}.2", curve((3000, 12, 0.95), (4000, 22, 0.9)), start=90_000)
    settings = {
        "env_settings": {"env_path": "C:\\Users\\ann\\W.exe", "num_envs": 4, "seed": -1},
        "engine_settings": {"no_graphics": True},
    }
    write(run / "configuration.yaml", settings | {"behaviors": {"Walker": {"threaded": True, "max_steps": 9}}})
    stepping = {"total": 30, "children": {"SubprocessEnvManager._take_step": {"total": 5}}}
    write(run / "run_logs" / "timers.json", {"children": {"env_step": stepping, "_update_policy": {"total": 10}}})
    before = {name: path.read_bytes() for name, path in files.walk(tmp_path / "runs")}

    portable_cli(tmp_path, "import", "runs", "--name", "study", "--goal", "0.95")
    (row,) = table(tmp_path).to_dict("records")
    expected = {
        "configuration": "'=走る &b",
        "behavior": "Walker",
        "outcome": "reached",
        "steps_to_goal": 3000,
        "seconds_to_goal": 32,
    }
    expected |= {
        "seconds": 42,
        "steps_per_second": 100,
        "envs": 4,
        "graphics": False,
        "threaded": True,
        "environment": "W.exe",
    }
    assert row.items() >= expected.items()
    assert all(pd.isna(row[column]) for column in ("seed", "areas", "cpu_seconds", "host", "engine", "startup_seconds"))
    assert [row[f"{part}_seconds"] for part in ("environment", "inference", "update")] == [25, 5, 10]
    assert table(tmp_path, "findings")["game_share"].dropna().tolist() == [25 / 40]
    assert {name: path.read_bytes() for name, path in files.walk(tmp_path / "runs")} == before


def test_a_cut_file_warns_and_a_damaged_one_fails_only_its_run(tmp_path):
    for name in ("cut", "damaged", "sound"):
        path = write_events(tmp_path / "runs" / name / "B" / EVENTS, curve((1, 1, 0), (2, 2, 1), (3, 3, 1)))
        content = path.read_bytes()
        path.write_bytes({"cut": content[:-3], "damaged": content[:60] + b"x" + content[61:], "sound": content}[name])
    write(tmp_path / "runs" / "damaged" / "configuration.yaml", "a: [")
    portable_cli(tmp_path, "import", "runs", "--name", "study", "--goal", "1", status=1)
    assert table(tmp_path)[["outcome", "steps"]].fillna(0).to_numpy().tolist() == [
        ["reached", 2],
        ["failed", 0],
        ["reached", 3],
    ]
    runs = table(tmp_path).set_index("run")
    assert f"B/{EVENTS}" in runs.loc["cut", "warnings"]
    assert f"B/{EVENTS}" in runs.loc["damaged", "reason"] and "byte 40" in runs.loc["damaged", "reason"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names or links")
def test_links_and_names_that_are_not_unicode(tmp_path):
    write_events(tmp_path / "elsewhere" / "caf\udce9" / "B\udce9" / EVENTS, curve((1, 1, 0)))
    (runs := tmp_path / "runs").mkdir()
    for name, target in (("linked", tmp_path / "elsewhere"), ("loop", runs), ("gone.log", tmp_path / "gone")):
        (runs / name).symlink_to(target)
    assert imported(tmp_path)[["configuration", "behavior"]].to_numpy().tolist() == [["caf\ufffd", "B\ufffd"]]


def test_repeats_are_grouped_by_a_pattern(tmp_path):
    for name, seconds in (("slow", 100), ("fast", 40)):
        for repeat in range(1, 7):
            write_events(
                tmp_path / "runs" / f"{name}_{repeat}" / "B" / EVENTS, curve((9, 1, 0), (99, seconds + repeat, 1))
            )
    imported(tmp_path, goal=1, group=r"(.+)_\d+")
    summary = table(tmp_path, "summary")
    assert summary[["configuration", "runs", "verdict"]].to_numpy().tolist() == [
        ["fast", 6, "baseline"],
        ["slow", 6, "slower"],
    ]


def test_runs_of_one_name_other_trainers_and_a_run_with_no_reward(tmp_path):
    runs = tmp_path / "runs"
    for project in "ab":
        write_events(runs / project / "ppo" / "B" / EVENTS, curve((1, 1, 0)))
    write_events(
        runs / "dqn" / "train" / EVENTS, curve((0, 1, 0), (5, 2, -9), (10, 3, -1), tag="Metrics/AverageReturn")
    )
    write_events(runs / "PPO_1" / EVENTS, curve((1, 1, 5), tag="time/fps"))
    write(runs / "summaries" / "old_Brain.csv", f"Steps,{REWARD_TAG}\r\r\n10,None\r\r\n20,0.5\r\r\n")
    write(runs / "coach" / "w.csv", "Episode #,Total steps,Training Reward,Wall-Clock Time\n1,10,,0\n2,30,7,4\n")
    (runs / "a" / "ppo" / "B" / f"._{EVENTS}").write_bytes(b"a companion from macOS")
    rows = imported(tmp_path, goal=-2).set_index("configuration")
    assert rows["steps_to_goal"].dropna().to_dict() == {"a/ppo": 1, "b/ppo": 1, "coach": 30, "dqn": 10, "old": 20}
    assert pd.isna(rows.loc["old", "seconds_to_goal"])
    assert pd.isna(rows.loc["PPO_1", "outcome"])
    assert re.search("--tag .*time/fps", rows.loc["PPO_1", "reason"])
    assert imported(tmp_path, goal=5, tag="time/fps")["outcome"].count() == 1


def test_a_table_that_went_through_a_spreadsheet(tmp_path):
    path = write(
        tmp_path / "runs" / "summaries" / "a_B.csv",
        f"\ufeffsep=;\r\nMy run\r\nSteps;{REWARD_TAG}\r\n10;0.5\r\n;\r\n20;1",
    )
    assert imported(tmp_path, goal=1)["steps_to_goal"].tolist() == [20]
    write(path, f"Steps;{REWARD_TAG}\n10;0,5\n")
    assert "'0,5' in row 1" in imported(tmp_path).loc[0, "reason"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_console_logs(tmp_path, encoding):
    text = (
        "[INFO] 走る Agent. Step: 1000. Time Elapsed: 5.0 s. No episode was completed since last summary. Training.\r\n"
        "[INFO] 走る Agent. Step: 2000. Time Elapsed: 9.5 s. Mean Reward: -0.5. Std of Reward: 1.0. Training. ELO: 1200.5.\r\n"
        "[INFO] 走る Agent. Step: 3000. Time Elapsed: 4.0 s. Mean Reward: 1.000. Std of Reward: 0.0. Training.\r\n"
        "INFO:mlagents.trainers: run-0: Old: Step: 500. Time Elapsed: 2.0 s Mean Reward: 1.5. Std of Reward: 0.1. Training.\r\n"
    )
    (tmp_path / "train.log").write_bytes(text.encode(encoding))
    rows = imported(tmp_path, tmp_path / "train.log", goal=1)[
        ["configuration", "behavior", "steps_to_goal", "seconds_to_goal"]
    ]
    assert rows.to_numpy().tolist() == [["train", "走る Agent", 3000, 13.5], ["train", "Old", 500, 2]]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"name": "../up"}, "--name"),
        ({"results": "runs/results"}, "--results"),
        ({"tag": "Environment/Cumulative reward"}, "--tag.*'Environment/Cumulative Reward'"),
        ({"group": "("}, "--group"),
        ({"group": "x"}, "--group"),
        ({"goal": float("nan")}, "--goal"),
        ({"path": "gone"}, "gone"),
        ({"path": "results/mine"}, "mine"),
        ({"name": "mine"}, "--name"),
    ],
)
def test_bad_input(tmp_path, options, named):
    write_events(tmp_path / "runs" / "a" / "B" / EVENTS, curve((1, 1, 0)))
    write(tmp_path / "results" / "mine" / "B" / "model.onnx", "")
    given = {"path": "runs", "name": "s", "goal": None, "tag": None, "group": None, "results": "results"} | options
    before = list(tmp_path.rglob("*"))
    with pytest.raises(BadInput, match=f"(?s){named}"):
        import_runs([tmp_path / given.pop("path")], **given | {"results": tmp_path / given["results"]})
    assert list(tmp_path.rglob("*")) == before


def test_the_flat_format_is_converted(tmp_path):
    flat = """\
default: {trainer: ppo, batch_size: 1024, max_steps: 5.0e4, gamma: 0.9, tau: 1, memory_size: 64, use_recurrent: no, typo: 1}
Walker:
  learning_rate: 1e-3
  use_recurrent: yes
  self_play: {play_against_current_self_ratio: 0.5}
"""
    read = trainer_file.read(write(tmp_path / "t.yaml", flat))
    default = {"trainer_type": "ppo", "max_steps": 50_000, "reward_signals": {"extrinsic": {"gamma": 0.9}}}
    assert read.settings["default_settings"] == default | {"hyperparameters": {"batch_size": 1024}}
    assert read.settings["behaviors"]["Walker"] == default | {
        "hyperparameters": {"batch_size": 1024, "learning_rate": 0.001},
        "network_settings": {"memory": {"memory_size": 64}},
        "self_play": {"play_against_latest_model_ratio": 0.5},
    }
    assert "default.typo" in read.notices[1]
    with pytest.raises(BadInput, match=r"t\.yaml:3: .*learning_rate.*'fast'"):
        trainer_file.read(write(tmp_path / "t.yaml", flat.replace("1e-3", "fast")))


def test_every_corpus_run_imports_whole(tmp_path, corpus):
    expected = json.loads((corpus / "expected.json").read_text())["files"]
    for folder in sorted((corpus / "runs").iterdir()):
        runs = imported(tmp_path, folder)
        counts = Counter(pd.read_parquet(tmp_path / "results" / "study" / "scalars.parquet")["tag"])
        wanted = Counter()
        for file in (file for file in expected if file["path"].startswith(f"runs/{folder.name}/")):
            wanted.update({tag: about["count"] for tag, about in file["scalars"].items()})
        assert counts == wanted or (folder.name.startswith("coach") and counts["Training Reward"] > 100), folder.name
        assert "failed" not in set(runs["outcome"]), folder.name


def test_corpus_crossings(tmp_path, corpus):
    rows = re.findall(
        r"^\| (rollerball-[\w.-]+) \| ([\d,; ]+) \| ([\d,; ]+|never) \|$",
        (corpus / "SOURCES.md").read_text("utf-8"),
        re.M,
    )
    assert len(rows) == 5
    for name, *crossings in [*rows, ("rollerball-0.27", "never", "never"), ("rollerball-1.1.0", "never", "never")]:
        for goal, stated in zip((0.95, 0.99), crossings, strict=True):
            (run,) = imported(tmp_path, corpus / "runs" / name, goal=goal).to_dict("records")
            if stated == "never":
                assert run["outcome"] == "budget"
            else:
                expected = [int(part) for part in stated.replace(",", "").split(";")]
                assert [run["steps_to_goal"], run["seconds_to_goal"]] == pytest.approx(expected, abs=1), name


def test_corpus_logs(tmp_path, corpus):
    imported(tmp_path, corpus / "logs")
    scalars = pd.read_parquet(tmp_path / "results" / "study" / "scalars.parquet")
    counts = scalars[scalars["tag"] == REWARD_TAG]["run"].value_counts().to_dict()
    assert counts == {log.stem: log.read_text("utf-8").count("Mean Reward:") for log in (corpus / "logs").iterdir()}


def test_corpus_configs_are_accepted_or_refused_with_their_true_cause(corpus):
    refused = {
        "legacy-curriculum-not-a-trainer-config": "curriculum",
        "legacy-typo": "time_horizon.*'3w'",
        "modern-default-settings-junk": "reward_signal_num_update",
    }
    warned = {"modern-unknown-key": "num_hidden_layers", "modern-sac-comments": "vis_encoder_type"}
    for path in (corpus / "configs").iterdir():
        if path.stem in refused:
            with pytest.raises(BadInput, match=refused[path.stem]):
                trainer_file.read(path)
        else:
            ignored = [notice for notice in trainer_file.read(path).notices if "ignores" in notice]
            assert [warned[path.stem] in notice for notice in ignored] == [True] * (path.stem in warned), path.name
