"""Each migration of results that an earlier release stored."""

import pandas as pd
import pytest

from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.collect import migrations, schema, stored
from mlagents_bench.contract import NO_EPISODE, STUCK
from mlagents_bench.store.series import NO_SCALARS
from support import TESTS


def upgraded(*rows):
    return migrations.upgrade_runs(pd.DataFrame(rows))


def test_a_current_table_is_unchanged():
    runs = schema.runs_table([{"run": "a", "not_ranked": "it was not training", "pause_seconds": 0.0}])
    pd.testing.assert_frame_equal(migrations.upgrade_runs(runs), runs)


def test_the_analysis_columns_of_an_earlier_runs_table_are_dropped_and_worked_out_again():
    assert list(upgraded({"run": "a", "curve": "1", "common_reward": 1.0})) == list(schema.RUNS)
    study = TESTS / "measured" / "rollerball-speedups"
    assert list(stored.read_collected_runs(study)) == list(schema.RUNS)
    assert StudyAnalysis.load(study).summary.rows["headless"]["paired"]


@pytest.mark.parametrize(("flag", "words"), migrations.FLAG_WORDS.items())
def test_a_flag_that_was_stored_as_words(flag, words):
    assert upgraded({"not_ranked": f"{words}..."})["record_flags"].tolist() == [flag]


def test_a_run_with_rewards_had_a_stuck_agent_and_not_a_game_without_episodes():
    warning = NO_EPISODE.format(5000)
    runs = upgraded({"warnings": warning, "best_reward": 1.0}, {"warnings": warning})
    assert runs["warnings"].tolist() == [STUCK.format(5000), warning]


@pytest.mark.parametrize(
    ("row", "is_imported", "includes"),
    [
        ({"loop_seconds": 100, "seconds": 100}, True, False),
        ({"loop_seconds": 80}, False, True),  # the parts add up to more than the loop, so a thread was waited for
        ({"loop_seconds": 80, "updates": 9}, False, False),
        ({"loop_seconds": 900, "seconds": 100}, True, True),
        ({"loop_seconds": 900, "seconds": 100, "pause_seconds": 0}, True, False),
    ],
)
def test_timers_that_were_stored_with_idle_time(row, is_imported, includes):
    row = dict.fromkeys(schema.SPLIT, 30) | row
    assert migrations.timers_include_idle_time(row, NO_SCALARS, is_imported) == includes


def test_only_columns_that_a_release_could_have_written_are_accepted():
    first, later = migrations.FIRST_RELEASE_COLUMNS, [*schema.RUNS, "added_later"]
    tables = [first, list(schema.ALL_COLUMNS), later, first[1:], [*first, "foreign"]]
    accepted = [migrations.has_columns_of_a_release(pd.DataFrame(columns=columns)) for columns in tables]
    assert accepted == [True, True, True, False, False]
