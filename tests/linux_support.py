"""What the tests of planning and training share. Those need Linux."""

import json
import os
import subprocess

from mlagents_bench import assets, files, store
from mlagents_bench.contract import REWARD_TAG, as_json
from mlagents_bench.planning.plan import plan
from mlagents_bench.planning.request import Request
from mlagents_bench.runtimes import base, docker, local
from mlagents_bench.system import processes
from support import HOST, TESTS, write_events


def planned(study, **options):
    request = {"studies": [study], "results": study.parent / "results", "runtime": "docker"}
    return plan(Request(**request | options))[0]


def containers(results):
    label = f"label={docker.LABEL}={base.mark(results.resolve())}"
    return docker.ask("ps", "--all", "--quiet", "--filter", label).stdout.split()


def left_running(results, runtime):
    if runtime == "docker":
        return containers(results)
    return processes.with_variable(base.OWNER, base.mark(results.resolve()))


def stack_environment(stack="mlagents"):
    return os.environ | {
        "PATH": f"{local.prefix(stack)}/bin:{os.defpath}:/usr/sbin",
        "PYTHONPATH": os.pathsep.join(str(code.parent) for code in assets.JOB_CODE),
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def in_stack(script, *arguments, stack="mlagents"):
    command = ["python3", TESTS / "stack" / script, *map(str, arguments)]
    done = subprocess.run(command, env=stack_environment(stack), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def store_runs(study, outcome=lambda spec: {}, made=None, with_manifest=True, **options):
    """Stores what the harness would for each planned run. `outcome` gives a run's rate and steps, or its failure."""
    made, results = made or planned(study, **options), study.parent / "results"
    if with_manifest:
        store.write_manifest(results, made.manifest)
    for run in made.to_train:
        wanted = {"rate": 500.0, "steps": 4000, "outcome": "reached" if run.spec.goal else "budget"} | outcome(run.spec)
        folder, seconds = store.attempt_folder(results, run.spec), wanted["steps"] / wanted["rate"]
        measured = {"steps": wanted["steps"], "steps_per_second": wanted["rate"], "cycles": wanted.get("cycles", 9)}
        if wanted["outcome"] == "reached":
            to_goal = wanted.get("to_goal", wanted["steps"])
            measured |= {"steps_to_goal": to_goal, "seconds_to_goal": to_goal / wanted["rate"]}
        measured |= {"model": wanted["model"]} if "model" in wanted else {}
        stored = {
            "format": 1,
            "host": HOST,
            "cores": 8,
            "cpu_set": list(range(16)),
            "clock_start": 1000.0,
            "reason": "",
        }
        stored |= {"seconds": seconds, "behaviors": {"RollerBall": measured}} | wanted
        store.write(folder / store.SPEC, run.spec)
        files.write_json(folder / store.RECORD, stored)
        points = wanted.get("curve") or [(wanted["steps"] * n // 4, n / 4) for n in range(1, 5)]
        curve = [(REWARD_TAG, step, step / wanted["rate"], value) for step, value in points]
        write_events(folder / "trainer" / "RollerBall" / "events.out.tfevents.1.bench", curve)
    return made


def store_evaluations(made, returns):
    """Stores each evaluation that a plan asks for. `returns` gives the returns of a run's episodes, from its spec.

    Against an opponent, the sign of each return is that game's result.
    """
    for play in made.to_evaluate:
        episodes = returns(play.attempt.spec)
        played = {"returns": episodes, "lengths": [9] * len(episodes), "cut": 0, "discrete": [], "continuous": []}
        if play.settings.opponent:
            played["games"] = [(value > 0) - (value < 0) for value in episodes]
        path = play.attempt.evaluation_folder(files.digest(as_json(play.settings))) / store.EVALUATION
        files.write_json(path, {"format": 1, "behaviors": {"RollerBall": played}})
