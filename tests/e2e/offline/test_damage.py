"""Stored results that are damaged or partly gone: no traceback, no good table made worse, and no wrong number."""

import json
import os
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from linux_support import planned, store_runs
from mlagents_bench import files, store
from mlagents_bench.commands import reporting
from mlagents_bench.commands.compare import compare
from mlagents_bench.contract import REWARD_TAG, as_json
from mlagents_bench.errors import BadInput
from mlagents_bench.execution.batch import Batch
from mlagents_bench.publish import publish
from mlagents_bench.report import section, tables, terminal
from mlagents_bench.report.text import StudyText
from mlagents_bench.store import layout
from support import TESTS, cli, import_runs, rollerball, table, write, write_events
from trained_runs import by_code, conclusions

KEYS_TRIED = int(os.environ.get("MLAGENTS_BENCH_KEYS_TRIED", "2"))  # of each JSON file; 999 tries them all
TWO = {"a": {}, "b": {"areas": 9}}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr(section, "FIGURES", [])


@pytest.fixture
def results(tmp_path):
    """A study that was trained and evaluated, and one that was imported."""
    for name in ("cartpole", "imported"):
        shutil.copytree(TESTS / "stored" / name, tmp_path / "results" / name)
    tables.refresh(tmp_path / "results", everything=True)
    return tmp_path / "results"


def figures(study):
    """Each table as far as it can be read, without the warnings, which may well grow."""
    found = {}
    for name in layout.TABLES:
        with suppress(Exception):
            read = pd.read_csv(study / name) if name.endswith(".csv") else pd.read_parquet(study / name)
            found[name] = read.drop(columns=["warnings"], errors="ignore").to_csv()
    return found


def places(data, above=()):
    items = data.items() if isinstance(data, dict) else list(enumerate(data))[:1] if isinstance(data, list) else ()
    for key, value in items:
        yield from [(*above, key)] * isinstance(key, str)
        if key not in ("source", "trainer", "factors"):  # the user's own settings, in which anything may be left out
            yield from places(value, (*above, key))


def damages(path, generator):
    content = path.read_bytes()
    yield "removed", None
    yield "cut", content[: generator.randrange(len(content) - 2)]
    if path.suffix != ".json":
        at = generator.randrange(len(content))
        yield "overwritten", content[:at] + generator.randbytes(8) + content[at + 8 :]
    elif path.name != "timers.json":  # the trainer's, and free in form
        every = list(places(json.loads(content)))
        for *above, key in generator.sample(every, min(KEYS_TRIED, len(every))):
            for how in ("without", "mistyped"):
                holder = data = json.loads(content)
                for step in above:
                    holder = holder[step]
                was = holder.pop(key)
                holder |= {key: [3] if isinstance(was, str | None) else "x"} if how == "mistyped" else {}
                yield f"{how} {'.'.join(map(str, [*above, key]))}", json.dumps(data).encode()


@pytest.mark.parametrize("name", [pytest.param("cartpole", marks=pytest.mark.slow), "imported"])
def test_each_stored_file_in_turn(results, tmp_path, capsys, name):
    generator, good, tried = random.Random(11), figures(results / name), 0
    original = (results / name).rename(tmp_path / "original")
    shutil.rmtree(next(results.iterdir()))
    for relative, path in files.walk(original):
        for how, content in damages(path, generator) if "tf-agents" not in relative else ():
            study, case = shutil.copytree(original, results / name), f"{relative} {how}"
            (study / relative).unlink() if content is None else (study / relative).write_bytes(content)
            said = ""
            try:
                reporting.report(results)
            except BadInput as refusal:
                said = str(refusal)
                assert Path(relative).name in said and "Fix: " in said, case
            after = figures(study)
            if name == "imported" and relative == layout.SCALARS and said:
                assert (study / relative).exists() == (content is not None), case  # no empty table hides the loss
                after[relative] = good[relative]
            if relative == layout.RUNS and name == "imported":
                assert pd.read_parquet(study / relative).shape[0] == 12, case
            assert after == good, case
            shutil.rmtree(study)
            tried += 1
    assert tried > 20 and "Traceback" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("removed", "named"),
    [
        ("runs", "cartpole/runs "),
        ("runs/*", "cartpole/runs "),
        ("runs/mlagents-ppo", "-4031 "),
        ("runs/*/*/trainer", "/trainer "),
        ("runs/*/*/evaluations", "/evaluation.json "),
    ],
)
def test_freeing_disk_keeps_the_rows_and_says_what_is_gone(results, capsys, removed, named):
    study = results / "cartpole"
    good = figures(study)
    for path in list(study.glob(removed)):
        shutil.rmtree(path)
    for _ in range(2):
        reporting.report(results)
        assert figures(study) == good
        (line,) = [line for line in StudyText.load(study).warnings if named in line]  # alike losses share one
        assert line in capsys.readouterr().out
    assert named in (results / store.REPORT).read_text("utf-8")


