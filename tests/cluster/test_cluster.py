"""A study through the real Slurm and Apptainer. tests/cluster/run starts these."""

import json
import os
import re
import subprocess

import psutil
import pytest

from conftest import prepare_shared
from linux_support import left_running
from mlagents_bench import assets, files, store
from mlagents_bench.system import host
from support import cli, finish, in_runs, matching, rollerball, start, table, wait_for, write

pytestmark = pytest.mark.cluster
POLL = ["--slurm-init-seconds-before-status-checks", "2", "--slurm-status-command", "squeue"]


@pytest.fixture(scope="session")
def apptainer_image(own_cache):
    return prepare_shared(own_cache, "apptainer", "mlagents", "images")


def queue(*options):
    return subprocess.check_output(["squeue", "--noheader", *options], text=True).splitlines()


def test_apptainer_draws_and_evaluates_with_no_network_and_a_read_only_root(tmp_path, apptainer_image):
    folder = tmp_path / 'a, "b" $(c): 日本'
    write(folder / "game.py", "import gymnasium, os, socket\ndef Game():\n" + GUARDED)
    configurations = {"drawn": {"graphics": True, "areas": 9}, "own": {"environment": {"gymnasium": "game.py:Game"}}}
    trainer = write(folder / "trainer.yaml", {"default_settings": {"summary_freq": 200}})
    keys = {"seeds": 1, "budget": {"steps": 400}, "evaluation": {"episodes": 2, "max_episode_steps": 50}}
    rollerball(folder, configurations=configurations, trainer=trainer.name, **keys)
    cli(folder, "run", "study.yaml", "--runtime", "apptainer")
    runs = table(folder)
    assert runs[["outcome", "runtime", "eval_episodes"]].to_numpy().tolist() == [["budget", "apptainer", 2]] * 2
    record = files.read_json(folder / "results" / runs.loc[0, "path"] / store.RECORD)
    assert "llvmpipe" in record["renderer"]
    assert any(package.startswith("xvfb=") for package in record["system_packages"])
    assert not left_running(folder / "results", "apptainer")


GUARDED = f"""\
    assert os.getuid() == {os.getuid()} != 0
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    assert not any(os.access(path, os.W_OK) for path in ("/opt/stack", "/bench/player"))
    return gymnasium.make("CartPole-v1")
"""


def test_cancelled_and_killed_jobs_are_failed_runs_that_the_next_command_retries(tmp_path, apptainer_image):
    cores = len(host.cores())
    keys = {"defaults": {"cpus": 1}, "budget": {"seconds": 20}, "evaluation": {"episodes": 2}, "seeds": cores + 2}
    matching(tmp_path, **keys)
    command = start(tmp_path, "run", "study.yaml", "--slurm", "--", *POLL)
    wait_for(lambda: len(in_runs(tmp_path, "trainer.yaml")) == cores)
    assert set(queue("--format=%C %m %l")) == {"1 2000M 9:00"}
    running, waiting = (queue("--format=%i", f"--states={state}")[0] for state in ("RUNNING", "PENDING"))
    subprocess.run(["scancel", waiting], check=True)
    subprocess.run(["scancel", "--signal=KILL", running], check=True)  # it leaves no run.json
    assert "2 runs failed" in finish(command, 1)
    runs = table(tmp_path).drop_duplicates("seed")
    failed = runs[runs["outcome"] == "failed"]
    assert len(failed) == 2 and all("Slurm job was cancelled" in reason for reason in failed["reason"])
    assert "Slurm job was cancelled" in (tmp_path / "results" / store.REPORT).read_text()

    output = cli(tmp_path, "run", "study.yaml", "--slurm", "--", *POLL)
    assert f"2 runs to train, {cores} finished" in output
    runs = table(tmp_path)
    columns = ["outcome", "runtime", "node", "cpus", "eval_episodes"]
    assert runs[columns].to_numpy().tolist() == [["budget", "apptainer", "node7", 1, 2]] * (cores + 2)
    assert table(tmp_path, "summary").loc[0, "runs"] == cores + 2  # one host, whichever of its cores a job had
    records = [files.read_json(tmp_path / "results" / path / store.RECORD) for path in runs["path"]]
    overlapping = [
        (one["cpu_set"], other["cpu_set"])
        for one in records
        for other in records
        if one["clock_start"] < other["clock_start"] < one["clock_start"] + one["seconds"]
    ]
    assert overlapping and all(len(one) == 1 and one != other for one, other in overlapping)
    assert not left_running(tmp_path / "results", "apptainer")

    cli(tmp_path, "publish", "--to", "site")
    assert set(table(tmp_path, results="site")["node"]) == {"node 1"}


