"""`tune` where an earlier search has left its files. The search is simulated, and all that follows it is real."""

import json
import shutil
from pathlib import Path

import optuna
import pytest
import yaml

from linux_support import store_evaluations, store_runs
from mlagents_bench import store
from mlagents_bench.analysis import tables
from mlagents_bench.planning.request import Request
from mlagents_bench.store import together
from mlagents_bench.store.search import read_account
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning import arena, conclusion, race
from mlagents_bench.tuning.log import Log
from mlagents_bench.tuning.search import Search
from mlagents_bench.tuning.space import Space
from mlagents_bench.tuning.subject import Subject
from simulation import Paper
from support import matching, table

FOLDER = Path("results", "study-tuned")
SPACE = Space({"areas": 1}, {"areas": [1, 2, 4]}, {})


class Stored(arena.Engine):
    """The engine's own confirmation, with stored runs in place of trained ones."""

    def __init__(self, subject, request, gain, interrupted):
        super().__init__(subject, type("Batch", (), {"results": request.results}), request, [])
        self._gain, self._interrupted = gain, interrupted

    def _execute(self, runs, plays=(), confirming=False):
        def outcome(spec):
            return {"rate": 100 * (self._gain if spec.configuration == "tuned" else 1), "steps": 4000 + spec.seed % 97}

        made = type("Plan", (), {"to_train": runs, "to_evaluate": plays, "manifest": None})
        store_runs(self._subject.document.path, outcome, made, with_manifest=False)
        store_evaluations(made, lambda spec: [1.0] * 20)
        if runs and self._interrupted:
            raise KeyboardInterrupt


class Tuner:
    """Each call is one command."""

    def __init__(self, folder):
        self._folder, self._searches = folder, {}

    def __call__(self, limit=3600, gain=4, interrupted=False, **keys):
        study = matching(self._folder, goal={"reward": 1}, budget={"steps": 8000}, **keys)
        request = Request(studies=[study], runtime="docker")
        subject = Subject(yamlfile.read(study), request)
        paper, trials = self._searches.setdefault(
            (limit, subject.key), (Paper(0, spread=0), optuna.create_study(sampler=race.sampler(0)))
        )
        paper.confirm, paper.self_play = Stored(subject, request, gain, interrupted).confirm, subject.self_play
        conclusion.conclude(subject, Search(Log(paper, trials), SPACE, limit, 6, None), SPACE, request)


@pytest.fixture
def tune(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(conclusion, "write_report", lambda results: None)  # it takes seconds, and only reads these
    return Tuner(tmp_path)


def outputs(folder=FOLDER):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def account():
    """Only if it speaks of the tables beside it."""
    return read_account(FOLDER, store.read_manifest(FOLDER))


def test_the_same_command_changes_nothing_and_keeps_an_edited_file(tune):
    tune()
    first = outputs()
    assert account().verdict == "recommended" and yaml.safe_load(first["best.yaml"])["env_settings"]["num_areas"] == 4
    tune()
    assert outputs() == first and not (FOLDER / "earlier").exists()
    edited = first["best.yaml"] + b"# my note\n"
    (FOLDER / "best.yaml").write_bytes(edited)
    tune()
    (kept,) = (FOLDER / "earlier").iterdir()
    assert outputs(kept) == first | {"best.yaml": edited} and outputs() == first


def test_a_later_search_that_confirms_a_gain_takes_the_place_and_the_earlier_one_can_be_put_back(tune):
    tune()
    first, before = outputs(), account()
    tune(7200, gain=8)
    (kept,) = (FOLDER / "earlier").iterdir()
    assert outputs(kept) == first and account().runs != before.runs
    assert table(Path(), "summary", "study-tuned").loc[1, "speedup"] == pytest.approx(8, rel=0.05)
    shutil.copytree(kept, FOLDER, dirs_exist_ok=True)
    assert not tables.refresh(Path("results")).lost and account() == before


@pytest.mark.parametrize(("later", "code"), [({"limit": 7200, "gain": 1}, "not-faster"), ({"limit": 60}, "too-short")])
def test_a_search_that_confirms_nothing_leaves_a_confirmed_one(tune, later, code):
    tune()
    first = outputs()
    tune(**later)
    tables.refresh(Path("results"))
    assert outputs() == first
    (aside,) = (FOLDER / "unconfirmed").iterdir()
    assert set(outputs(aside)) == {"search.json", "trials.csv", "summary.csv"}
    assert json.loads(outputs(aside)["search.json"])["verdict"] == code


def test_ctrl_c_in_a_later_search_leaves_the_earlier_one_whole_also_for_report(tune):
    tune()
    first = outputs()
    with pytest.raises(KeyboardInterrupt):
        tune(7200, interrupted=True)
    tables.refresh(Path("results"))
    assert outputs() == first


@pytest.mark.parametrize("writes_before", [1, 2])
def test_ctrl_c_while_the_files_change_still_changes_them_all(tune, monkeypatch, writes_before):
    tune()
    before, write, calls = account(), together.write, []

    def interrupted_once(folder, contents):
        calls.append(folder)
        if len(calls) == writes_before + 1:
            raise KeyboardInterrupt
        write(folder, contents)

    monkeypatch.setattr(together, "write", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        tune(7200, gain=8)
    assert account().runs != before.runs


def test_under_self_play_no_model_is_evaluated_and_none_is_said_to_hold_up(tune, monkeypatch):
    monkeypatch.delattr(Paper, "play")
    tune(defaults={"trainer.self_play": {"window": 3}})
    assert account().verdict == "recommended" and "hold up" not in account().answer
    assert not list(FOLDER.rglob(store.EVALUATION))
