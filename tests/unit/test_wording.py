"""The analysis holds no words, and the report has words for every code. These are the tests that read sentences."""

import ast
import re
import shutil
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

from linux_support import store_runs
from mlagents_bench import analysis, store
from mlagents_bench.analysis import comparison, quality
from mlagents_bench.analysis.diagnosis import overview
from mlagents_bench.analysis.diagnosis.findings import Change, LearningCode
from mlagents_bench.report import caveats, finding_text, verdicts
from mlagents_bench.report import comparison as comparison_text
from mlagents_bench.report.text import StudyText
from mlagents_bench.wording import at_most, duration, listing
from support import TESTS, rollerball
from trained_runs import conclusions

ANALYSIS = Path(analysis.__file__).parent


def test_the_analysis_imports_no_wording():
    imported = set()
    for path in ANALYSIS.rglob("*.py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert [name for name in imported if name.startswith(("mlagents_bench.wording", "mlagents_bench.report"))] == []


def strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif isinstance(value, str):
        yield value


@pytest.mark.parametrize("study", [TESTS / "measured" / "rollerball-speedups", TESTS / "stored" / "cartpole"])
def test_an_earlier_analysis_json_of_sentences_is_stale_and_becomes_codes(tmp_path, study):
    copy = shutil.copytree(study, tmp_path / "results" / study.name)
    assert not store.has_tables(copy, store.analysis.read_stamp(copy).state)
    found = conclusions(tmp_path, study.name)
    assert store.has_tables(copy, found["state"])
    assert [text for text in strings(found) if " " in text] == []


def test_every_code_has_its_words():
    caveat_codes = set(re.findall(r'Caveat\(\s*"([a-z-]+)"', (ANALYSIS / "caveats.py").read_text("utf-8")))
    assert caveat_codes | {"running", "interrupted"} == set(caveats.SENTENCES)
    assert set(get_args(get_type_hints(quality.PlayQuality)["code"])) == set(verdicts.PLAY_QUALITY)
    assert set(get_args(get_type_hints(comparison.ReachChange)["code"])) == set(comparison_text.REACH_CHANGES)
    assert set(get_args(LearningCode)) == set(finding_text.LEARNING)
    assert set(Change) == set(finding_text.TITLES)
    assert set(overview.OUTCOMES) == set(finding_text.OUTCOMES)


@pytest.mark.parametrize(
    ("keys", "b", "answer"),
    [
        (
            {},
            {"rate": 300},
            "b is the fastest: it reached mean reward 1 in a median of 13.3 s, "
            "3.00× as fast as a (95% interval 3.00 to 3.00).",
        ),
        (
            {"seeds": 1},
            {"rate": 200},
            "Unconfirmed: b reached mean reward 1 in 20.0 s, 2.00× as fast as a. With one run each, that may be luck.",
        ),
        (
            {},
            {"rate": 100},
            "There is no clear difference between a and b. a leads: it reached mean reward 1 in a median of 40.0 s. "
            "They are the same within 10%.",
        ),
        (
            {},
            {"rate": 100, "outcome": "budget", "steps": 60_000},
            "a is the fastest: it reached mean reward 1 in a median of 40.0 s, "
            "at least 15.0× as fast as b (a 95% bound, since b mostly missed the goal).",
        ),
    ],
)
def test_the_answer(tmp_path, keys, b, answer):
    study = rollerball(tmp_path, configurations={"a": {}, "b": {"areas": 9}}, goal={"reward": 1}, **keys)
    store_runs(study, lambda spec: {"rate": 100} if spec.configuration == "a" else b)
    conclusions(tmp_path)
    text = StudyText.load(tmp_path / "results" / "study")
    assert text.answer == answer
    assert text.notes[-1] == caveats.BUILTIN_PLAYER


@pytest.mark.parametrize("keys", [{}, {"goal": {"reward": 1}}])
def test_a_study_is_told_that_its_record_is_too_short_only_if_it_has_a_goal(tmp_path, keys):
    short = {"curve": [(2000, 0.1), (4000, 0.1)], "outcome": "budget"}
    store_runs(rollerball(tmp_path, seeds=1, budget={"steps": 4000}, **keys), lambda _: short)
    conclusions(tmp_path)
    (diagnosis,) = StudyText.load(tmp_path / "results" / "study").diagnoses
    assert (finding_text.IS_IT_LEARNING in diagnosis.answers) == bool(keys)


def test_lists_are_cut_and_keep_names_with_commas_apart():
    assert listing(["a=1, b=2", "c"], last="or") == "a=1, b=2; or c"
    assert listing(list("abcde"), 3) == "a, b and 3 more"
    assert at_most(list("abcde"), 3, "runs.csv") == ["a", "b", "runs.csv has 3 more of these."]


def test_a_short_duration_is_not_rounded_to_minutes():
    assert [duration(seconds) for seconds in (90, 150, 180, 5400)] == ["90 s", "150 s", "3 min", "1.5 h"]