def test_a_job_that_runs_out_of_time_under_the_documented_options(tmp_path, apptainer_image):
    matching(tmp_path, defaults={"cpus": 1}, budget={"seconds": 600})
    options = ["--set-resources", "train:runtime=1", "train:mem_mb=3000"]
    options += ["--default-resources", "slurm_partition='all'"]
    command = start(
        tmp_path, "run", "study.yaml", "--slurm", "--", *POLL, *options, env={"SBATCH_EXCLUSIVE": "exclusive"}
    )
    wait_for(lambda: in_runs(tmp_path, "trainer.yaml"))
    assert queue("--format=%C %m %l %P") == [f"{os.cpu_count()} 3000M 1:00 all"]
    assert "TIMEOUT" in finish(command, 1)
    assert "ran out of time" in table(tmp_path).loc[0, "reason"]
    assert not left_running(tmp_path / "results", "apptainer")


def test_plain_snakemake_with_the_profile_and_an_interrupt(tmp_path, apptainer_image):
    for name in ("Snakefile", "workflow", "profiles"):
        (tmp_path / name).symlink_to(assets.ROOT / name)
    write(tmp_path / "config" / "config.yaml", {"studies": ["study.yaml"]})
    matching(tmp_path, seeds=2, budget={"seconds": 600})
    command = start(tmp_path, "run", "--slurm")
    wait_for(lambda: in_runs(tmp_path, "trainer.yaml"))
    command.terminate()
    finish(command, 130)
    wait_for(lambda: not queue())

    matching(tmp_path)
    output = cli(tmp_path, "--profile", "profiles/slurm", *POLL, program="snakemake")
    assert re.search(r"submitted with SLURM jobid", output)
    run = table(tmp_path).iloc[0]
    assert run[["outcome", "cpus", "node"]].tolist() == ["budget", 2, "node7"]
    assert json.loads((tmp_path / "results" / run["path"] / store.RECORD).read_text())["slurm_job"].isdigit()


def test_a_run_has_the_whole_allocation_and_is_not_submitted_again_after_its_command_was_killed(tmp_path, local_stack):
    matching(tmp_path, defaults={"cpus": 1}, budget={"seconds": 20})
    arguments = ["run", "study.yaml", "--slurm", "--runtime", "local", "--", *POLL]
    command = start(tmp_path, *arguments)
    wait_for(lambda: in_runs(tmp_path, "trainer.yaml"))
    (job,) = queue("--format=%i")
    assert queue("--steps", "--format=%i") == [f"{job}.batch"]  # a step of srun's would be bound to fewer cores
    driver = psutil.Process(command.pid)
    for process in (*driver.children(recursive=True), driver):  # as when the login node goes down
        process.kill()
    command.wait()

    assert f"scancel {job}" in cli(tmp_path, *arguments)
    (record,) = map(files.read_json, in_runs(tmp_path, store.RECORD))
    assert (record["slurm_job"], record["outcome"]) == (job, "budget")
    assert table(tmp_path)["outcome"].tolist() == ["budget"]


def test_tune_submits_its_runs_and_its_confirmation(tmp_path, apptainer_image):
    tune = {"keep": ["envs", "threaded", "torch_threads"], "space": {"areas": [32]}}
    matching(tmp_path, defaults={"cpus": 1}, budget={"steps": 640}, max_seeds=6, tune=tune)
    cli(tmp_path, "tune", "study.yaml", "--slurm", "--time", "20m", "--", *POLL)
    trials, runs = (table(tmp_path, name, "study-tuned") for name in ("trials", "runs"))
    assert set(trials["areas"]) == {1, 32}
    for path in (*trials["path"], *runs["path"]):
        assert files.read_json(tmp_path / "results" / path / store.RECORD)["slurm_job"].isdigit()
    summary = table(tmp_path, "summary", "study-tuned").set_index("configuration")
    assert summary["verdict"].to_dict() == {"plain": "baseline", "tuned": "faster", "tuned-fast": "faster"}
    assert set(summary["runs"]) == {6}
