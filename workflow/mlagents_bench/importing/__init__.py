"""`mlagents-bench import`: runs that were trained elsewhere enter at the collect stage. Their files are only read."""

import re
from pathlib import Path

from mlagents_bench import store
from mlagents_bench.collect import schema, stored
from mlagents_bench.errors import bad_input, choose_from
from mlagents_bench.importing import discover, rows, settings

NOTE = (
    "These runs were imported. Their clock starts at each event file's first record, or is the log's own, and leaves "
    "out the gaps between files. Nothing says that they had like hardware or an idle machine."
)


def import_runs(
    paths: list[Path], name: str, goal: float | None, tag: str | None, group: str | None, results: Path
) -> None:
    store.check_name(name, "--name", "choose another name.")
    _check_destination(paths, results, name)
    if goal is not None and not abs(goal) < 3.4e38:
        raise bad_input("--goal", "", f"{goal} is no finite reward", "give a number.")
    pattern = _pattern(group)
    found = discover.find_runs(paths)

    table, series, known_tags = [], [], dict[str, None]()
    configurations: dict[str, list[settings.Settings]] = {}
    for run in found:
        described = settings.read(run.configuration_file)
        match = pattern.search(run.name) if pattern else None
        configuration = (match and match[1]) or run.name
        configurations.setdefault(configuration, []).append(described)
        for row, scalars in rows.of(run, described, goal, tag, results):
            table.append(row | {"study": name, "configuration": configuration})
            series.append(scalars)
            known_tags |= dict.fromkeys(scalars.tag) if tag and tag not in known_tags else {}
    if tag and tag not in known_tags:
        raise bad_input("--tag", "", f"no run has the tag {tag!r}", choose_from(tag, sorted(known_tags)))

    differing = settings.differences([described for members in configurations.values() for described in members])
    manifest = store.Manifest(
        name=name,
        title=name,
        goal=None if goal is None else {"reward": goal, "tag": tag or store.REWARD_TAG, "hold": 1},
        baseline=next(iter(configurations)),
        configurations=[
            store.Configuration(name=label, factors=first.factors | first.only(differing), trainer=first.trainer)
            for label, (first, *_) in configurations.items()
        ],
        notes=[NOTE]
        + [
            f"The runs that are grouped as {label} differ in their settings."
            for label, members in configurations.items()
            if len({repr((member.factors, member.trainer)) for member in members if member.factors}) > 1
        ],
        imported=True,
    )
    stored.write(results / name, schema.runs_table(table), schema.scalars_table(table, series))
    store.write_manifest(results, manifest)


def _pattern(group: str | None) -> re.Pattern[str] | None:
    fix = r"give a regular expression whose one group is the part that repeats share, such as '(.+)_\d+'."
    try:
        pattern = re.compile(group) if group else None
    except re.error as error:
        raise bad_input("--group", "", f"is no regular expression ({error})", fix) from error
    if pattern and not pattern.groups:
        raise bad_input("--group", "", "has no group in parentheses", fix)
    return pattern


def _check_destination(paths: list[Path], results: Path, name: str) -> None:
    for path in paths:
        if results.resolve().is_relative_to(path.resolve()):
            cause = f"the report would be written into {path}, and import changes nothing there"
            raise bad_input("--results", "", cause, "name a folder outside it, such as --results ../bench-results.")
    stored = store.manifest_if_any(results / name)
    if (stored and not stored.imported) or (not stored and any((results / name).glob("*/"))):
        raise bad_input("--name", "", f"{results / name} already holds other results", "choose another name.")