def test_the_csv_stands_in_for_a_lost_table_unless_a_spreadsheet_saved_it(results, capsys):
    study = results / "cartpole"
    good = figures(study)
    shutil.rmtree(study / "runs")
    (study / layout.RUNS).unlink()
    reporting.report(results)
    assert "runs.parquet" in capsys.readouterr().out
    assert all(figures(study)[name] == good[name] for name in (layout.RUNS_CSV, layout.SUMMARY_CSV, layout.SCALARS))

    (study / layout.RUNS).unlink()
    pd.read_csv(study / layout.RUNS_CSV).to_csv(study / layout.RUNS_CSV, index=False, float_format="%.3g")
    before = {name: path.read_bytes() for name, path in files.walk(study)}
    with pytest.raises(BadInput, match=r"cartpole.runs\.parquet"):
        reporting.report(results)
    assert {name: path.read_bytes() for name, path in files.walk(study)} == before
    assert "nine-areas" in capsys.readouterr().out  # of the other study
    assert "cartpole/runs.parquet" in (results / store.REPORT).read_text("utf-8")


def test_a_table_that_is_overwritten_in_place_counts_as_stale(results):
    study = results / "cartpole"
    good, content = figures(study), (study / layout.RUNS).read_bytes()
    (study / layout.RUNS).write_bytes(content[:-20] + bytes(20))
    assert layout.RUNS in tables.refresh(results).repairs[0]
    assert figures(study) == good


def test_a_damaged_study_blocks_no_other_command(results, tmp_path, capsys):
    publish(results, tmp_path / "site", None, "", False)
    shutil.copytree(results, tmp_path / "copy")
    published = (tmp_path / "site" / "cartpole" / "runs.csv").read_bytes()
    write(results / "cartpole" / "study.json", {"format": 1, "imported": False})
    with pytest.raises(BadInput, match=r"cartpole.study\.json"):
        publish(results, tmp_path / "site", None, "", False)
    assert (tmp_path / "site" / "cartpole" / "runs.csv").read_bytes() == published
    with pytest.raises(BadInput, match=r"cartpole.study\.json"):
        compare(results, tmp_path / "copy")
    assert "nine-areas" in capsys.readouterr().out
    write_events(tmp_path / "mine" / "a" / "B" / "events.out.tfevents.1.h", [(REWARD_TAG, 1, 1, 1)])
    output = cli(tmp_path, "import", "mine", "--goal", "1")
    assert "results/cartpole/study.json" in output and table(tmp_path, study="mine")["outcome"].tolist() == ["reached"]
    shutil.copytree(tmp_path / "copy" / "cartpole", results / "cartpole", dirs_exist_ok=True)
    publish(results, tmp_path / "site", None, "", False)  # its files there are still known as ours


def test_run_mends_a_damaged_manifest_and_trains_only_what_cannot_be_read(tmp_path):
    study = rollerball(tmp_path, configurations=TWO, seeds=1)
    store_runs(study)
    tables.refresh(results := tmp_path / "results")
    write(results / "study" / "study.json", "{")
    write(next(results.glob("study/runs/b/*/run.json")), {"format": 1, "outcome": "budget", "reason": ""})
    made = planned(study)
    assert [(run.spec.configuration, "run.json" in run.why) for run in made.to_train] == [("b", True)]
    assert "study.json" in made.loaded.notices[-1]
    store_runs(study, lambda _: {"rate": 70})
    tables.refresh(results)
    assert table(tmp_path)["steps_per_second"].tolist() == [500, 70]


def test_a_damaged_run_that_no_table_holds_is_named_and_is_no_failure(tmp_path, capsys):
    store_runs(rollerball(tmp_path, configurations=TWO, seeds=1))
    write(next(tmp_path.glob("results/study/runs/a/*/run.json")), "[]")
    write(next(tmp_path.glob("results/study/runs/b/*/spec.json")), {"format": 1})
    tables.refresh(tmp_path / "results")
    assert terminal.show(tmp_path / "results", ["study"]) == 0
    output = capsys.readouterr().out
    assert "run.json" in output and "spec.json" in output
    assert by_code(conclusions(tmp_path)["notes"])["still-to-train"]["count"] == 2


