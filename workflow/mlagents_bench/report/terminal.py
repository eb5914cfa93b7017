"""Prints the end of a command: each study's ranking and diagnosis, and the path of the report."""

from contextlib import suppress
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from mlagents_bench import store
from mlagents_bench.analysis.overall import find_overall
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.errors import Stop
from mlagents_bench.report.diagnosis import Paragraph
from mlagents_bench.report.overall_text import OverallText
from mlagents_bench.report.text import StudyText
from mlagents_bench.store.layout import OVERALL_CSV
from mlagents_bench.wording import at_most, command_line, count

LOG_WIDTH = 160  # columns, where the output is no terminal
MAX_ROWS = 60
# An import of many runs keeps to about one screen.
MAX_IMPORTED_ROWS = 8
MAX_IMPORTED_WARNINGS = 4


def console() -> Console:
    """Returns a console that prints users' names as text and never as markup."""
    made = Console(highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = LOG_WIDTH
    return made


def table(header: list[str], rows: list[list[str]]) -> Table:
    """Returns a table in the style that all commands share."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        made.add_column(title, overflow="fold")
    for row in rows:
        made.add_row(*row)
    return made


def show(results: Path, names: list[str]) -> int:
    """Prints the named studies of a results folder, and returns how many of their runs failed."""
    return sum(study.failed for study in _print_studies(results, names))


def conclude(results: Path, names: list[str]) -> None:
    """Prints the named studies. Raises `Stop` if a run or an evaluation failed, or a requirement was missed."""
    studies = _print_studies(results, names)
    lines = [line for study in studies for line in study.shortfalls]
    if failed := sum(study.failed for study in studies):
        lines.append(
            f"{count(failed, 'run')} failed; the report has the reasons. The same command tries only those again."
        )
    if lines:
        raise Stop("\n".join(lines))


def _print_studies(results: Path, names: list[str]) -> list[StudyText]:
    out = console()
    studies = [StudyText.load(results / name) for name in names]
    for study in studies:
        out.print(f"\n{study.title}", style="bold", soft_wrap=True)
        if study.imported:
            _print_diagnoses(out, study, results)
            _print_ranking(out, study, results)
        else:
            _print_ranking(out, study, results)
            _print_diagnoses(out, study, results)
        warnings = [f"Warning: {warning}" for warning in study.warnings]
        if study.overview:
            warnings = at_most(warnings, MAX_IMPORTED_WARNINGS, "The report")
        for line in (*study.notes, *warnings):
            out.print(line, soft_wrap=True)
    if len(names) > 1:
        _print_overall(out, results, names)
    out.print(f"\nReport: {results / store.REPORT}", soft_wrap=True)
    return studies


def _print_overall(out: Console, results: Path, names: list[str]) -> None:
    """Prints what overall.csv holds, if any of the named studies counts in it."""
    summaries = []
    for study in store.studies(results):
        with suppress(store.Damaged):
            summaries.append(StudyAnalysis.load(study).summary)
    overall = find_overall(summaries)
    if not overall or not any(study.manifest.name in names for study in overall.studies):
        return
    text = OverallText(overall)
    out.print(f"\n{text.title}", style="bold")
    for tables in text.measures.values():
        out.print(f"\n{tables.heading}", soft_wrap=True)
        header, *rows = tables.table
        out.print(table(header, rows[:MAX_ROWS]))
        if tables.labels:
            out.print(" ".join(tables.labels), soft_wrap=True)
    out.print(f"\n{text.answer}", style="bold", soft_wrap=True)
    for line in (*text.notes, f"Table: {results / OVERALL_CSV}"):
        out.print(line, soft_wrap=True)


def _print_ranking(out: Console, study: StudyText, results: Path) -> None:
    header, *rows = study.ranking
    max_rows = MAX_IMPORTED_ROWS if study.overview else MAX_ROWS
    out.print(table(header, rows[:max_rows]))
    if len(rows) > max_rows:
        out.print(f"and {len(rows) - max_rows:,} more in the report")
    out.print(f"\n{study.answer}", style="bold", soft_wrap=True)
    if study.how_to_confirm and len(rows) <= max_rows:
        _print_paragraph(out, study.how_to_confirm, results, indent="")


def _print_diagnoses(out: Console, study: StudyText, results: Path) -> None:
    for diagnosis in [study.overview] if study.overview else study.diagnoses:
        out.print()
        if diagnosis.subject != study.title:
            out.print(diagnosis.subject, style="underline", soft_wrap=True)
        for question, paragraphs in diagnosis.answers.items():
            out.print(question, style="bold")
            for paragraph in paragraphs:
                _print_paragraph(out, paragraph, results, indent="  ")
    out.print()


def _print_paragraph(out: Console, paragraph: Paragraph, results: Path, indent: str) -> None:
    out.print(indent + paragraph.text, soft_wrap=True)
    for command in paragraph.commands:
        out.print(f"{indent}    {command_line(command, results)}", soft_wrap=True)
