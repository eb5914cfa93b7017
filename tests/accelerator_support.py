"""Runs `mlagents-fast` or `mlagents-learn` as a command, in the shipped stack."""

import re
import signal
import subprocess

from linux_support import stack_environment
from mlagents_bench.study.dotted import merge
from mlagents_bench.system import processes
from support import MATCH, MATCHING, TESTS, write

MARK = "MLAGENTS_FAST_TEST"
PPO = merge(MATCH, {"trainer_type": "ppo", "hyperparameters": {"num_epoch": 5}})  # it learns in 1,200 steps
SAC = MATCH | {"trainer_type": "sac", "hyperparameters": {"batch_size": 16, "steps_per_update": 20}}
SAC["hyperparameters"] |= {"save_replay_buffer": True}


def start_trainer(folder, side, *arguments, settings=PPO, steps=10**6, wrapper=(), stack="mlagents"):
    """Starts the "stock" or the "fast" trainer, with its output in the file `log`."""
    write(folder / "trainer.yaml", {"default_settings": settings | {"max_steps": steps}})
    with (folder / "log").open("w") as log:
        return subprocess.Popen(
            [*wrapper, "python3", TESTS / "stack" / "learn.py", side, "trainer.yaml", "--run-id=run", *arguments],
            cwd=folder,
            env=stack_environment(stack) | {MARK: str(folder), "PYTHONUNBUFFERED": "1"},
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def finish_trainer(process, folder):
    """Waits, and returns the exit status, its log, whether it saved a model, and whether it left a process."""
    try:
        process.wait(300)
    finally:
        left = processes.with_variable(MARK, str(folder))
        processes.end(lambda: processes.with_variable(MARK, str(folder)))
    return process.returncode, (folder / "log").read_text(), (folder / "results/run/Match.onnx").exists(), bool(left)


def learn(folder, side, *arguments, **options):
    """Trains against the matching player, and returns what `finish_trainer` does."""
    return finish_trainer(start_trainer(folder, side, f"--env={MATCHING}/player", *arguments, **options), folder)


def summaries(log):
    """Returns the mean reward at each step that the log reports."""
    return {int(step): float(reward) for step, reward in re.findall(r"Step: (\d+)\. .*? Reward: ([\d.]+\d)", log)}
