"""Works out the resources to request from Slurm, and finds, cancels and records our Slurm jobs."""

import math
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlagents_bench import store
from mlagents_bench.contract import Spec, on_gpu
from mlagents_bench.errors import Stop
from mlagents_bench.runtimes.base import mark

TRAINER_MB = 1500
PLAYER_MB = 500
START_SECONDS = 300  # for Snakemake, the container and the imports, on a shared file system
OPEN_ENDED_MINUTES = 24 * 60  # for a run with no limit in seconds
EVALUATION_MINUTES = 60
# Snakemake's executor starts a job through `srun`, and drops --threads-per-core on the way. With SMT, a run that has
# been given two cores is then bound to the two threads of one. A job that has an `mpi` resource starts without `srun`,
# and as long as its value is empty, it is submitted like any other.
WITHOUT_SRUN = {"mpi": ""}
FOR_NOTHING = {"cpus_per_task": 1, "slurm_extra": "", "mem_mb": TRAINER_MB, "runtime": 5}  # a finished run's job
FOR_EVALUATION = {"cpus_per_task": 1, "mem_mb": TRAINER_MB + PLAYER_MB, "runtime": EVALUATION_MINUTES}
LOST = "its Slurm job was cancelled, ran out of time or memory, or could not start"


def for_run(spec: Spec) -> dict[str, Any]:
    """Returns a training job's Snakemake resources. Slurm counts each hardware thread as a CPU."""
    factors = spec.factors
    cap = None if spec.goal and spec.goal.hold > 1 else spec.cap  # a run that is holding its goal goes on past its cap
    seconds = min((limit.seconds for limit in (spec.budget, cap) if limit and limit.seconds), default=0)
    threads = 2 if factors["smt"] else 1
    allowance = START_SECONDS + spec.limits.grace_seconds
    resources = {
        "cpus_per_task": factors["cpus"] * threads,
        "slurm_extra": f"--threads-per-core={threads}",
        "mem_mb": TRAINER_MB + PLAYER_MB * spec.trainer["env_settings"]["num_envs"],
        "runtime": math.ceil((seconds + allowance) / 60) if seconds else OPEN_ENDED_MINUTES,
    }
    if on_gpu(spec.trainer):
        resources["gpu"] = 1
    return resources


def job_name_prefix(results: Path, users_own: str | None) -> str:
    """Returns a job name that identifies the results folder. The executor allows 50 characters."""
    ours = mark(results.resolve())
    return f"{users_own[: 49 - len(ours)]}_{ours}" if users_own else ours


def unfinished_jobs(results: Path) -> list[str]:
    """Lists the ids of the user's queued or running jobs for a results folder."""
    if not shutil.which("squeue"):  # plain Snakemake may only draw or lint the workflow, away from any cluster
        return []
    command = ["squeue", "--me", "--noheader", "--format=%i %j"]
    listed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if listed.returncode:
        raise Stop(f"Slurm does not list its jobs ({listed.stderr.strip()}).\nFix: try again when `squeue` works.")
    ours = mark(results.resolve())
    return [line.split()[0] for line in listed.stdout.splitlines() if ours in line]


def cancel_jobs(results: Path) -> None:
    """Cancels a results folder's jobs. Snakemake misses them if it is interrupted while it polls their status."""
    if jobs := unfinished_jobs(results):
        subprocess.run(["scancel", *jobs], stdin=subprocess.DEVNULL, check=False)


def record_lost(spec: Spec, results: Path) -> None:
    """Records a run as failed when its Slurm job ended without finishing it, or never started."""
    attempt = store.Attempt(store.attempt_folder(results, spec), spec)
    if attempt.record.outcome == "failed":
        store.write(attempt.folder / store.SPEC, spec)
        store.write(attempt.folder / store.RECORD, replace(attempt.record, reason=LOST))
