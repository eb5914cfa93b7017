"""Puts a search's outputs in place of an earlier search's, so that they change together and nothing is lost."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.report import pipeline
from mlagents_bench.store import layout, transaction
from mlagents_bench.store import search as account


def has_outputs(folder: Path) -> bool:
    """Says whether a search has ended there. Its files then stay as they are until the next one has ended too."""
    return transaction.path(folder, account.ACCOUNT).exists()


def holds_another_confirmed(folder: Path, manifest: store.Manifest) -> bool:
    """Says whether the folder holds a recommendation that rests on other runs than those of `manifest`."""
    with suppress(store.Damaged):
        stored = store.read_manifest(folder)
        found = account.read_account(folder, stored)
        shares_runs = {slot.key for slot in stored.runs} & {slot.key for slot in manifest.runs}
        return bool(found and (found.recommended != stored.baseline or found.fast_recommended) and not shares_runs)
    return False


def replace(folder: Path, manifest: store.Manifest, outputs: Mapping[str, bytes]) -> Path | None:
    """Writes the outputs and the confirmation's tables. Returns where it kept the earlier files, if it did."""
    kept = _keep_a_copy(folder, manifest, outputs)
    try:
        _write(folder, manifest, outputs)
    except KeyboardInterrupt:  # Only the first Ctrl-C raises this, and the change must not stay half made.
        _write(folder, manifest, outputs)
        raise
    return kept


def _write(folder: Path, manifest: store.Manifest, outputs: Mapping[str, bytes]) -> None:
    pipeline.update_tables(folder.parent, manifest)
    transaction.write(folder, outputs)


def _keep_a_copy(folder: Path, manifest: store.Manifest, outputs: Mapping[str, bytes]) -> Path | None:
    """Copies all the earlier files if the user has edited one, or if they are another search's. Returns where to."""
    paths = {name: transaction.path(folder, name) for name in (*outputs, *layout.STUDY_FILES)}
    present = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
    concluded = has_outputs(folder)
    # search.json holds the time spent, which always differs, and a first search writes its trials as it goes.
    ignored = {account.ACCOUNT} if concluded else {account.ACCOUNT, account.TRIALS}
    is_unchanged = all(present[name] == outputs[name] for name in (present.keys() & outputs.keys()) - ignored)
    if is_unchanged and (not concluded or _describes_same_runs(folder, manifest)):
        return None
    copy = layout.new_earlier_folder(folder)
    transaction.write(copy, present)
    return copy


def _describes_same_runs(folder: Path, manifest: store.Manifest) -> bool:
    with suppress(store.Damaged):
        return account.read_account(folder, manifest) is not None
    return False