def test_rows_that_cannot_be_made_again_are_set_aside_when_the_study_changes(tmp_path):
    store_runs(rollerball(tmp_path, configurations=TWO, seeds=1))
    tables.refresh(results := tmp_path / "results")
    good = figures(results / "study")
    store_runs(rollerball(tmp_path, configurations={"a": {}}, seeds=1))
    assert figures(results / "study") == good and len(store.read_manifest(results / "study").runs) == 2
    assert tables.refresh(results).repairs == []  # b's own files are all there

    shutil.rmtree(results / "study" / "runs")
    good = figures(results / "study")
    store_runs(rollerball(tmp_path, configurations={"a": {"areas": 2}}, seeds=1), lambda _: {"rate": 70})
    assert str(results / "study" / "earlier") in tables.refresh(results).repairs[0]
    assert table(tmp_path)["steps_per_second"].tolist() == [70]
    assert [figures(folder) for folder in (results / "study" / "earlier").iterdir()] == [good]


class Killed(BaseException):
    pass


def test_a_second_import_that_is_killed_at_any_step_leaves_the_old_study_or_the_new(tmp_path, monkeypatch):
    write_events(tmp_path / "runs" / "a" / "B" / "e.tfevents.1", [(REWARD_TAG, n, 10 * n, n) for n in (1, 2)])
    answers, steps = [], {"left": 0}

    def dying(real):
        def step(*arguments, **options):
            steps["left"] -= 1
            if steps["left"] < 0:  # and nothing that it would do on its way out happens either
                raise Killed
            return real(*arguments, **options)

        return step

    for allowed in range(20):
        import_runs([tmp_path / "runs"], "s", 1, None, None, results := tmp_path / str(allowed))
        with monkeypatch.context() as patch, suppress(Killed):
            steps["left"] = allowed
            for name in ("replace", "rename", "fsync", "rmdir", "unlink"):
                patch.setattr(os, name, dying(getattr(os, name)))
            import_runs([tmp_path / "runs"], "s", 2, None, None, results)
        assert tables.refresh(results).lines == []
        answers.append(
            (
                files.read_json(results / "s" / "analysis.json")["verdict"]["median"],
                table(tmp_path, study="s", results=results).loc[0, "seconds_to_goal"],
            )
        )
    assert list(dict.fromkeys(answers)) == [(10, 10), (20, 20)]


@pytest.mark.parametrize(
    ("record", "trainer_ran", "outcomes"),
    [
        (None, False, []),
        ({"reason": "the command was interrupted"}, False, []),
        ({"reason": "the command was interrupted", "clock_start": 5}, True, ["interrupted"]),
        (None, True, ["interrupted"]),
        ({"reason": "the player crashed", "clock_start": 5}, True, ["failed"]),
    ],
)
def test_a_run_that_was_interrupted_has_not_failed(tmp_path, record, trainer_ran, outcomes):
    made, results = planned(study := rollerball(tmp_path, seeds=1)), tmp_path / "results"
    store.write_manifest(results, made.manifest)
    folder = write(
        store.attempt_folder(results, made.to_train[0].spec) / "spec.json", as_json(made.to_train[0].spec)
    ).parent
    if record:
        write(folder / "run.json", {"format": 1, "outcome": "failed"} | record)
    if trainer_ran:
        (folder / "trainer").mkdir()
    tables.refresh(results)
    assert table(tmp_path)["outcome"].tolist() == outcomes
    assert files.read_json(results / "study" / "analysis.json")["failed_runs"] == outcomes.count("failed")
    assert len(planned(study).to_train) == 1


def test_a_run_is_running_for_as_long_as_its_command_holds_the_results(tmp_path):
    made, results = planned(rollerball(tmp_path, seeds=1)), tmp_path / "results"
    store.write_manifest(results, made.manifest)
    spec = made.to_train[0].spec
    (write(store.attempt_folder(results, spec) / "spec.json", as_json(spec)).parent / "trainer").mkdir()
    with Batch(results, spec.batch) as batch:
        batch.folder.mkdir(parents=True)
        cli(tmp_path, "report")
        assert (table(tmp_path)["outcome"].tolist(), table(tmp_path, "summary").loc[0, "failed"]) == (["running"], 0)
    batch.folder.mkdir(parents=True)  # as a command that was killed leaves it
    tables.refresh(results)
    assert table(tmp_path)["outcome"].tolist() == ["interrupted"]
