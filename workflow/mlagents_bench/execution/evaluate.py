"""Lets a finished run's saved models play. An evaluation that fails is recorded, and the next command tries again."""

import shutil
from pathlib import Path
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.execution import disk, launcher
from mlagents_bench.planning.load import Setup
from mlagents_bench.players import existing
from mlagents_bench.runtimes import RUNTIMES
from mlagents_bench.runtimes.base import Job, log_end
from mlagents_bench.system import locks
from mlagents_bench.wording import number

LOAD_SECONDS = 120  # of silence, for imports and for reading the model


def evaluate(attempt: store.Attempt, asked: dict[str, Any], setup: Setup, results: Path, title: str) -> None:
    if not attempt.finished:
        return
    folder, player = attempt.evaluation_folder(files.digest(asked)), setup.player
    models = {name: measured["model"] for name, measured in attempt.record["behaviors"].items() if "model" in measured}
    shutil.rmtree(folder, ignore_errors=True)
    files.write_json(folder / "evaluation-spec.json", asked | {"models": models})
    if missing := [path for path in models.values() if not (attempt.folder / path).exists()]:
        record = {"reason": f"its model {missing[0]} is gone"}
    else:
        mounted = {path: attempt.folder / path for path in models.values()}
        job = Job("evaluate", setup.stack, folder, results, player.folder, player.executable, mounted)
        limit = LOAD_SECONDS + 2 * asked["settings"]["env_settings"]["timeout_wait"]
        with locks.no_timed_run():
            existing.check_unchanged(player)
            status = launcher.run_job(RUNTIMES[setup.identity["runtime"]], job, limit)
        record = {"reason": f"the job ended with status {status}", "log_end": log_end(folder / launcher.LOG)}
    if not (folder / store.EVALUATION).exists():
        disk.check(results)
        files.write_json(folder / store.EVALUATION, {"format": store.FORMAT, **record})
    played = store.read_versioned(folder / store.EVALUATION)
    if "behaviors" in played:
        means = (number(sum(one["returns"]) / len(one["returns"])) for one in played["behaviors"].values())
        print(f"{title}  average return {', '.join(means)}", flush=True)
    else:
        print(f"{title}  FAILED: {played['reason']}. Logs: {folder}\n{played.get('traceback', '')}".strip(), flush=True)
