"""The end of a command: each study's ranking, and the report's path. It reads the stored analysis, without pandas."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from mlagents_bench import store
from mlagents_bench.errors import Stop
from mlagents_bench.store.analysis import Analysis, spelt
from mlagents_bench.wording import count

LOG_WIDTH = 160
MOST_ROWS = 60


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


def _diagnose(out: Console, analysis: Analysis, results: Path) -> None:
    for one in analysis.diagnoses[:MOST_ROWS]:
        out.print(f"\n{one.configuration}", style="underline", soft_wrap=True)
        for line in (*one.lines, *[f"  {spelt(one.command, results)}"] * bool(one.command), *one.further):
            out.print(f"  {line}", soft_wrap=True)
    if (more := len(analysis.diagnoses) - MOST_ROWS) > 0:
        out.print(f"\nand {more:,} more in the report")
    out.print(end="\n" * bool(analysis.diagnoses))


def show(results: Path, names: list[str]) -> int:
    """Returns the number of failed runs."""
    out, failed = console(), 0
    for name in names:
        analysis = store.read_analysis(results / name)
        out.print(f"\n{analysis.title}", style="bold", soft_wrap=True)
        if analysis.imported:
            _diagnose(out, analysis, results)
        out.print(table(analysis.ranking[0], analysis.ranking[1 : MOST_ROWS + 1]))
        if (more := len(analysis.ranking) - 1 - MOST_ROWS) > 0:
            out.print(f"and {more:,} more in the report")
        out.print(f"\n{analysis.answer}", style="bold", soft_wrap=True)
        if analysis.confirming:
            out.print(analysis.confirming.words, soft_wrap=True)
            for command in analysis.confirming.commands:
                out.print(f"  {spelt(command, results)}", soft_wrap=True)
        if not analysis.imported:
            _diagnose(out, analysis, results)
        for line in (*analysis.notes, *(f"Warning: {warning}" for warning in analysis.warnings)):
            out.print(line, soft_wrap=True)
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
