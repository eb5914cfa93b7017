"""`mlagents-bench import`: runs that were trained elsewhere enter at the collect stage. Their files are only read."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.collect import schema, stored
from mlagents_bench.collect.runs import Tables
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import bad_input, choose_from
from mlagents_bench.importing import discover, likeness, rows, settings
from mlagents_bench.store import layout, ownership

NOTE = (
    "These runs were imported. Their clock starts at each event file's first record, or is the log's own, and leaves "
    "out pauses and the gaps between files. Nothing says that they had like hardware or an idle machine."
)


@dataclass(frozen=True)
class Options:
    name: str | None = None
    goal: float | None = None
    tag: str | None = None
    group: str | None = None
    baseline: str | None = None
    same_game: bool = False


def read(paths: list[Path], options: Options, results: Path) -> Tables:
    """Also checks that the study may be stored in `results`. It writes nothing."""
    goal, tag = options.goal, options.tag
    for path in paths:
        if not path.exists():
            raise bad_input(path, "", "does not exist", "check the path.")
    name = _name_after(paths) if options.name is None else options.name
    store.check_name(name, "--name", "choose a name with --name.")
    _check_destination(paths, results, name, chosen=options.name is not None)
    if goal is not None and not abs(goal) < 3.4e38:
        raise bad_input("--goal", "", f"{goal} is no finite reward", "give a number.")
    pattern = _pattern(options.group)
    found = discover.find_runs(paths)
    known_tags = {known for run in found.runs for record in run.records.values() for known in record.tags}
    if tag and tag not in known_tags:
        raise bad_input("--tag", "", f"no run has the tag {tag!r}", choose_from(tag, sorted(known_tags)))

    members, series = [], []
    question = rows.Question(goal, tag, rows.lessons_seen(found.runs))
    configurations: dict[str, list[settings.Settings]] = {}
    for run in found.runs:
        described = settings.read(run.configuration_file)
        match = pattern.search(run.name) if pattern else None
        configuration = (match and match[1]) or run.name
        configurations.setdefault(configuration, []).append(described)
        made, label = list(rows.of(run, described, question, results)), {"study": name, "configuration": configuration}
        members.append(likeness.Member(run, configuration, [row | label for row, _ in made]))
        series += [scalars for _, scalars in made]
    baseline, cautions = likeness.settle(members, goal is not None, options.baseline, options.same_game)

    differing = settings.differences([described for group in configurations.values() for described in group])
    mixed = [
        f"The runs that are grouped as {label} differ in their settings."
        for label, group in configurations.items()
        if len({repr((member.factors, member.trainer)) for member in group if member.factors}) > 1
    ]
    manifest = store.Manifest(
        name=name,
        title=name,
        goal=None if goal is None else {"reward": goal, "tag": tag or REWARD_TAG, "hold": 1},
        baseline=baseline,
        configurations=[
            store.Configuration(name=label, factors=first.factors | first.only(differing), trainer=first.trainer)
            for label, (first, *_) in configurations.items()
        ],
        notes=[NOTE, *mixed, *cautions, *found.notes],
        imported=True,
    )
    table = [row for member in members for row in member.every_row]
    return Tables(manifest, schema.runs_table(table), schema.scalars_table(table, series))


def _name_after(paths: list[Path]) -> str:
    """Of the folder that holds them all, or of the one file."""
    with suppress(ValueError):  # two drives of Windows
        common = Path(os.path.commonpath([os.path.abspath(path) for path in paths]))  # noqa: PTH100 (keeps a link's name)
        return files.legible(common.stem if common.is_file() else common.name)
    return ""


def _pattern(group: str | None) -> re.Pattern[str] | None:
    fix = r"give a regular expression whose one group is the part that repeats share, such as '(.+)_\d+'."
    try:
        pattern = re.compile(group) if group else None
    except (re.error, OverflowError) as error:
        raise bad_input("--group", "", f"is no regular expression ({error})", fix) from error
    if pattern and not pattern.groups:
        raise bad_input("--group", "", "has no group in parentheses", fix)
    return pattern


def _check_destination(paths: list[Path], results: Path, name: str, chosen: bool) -> None:
    for path in paths:
        if results.resolve().is_relative_to(path.resolve()):
            cause = f"the report would be written into {path}, and import changes nothing there"
            raise bad_input("--results", "", cause, "name a folder outside it, such as --results ../bench-results.")
    study = results / name
    others = any(study.glob("[!.]*/"))
    if ownership.is_study(study):
        try:
            others = not store.read_manifest(study).imported
        except store.Newer:
            raise
        except store.Damaged:
            others = any((study / folder).is_dir() for folder in ("runs", "specs", layout.EARLIER))
    if others:
        raise bad_input("--name", "", f"{study} already holds other results", "choose another name.")
    store.check_room(results, [name])
    if not chosen and ownership.is_study(study) and not _came_from(study, paths):
        fix = f"choose another name with --name, or give --name {name} to take their place."
        raise bad_input(study, "", "holds runs that were imported from elsewhere", fix)


def _came_from(study: Path, paths: list[Path]) -> bool:
    """Many folders are called `results`, and the import of one must not replace that of another unasked."""
    tops = [path.resolve() for path in paths]
    with suppress(store.Damaged):
        places = [
            Path(os.path.normpath(study.parent.resolve() / path)) for path in stored.read_runs(study)["path"].fillna("")
        ]
        return all(any(place.is_relative_to(top) or place in top.parents[:2] for top in tops) for place in places)
    return False
