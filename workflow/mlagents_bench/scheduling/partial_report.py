"""Reports on the runs that had ended when a command was interrupted, or stopped at an error."""

from contextlib import suppress

from mlagents_bench import store
from mlagents_bench.errors import Stop
from mlagents_bench.execution.batch import Batch
from mlagents_bench.system import host, locks, processes


def report_on_ended_runs(batch: Batch, studies: list[str]) -> None:
    """Updates the report if this batch has added runs to those studies. It neither raises nor waits for cores."""
    with suppress(KeyboardInterrupt, Stop, OSError):
        processes.stop_on_sigterm()  # The first signal has turned that off, so that the jobs could clean up.
        changed = [study for study in studies if _has_new_runs(batch, study)]
        if not changed:
            return
        if locks.holders_of(host.cores(), only_timed=True):
            print("\nAnother command is timing a run. To report on the finished runs later: mlagents-bench report")
            return
        print("\nReporting on the runs that have finished. Ctrl-C skips that.", flush=True)
        with locks.no_timed_run():
            from mlagents_bench.report import pipeline, terminal  # Planning and training do without pandas.

            left_out = pipeline.update_report(batch.results)
        terminal.show(batch.results, [study for study in changed if study not in left_out])


def _has_new_runs(batch: Batch, study: str) -> bool:
    attempts = store.attempts(batch.results / study)
    return any(one.spec.batch == batch.name and one.outcome not in ("running", "interrupted") for one in attempts)
