"""The end of a command: each study's ranking, and the report's path. It reads the stored analysis, without pandas."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from mlagents_bench import store
from mlagents_bench.errors import Stop
from mlagents_bench.store.analysis import Analysis, Diagnosis, spelt
from mlagents_bench.wording import count

LOG_WIDTH = 160
MOST_ROWS = 60
MOST_IMPORTED_ROWS, MOST_IMPORTED_WARNINGS = 8, 4


def console() -> Console:
    """Users' names are text, never markup."""
    made = Console(highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = LOG_WIDTH
    return made


def table(header: list[str], rows: list[list[str]]) -> Table:
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        made.add_column(title, overflow="fold")
    for row in rows:
        made.add_row(*row)
    return made


def _show_diagnosis(out: Console, diagnosis: Diagnosis, title: str, results: Path) -> None:
    out.print()
    if diagnosis.subject != title:
        out.print(diagnosis.subject, style="underline", soft_wrap=True)
    for answer in diagnosis.answers:
        out.print(answer.question, style="bold")
        for paragraph in answer.paragraphs:
            out.print(f"  {paragraph.text}", soft_wrap=True)
            if paragraph.command:
                out.print(f"      {spelt(paragraph.command, results)}", soft_wrap=True)


def _at_most(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"The report has {len(lines) - most + 1:,} more of these."]


def _show_study(out: Console, analysis: Analysis, results: Path) -> None:
    """An import leads with its diagnosis, and one of many runs keeps to about a screen."""
    overview = analysis.diagnosed.overview
    diagnoses = [overview] if overview else analysis.diagnosed.each
    out.print(f"\n{analysis.title}", style="bold", soft_wrap=True)
    if analysis.imported:
        for diagnosis in diagnoses:
            _show_diagnosis(out, diagnosis, analysis.title, results)
        out.print()
    header, *rows = analysis.ranking
    most_rows = MOST_IMPORTED_ROWS if overview else MOST_ROWS
    out.print(table(header, rows[:most_rows]))
    if len(rows) > most_rows:
        out.print(f"and {len(rows) - most_rows:,} more in the report")
    out.print(f"\n{analysis.answer}", style="bold", soft_wrap=True)
    if analysis.confirming and len(rows) <= most_rows:
        out.print(analysis.confirming.words, soft_wrap=True)
        for command in analysis.confirming.commands:
            out.print(f"  {spelt(command, results)}", soft_wrap=True)
    if not analysis.imported:
        for diagnosis in diagnoses:
            _show_diagnosis(out, diagnosis, analysis.title, results)
        out.print()
    warnings = [f"Warning: {warning}" for warning in analysis.warnings]
    for line in (*analysis.notes, *(_at_most(warnings, MOST_IMPORTED_WARNINGS) if overview else warnings)):
        out.print(line, soft_wrap=True)


def show(results: Path, names: list[str]) -> int:
    """Returns the number of failed runs."""
    out, failed = console(), 0
    for name in names:
        analysis = store.read_analysis(results / name)
        _show_study(out, analysis, results)
        failed += analysis.failed
    out.print(f"\nReport: {results / store.REPORT}", soft_wrap=True)
    return failed


def conclude(results: Path, names: list[str]) -> None:
    lines = [line for name in names for line in store.read_analysis(results / name).shortfalls]
    if failed := show(results, names):
        lines.append(
            f"{count(failed, 'run')} failed; the report has the reasons. The same command tries only those again."
        )
    if lines:
        raise Stop("\n".join(lines))
