"""Brings a table of runs that an earlier release stored up to date. A current table passes through unchanged."""

import re

import pandas as pd

from mlagents_bench.collect.schema import RecordFlag
from mlagents_bench.contract import NO_EPISODE, STUCK

# Before `record_flags`, these were stored only as the words in `not_ranked`.
FLAG_WORDS = {
    RecordFlag.INFERENCE: "it was not training",
    RecordFlag.WARM_START: "it started from a trained model",
    RecordFlag.INCOMPLETE: "its record ",
    RecordFlag.BROKEN_CLOCK: "its clock went backwards",
}


def upgraded(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.assign(warnings=_stuck_agent_warnings(runs), record_flags=_record_flags(runs))


def _stuck_agent_warnings(runs: pd.DataFrame) -> "pd.Series[str]":
    """Some stored runs say that their game never ends an episode, though they have rewards: an agent was stuck."""
    wrong = re.escape(NO_EPISODE).replace(re.escape("{:,}"), r"([\d,]+)")
    right = runs["warnings"].str.replace(wrong, STUCK.replace("{:,}", r"\1"), regex=True)
    return right.where(runs["best_reward"].notna(), runs["warnings"])


def _record_flags(runs: pd.DataFrame) -> "pd.Series[str]":
    is_older = runs["pause_seconds"].isna()  # that column came with the flags
    from_words = runs["not_ranked"].where(is_older).map(_flags_in, na_action="ignore").astype("string")
    return runs["record_flags"].fillna(from_words)


def _flags_in(reasons: str) -> str | None:
    return " ".join(flag for flag, words in FLAG_WORDS.items() if words in reasons) or None
