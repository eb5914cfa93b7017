"""The report on the runs that had finished when a command was interrupted."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlagents_bench import store
from mlagents_bench.analysis import terminal
from mlagents_bench.errors import Stop
from mlagents_bench.execution.batch import Batch
from mlagents_bench.system import host, locks, processes


@contextmanager
def report_if_interrupted(batch: Batch, names: list[str]) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _report(batch, names)
        raise


def _report(batch: Batch, names: list[str]) -> None:
    """It never waits for cores, since the user wants the command to end."""
    results = batch.results
    with suppress(KeyboardInterrupt, Stop, OSError):
        processes.stop_on_sigterm()  # again, now that the jobs have ended
        attempts = {name: store.attempts(results / name) for name in names}
        names = [name for name in names if any(a.spec.batch == batch.name and a.finished for a in attempts[name])]
        if not names:
            return
        if locks.holders_of(host.cores(), only_timed=True):
            print("\nAnother command is timing a run. Later, `mlagents-bench report` reports on the finished runs.")
            return
        print("\nReporting on the runs that have finished. Ctrl-C skips that.", flush=True)
        with locks.no_timed_run():
            from mlagents_bench.analysis.tables import refresh
            from mlagents_bench.report import write_report

            left_out = refresh(results).lost | write_report(results)
        terminal.show(results, [name for name in names if name not in left_out])
