"""Reads and writes the results folder. `layout` describes what it contains."""

from mlagents_bench.contract import EVALUATION, RECORD, SPEC
from mlagents_bench.store.analysis import has_tables, is_reported, state
from mlagents_bench.store.attempt import Attempt, attempt_folder, attempts, match
from mlagents_bench.store.layout import (
    ANALYSIS,
    MANIFEST,
    REPORT,
    WORK,
    check_name,
    plain,
    slug,
    trainer_file,
    windows_notices,
)
from mlagents_bench.store.manifest import (
    Configuration,
    Cut,
    Manifest,
    Slot,
    read_manifest,
    wanted_manifest,
    write_manifest,
)
from mlagents_bench.store.ownership import check_room, studies
from mlagents_bench.store.versioned import Damaged, Newer, read, write
