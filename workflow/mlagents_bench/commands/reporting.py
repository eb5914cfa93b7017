"""`mlagents-bench import` and `report`: the tables, the report on the whole folder, and the ranking in the terminal."""

from pathlib import Path

from mlagents_bench import importing, store
from mlagents_bench.analysis import tables
from mlagents_bench.errors import BadInput, Stop
from mlagents_bench.report import terminal, write_report


def import_runs(paths: list[Path], options: importing.Options, results: Path) -> None:
    read = importing.read(paths, options, results)
    name = read.manifest.name
    for notice in store.windows_notices(name):
        print(f"Note: {notice}")
    if kept_in := tables.replace(results / name, read):
        print(f"Note: the study {name} held runs that this import lacks. Its earlier tables are kept in {kept_in}.")
    del read  # the report reads what it needs again
    rebuilt = tables.refresh(results)
    rebuilt.lost = write_report(results) | rebuilt.lost
    for line in rebuilt.lines:
        print(line)
    if name in rebuilt.lost:
        raise rebuilt.lost[name]
    if terminal.show(results, [name]):
        raise Stop("Some runs have damaged files. The others were imported.")


def report(results: Path) -> None:
    if not (studies := store.studies(results)):
        raise BadInput(f"{results}: holds no study.\nFix: name a results folder with --results, or run a study first.")
    store.check_room(results, [study.name for study in studies])
    rebuilt = tables.refresh(results, everything=True)
    left_out = write_report(results)
    for line in rebuilt.mended:
        print(f"Note: {line}")
    if shown := [study.name for study in studies if study.name not in left_out]:
        terminal.show(results, shown)
    if lost := left_out | rebuilt.lost:
        raise BadInput("\n".join(map(str, lost.values())))
