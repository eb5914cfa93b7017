"""What a job asks Slurm for, and what is left to record when Slurm has ended one."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlagents_bench import store
from mlagents_bench.contract import Spec, on_gpu

TRAINER_MB, PLAYER_MB = 1500, 500
START_SECONDS = 300  # for Snakemake, the container and the imports, on a shared file system
OPEN_ENDED_MINUTES, EVALUATION_MINUTES = 24 * 60, 60
FOR_NOTHING = {"cpus_per_task": 1, "slurm_extra": "", "mem_mb": TRAINER_MB, "runtime": 5}  # a finished run's job
FOR_EVALUATION = {"cpus_per_task": 1, "mem_mb": TRAINER_MB + PLAYER_MB, "runtime": EVALUATION_MINUTES}
LOST = "its Slurm job was cancelled, ran out of time or memory, or could not start"


def for_run(spec: Spec) -> dict[str, Any]:
    """Slurm counts hardware threads as CPUs, so the threads of each core are asked for too."""
    factors = spec.factors
    cap = None if spec.goal and spec.goal.hold > 1 else spec.cap  # a run that is holding its goal goes on past its cap
    seconds = min((limit.seconds for limit in (spec.budget, cap) if limit and limit.seconds), default=0)
    threads = 2 if factors["smt"] else 1
    allowance = START_SECONDS + spec.limits.grace_seconds
    return {
        "cpus_per_task": factors["cpus"] * threads,
        "slurm_extra": f"--threads-per-core={threads}",
        "mem_mb": TRAINER_MB + PLAYER_MB * spec.trainer["env_settings"]["num_envs"],
        "runtime": math.ceil((seconds + allowance) / 60) if seconds else OPEN_ENDED_MINUTES,
    } | ({"gpu": 1} if on_gpu(spec.trainer) else {})


def record_lost(spec: Spec, results: Path) -> None:
    """A job that never started has left nothing, and one that was killed no run.json. Both are failed runs."""
    attempt = store.Attempt(store.attempt_folder(results, spec), spec)
    if attempt.record.outcome == "failed":
        store.write(attempt.folder / store.SPEC, spec)
        store.write(attempt.folder / store.RECORD, replace(attempt.record, reason=LOST))
