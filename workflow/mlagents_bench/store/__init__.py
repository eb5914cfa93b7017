"""The results folder. `layout` says what lies where."""

from mlagents_bench.store.analysis import Analysis, has_tables, is_current, read_analysis, state
from mlagents_bench.store.attempt import Attempt, attempt_folder, attempts, match, most_steps
from mlagents_bench.store.layout import (
    ANALYSIS,
    BATCHES,
    EVALUATION,
    FORMAT,
    MANIFEST,
    RECORD,
    REPORT,
    REWARD_TAG,
    SPEC,
    WORK,
    check_name,
    slug,
    windows_notices,
)
from mlagents_bench.store.manifest import (
    Configuration,
    Manifest,
    Slot,
    behaviors,
    read_manifest,
    wanted_manifest,
    write_manifest,
)
from mlagents_bench.store.ownership import check_room, studies
from mlagents_bench.store.versioned import Damaged, Newer, read_versioned

__all__ = [
    "ANALYSIS", "BATCHES", "EVALUATION", "FORMAT", "MANIFEST", "RECORD", "REPORT", "REWARD_TAG", "SPEC", "WORK",
    "Analysis", "Attempt", "Configuration", "Damaged", "Manifest", "Newer", "Slot",
    "attempt_folder", "attempts", "behaviors", "check_name", "check_room", "has_tables", "is_current", "match",
    "most_steps", "read_analysis", "read_manifest", "read_versioned", "slug", "state", "studies", "wanted_manifest",
    "windows_notices", "write_manifest",
]  # fmt: skip
