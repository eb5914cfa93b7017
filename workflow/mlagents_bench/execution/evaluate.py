"""Lets a finished run's saved models play. An evaluation that fails is recorded, and the next command tries again."""

import shutil
from dataclasses import replace
from pathlib import Path

from mlagents_bench import files, store
from mlagents_bench.contract import EVALUATION_SPEC, Evaluation, as_json, uses_self_play
from mlagents_bench.execution import disk, launcher
from mlagents_bench.planning.plan import Unevaluated
from mlagents_bench.players import existing
from mlagents_bench.runtimes.base import log_end
from mlagents_bench.system import locks
from mlagents_bench.wording import number

LOAD_SECONDS = 120  # of silence, for imports and for reading the model


def evaluate(due: Unevaluated, results: Path, title: str) -> None:
    attempt, asked = due.attempt, due.asked
    title += f"  {due.setup.configuration}, seed {attempt.spec.seed}"
    if not attempt.finished:
        return
    folder = attempt.evaluation_folder(files.digest(as_json(asked)))
    models = attempt.models
    shutil.rmtree(folder, ignore_errors=True)
    files.write_json(folder / EVALUATION_SPEC, as_json(replace(asked, models=models)))
    if missing := [path for path in models.values() if not (attempt.folder / path).exists()]:
        failure = Evaluation(reason=f"its model {missing[0]} is gone")
    else:
        mounted = {path: attempt.folder / path for path in models.values()}
        job = launcher.job_for(due.setup, "evaluate", folder, results, files=mounted)
        with locks.no_timed_run():
            existing.check_unchanged(due.setup.player)
            status = launcher.run_job(job, LOAD_SECONDS + 2 * asked.settings["env_settings"]["timeout_wait"])
        failure = Evaluation(reason=f"the job ended with status {status}", log_end=log_end(folder / launcher.LOG))
    if not (folder / store.EVALUATION).exists():
        disk.check(results)
        store.write(folder / store.EVALUATION, failure)
    played = store.read(folder / store.EVALUATION, Evaluation)
    if played.behaviors:
        means = [
            number(sum(one.returns) / len(one.returns))
            for behavior, one in played.behaviors.items()
            if not uses_self_play(attempt.spec.trainer, behavior)
        ]
        result = f"average return {', '.join(means)}" if means else "played itself, which gives no return"
        print(f"{title}  {result}", flush=True)
    else:
        print(f"{title}  FAILED: {played.reason}. Logs: {folder}\n{played.traceback or ''}".strip(), flush=True)
