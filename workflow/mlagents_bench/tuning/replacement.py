"""Puts a search's outputs in place of an earlier search's, so that they change together and nothing is lost."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis import tables
from mlagents_bench.store import layout, together
from mlagents_bench.store import search as account


def has_outputs(folder: Path) -> bool:
    """Whether a search has concluded there. Its files then stay as they are until the next one has concluded too."""
    return together.path(folder, account.ACCOUNT).exists()


def holds_another_confirmed(folder: Path, manifest: store.Manifest) -> bool:
    """Whether the folder recommends something on the evidence of other runs than `manifest` has."""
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
    except KeyboardInterrupt:  # it comes only once, and the change must not stay half made
        _write(folder, manifest, outputs)
        raise
    return kept


def _write(folder: Path, manifest: store.Manifest, outputs: Mapping[str, bytes]) -> None:
    store.write_manifest(folder.parent, manifest)
    for damage in tables.refresh(folder.parent, only=folder).lost.values():
        raise damage
    together.write(folder, outputs)


def _keep_a_copy(folder: Path, manifest: store.Manifest, outputs: Mapping[str, bytes]) -> Path | None:
    """Of all the earlier files, if the user has edited one or if they are another search's."""
    paths = {name: together.path(folder, name) for name in (*outputs, *layout.STUDY_FILES)}
    present = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
    concluded = has_outputs(folder)
    # search.json holds the time spent, which always differs, and a first search writes its trials as it goes.
    compared = present.keys() & outputs.keys() - {account.ACCOUNT} - (set() if concluded else {account.TRIALS})
    if all(present[name] == outputs[name] for name in compared) and (not concluded or _shows(folder, manifest)):
        return None
    copy = layout.new_earlier_folder(folder)
    together.write(copy, present)
    return copy


def _shows(folder: Path, manifest: store.Manifest) -> bool:
    with suppress(store.Damaged):
        return account.read_account(folder, manifest) is not None
    return False
