"""analysis.json: a study's findings in words, and what they were made from."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mlagents_bench import files
from mlagents_bench.contract import as_json
from mlagents_bench.store import together
from mlagents_bench.store.attempt import Attempt
from mlagents_bench.store.layout import ANALYSIS, REPORT, STUDY_FILES
from mlagents_bench.store.manifest import PLANNED, Manifest, read_manifest
from mlagents_bench.store.versioned import Damaged, Newer, Shape, read


class Place(Shape):
    path: str  # from the results folder


Command = list[str | Place]


def spelt(command: Command, results: Path) -> str:
    """`results` is the way to that folder from where the command is to be typed."""
    paths = (Path(os.path.normpath(results / word.path)) if isinstance(word, Place) else word for word in command)
    words = (re.sub("^-", "./-", word.as_posix()) if isinstance(word, Path) else word for word in paths)
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Double quotes mean the same in bash, PowerShell and cmd, unless the word has a character that acts in them."""
    if shlex.quote(word) == word or re.search(r'["$`!\n“”„]|\\(\\|$)', word):
        return shlex.quote(word)
    return f'"{word}"'


class Paragraph(Shape):
    text: str
    command: Command = Field(default_factory=list)  # that does what the text advises


class Answer(Shape):
    question: str
    paragraphs: list[Paragraph]


class Diagnosis(Shape):
    name: str  # of its configuration, or of the study
    subject: str  # the run or the runs that it describes
    title: str  # the first advice, in a few words
    answers: list[Answer]


class TrainerVariant(Shape):
    """A configuration's trainer file with one setting changed, in each behavior that has the value `was`."""

    file: str  # in the study's folder
    configuration: str
    setting: str
    was: float | None
    value: float


class Diagnoses(Shape):
    overview: Diagnosis | None = None  # of an import of several configurations
    each: list[Diagnosis] = Field(default_factory=list)
    # By configuration: the shares of the game, choosing actions, updating, and preparing experience.
    time_shares: dict[str, Annotated[list[float], Field(min_length=4, max_length=4)]] = Field(default_factory=dict)
    to_fix: list[str] = Field(default_factory=list)  # the runs that did not learn or collapsed, the longest first
    trainer_variants: list[TrainerVariant] = Field(default_factory=list)


class Confirming(Shape):
    words: str
    commands: list[Command]


class Analysis(Shape):
    state: str
    title: str
    answer: str
    ranking: Annotated[list[list[str]], Field(min_length=1)]  # a header, then rows
    notes: list[str]
    warnings: list[str]
    failed: int
    shortfalls: list[str]
    diagnosed: Diagnoses = Field(default_factory=Diagnoses)
    confirming: Confirming | None = None
    imported: bool = False
    sizes: dict[str, int] = Field(default_factory=dict)  # of the Parquet tables: a cut one shows without pandas


def read_analysis(study: Path) -> Analysis:
    fix = "`mlagents-bench report` makes it again."
    return read(together.path(study, ANALYSIS), Analysis, fix)


def state(manifest: Manifest, matched: Iterable[Attempt | None]) -> str:
    """Names what the tables are made from. They are rebuilt when it differs from the one stored with them."""
    outcomes = [
        attempt and (attempt.folder.name, attempt.outcome, as_json(attempt.evaluation(slot.evaluation)))
        for slot, attempt in zip(manifest.runs, matched, strict=True)
    ]
    return files.digest([manifest.model_dump(), outcomes])


def has_tables(study: Path, wanted: str) -> bool:
    unsettled = (study / together.ARRIVING).exists() or (study / PLANNED).exists()
    if unsettled or not all((study / name).exists() for name in STUDY_FILES):
        return False
    try:
        read_manifest(study)
        analysis = read_analysis(study)
    except Newer:
        raise
    except Damaged:
        return False
    sizes = {name: (study / name).stat().st_size for name in STUDY_FILES}
    is_ours = "diagnosed" in analysis.model_fields_set  # or an earlier release made it
    return is_ours and analysis.state == wanted and analysis.sizes.items() <= sizes.items()


def is_reported(study: Path) -> bool:
    report = study.parent / REPORT
    return report.exists() and report.stat().st_mtime >= (study / ANALYSIS).stat().st_mtime
