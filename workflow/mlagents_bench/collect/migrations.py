"""All that exists only so that results of earlier releases still open. Current results pass through unchanged.

Two kinds of change need no code here. A new column of the table of runs is filled with empty cells by
`schema.typed_runs`. An analysis.json of another version, such as one that holds sentences, counts as stale, and is
made again from the tables.
"""

import math
import re
from typing import Any

import pandas as pd

from mlagents_bench.collect import pauses, schema
from mlagents_bench.collect.schema import RecordFlag
from mlagents_bench.contract import NO_EPISODE, STUCK, uses_self_play
from mlagents_bench.store import Manifest
from mlagents_bench.store.series import Series

FIRST_RELEASE_COLUMNS = list(schema.RUNS)[: list(schema.RUNS).index("provenance") + 1]
# Before the column `record_flags` existed, these flags were stored only as words in `not_ranked`.
FLAG_WORDS = {
    RecordFlag.INFERENCE: "it was not training",
    RecordFlag.WARM_START: "it started from a trained model",
    RecordFlag.INCOMPLETE: "its record ",
    RecordFlag.BROKEN_CLOCK: "its clock went backwards",
}


def has_columns_of_a_release(runs: pd.DataFrame) -> bool:
    """Returns whether some release could have written these columns. Releases only ever add columns."""
    columns = set(runs) - set(schema.FROM_ANALYSIS)
    starts_right = list(runs)[: len(FIRST_RELEASE_COLUMNS)] == FIRST_RELEASE_COLUMNS
    return starts_right and (columns <= set(schema.RUNS) or columns >= set(schema.RUNS))


def upgrade_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Returns a table of runs as this release would have collected it.

    That also drops the analysis's columns, which earlier releases wrote into runs.parquet.
    """
    runs = schema.typed_runs(runs)
    return runs.assign(warnings=_corrected_warnings(runs), record_flags=_record_flags(runs))


def _corrected_warnings(runs: pd.DataFrame) -> "pd.Series[str]":
    """Earlier releases warned that a game never ends an episode where only one agent was stuck. Rewards show which."""
    wrong = re.escape(NO_EPISODE).replace(re.escape("{:,}"), r"([\d,]+)")
    corrected = runs["warnings"].str.replace(wrong, STUCK.replace("{:,}", r"\1"), regex=True)
    return corrected.where(runs["best_reward"].notna(), runs["warnings"])


def _record_flags(runs: pd.DataFrame) -> "pd.Series[str]":
    is_older = runs["pause_seconds"].isna()  # that column came with the flags
    from_words = runs["not_ranked"].where(is_older).map(_flags_in, na_action="ignore").astype("string")
    return runs["record_flags"].fillna(from_words)


def _flags_in(reasons: str) -> str | None:
    return " ".join(flag for flag, words in FLAG_WORDS.items() if words in reasons) or None


def without_returns_against_itself(manifest: Manifest, runs: pd.DataFrame) -> pd.DataFrame:
    """Drops the evaluation returns of self-play models that had no fixed opponent, as in earlier releases.

    Such a model played against itself. What it won on one side it lost on the other, whatever its skill.
    """
    if "opponent" in (manifest.evaluation or {}):
        return runs
    trainers = {configuration.name: configuration.trainer for configuration in manifest.configurations}
    played = runs.dropna(subset=["eval_return", "behavior"])
    rows = zip(played.index, played["configuration"], played["behavior"], strict=True)
    against_itself = [index for index, name, behavior in rows if uses_self_play(trainers[name], behavior)]
    runs = runs.copy()
    runs.loc[against_itself, ["eval_return", "eval_return_low", "eval_return_high"]] = math.nan
    return runs


def timers_include_idle_time(row: dict[str, Any], scalars: Series, is_imported: bool) -> bool:
    """Returns whether an earlier release stored this row's timers with a pause, or a wait for a thread, left in.

    The stored totals cannot be corrected, so the diagnosis must not use them. `row` has no empty cells.
    """
    loop = row.get("loop_seconds", math.inf)
    if "updates" not in row and sum(row[part] for part in schema.SPLIT) > 1.01 * loop:
        return True
    if not is_imported or "pause_seconds" in row:
        return False
    ended_idle = math.inf > loop > 1.2 * row.get("seconds", math.inf) + pauses.LEAST_SECONDS
    return bool(ended_idle or (scalars.tag and pauses.find(scalars)))
