"""mlagents-fast as users meet it: as a command, and as a factor."""

import json
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from accelerator_support import PPO, SAC, finish_trainer, learn, start_trainer, summaries
from linux_support import in_stack, stack_environment
from mlagents_bench import assets
from mlagents_bench.analysis.diagnosis.speed_rules import takes_fast_path
from mlagents_bench.runtimes import local
from mlagents_bench.study import trainer_yaml
from mlagents_bench.study.dotted import merge
from support import MATCHING, cli, matching, table, wait_for, write


@pytest.mark.parametrize("runtime", ["docker", pytest.param("local", marks=pytest.mark.slow)], indirect=True)
def test_a_study_trains_with_it_and_says_so(tmp_path, runtime):
    configurations = {
        "stock": {"accelerate": False, "areas": 4},
        "fast": {"accelerate": True, "areas": 2, "envs": 3},
        "curious": {"accelerate": True, "areas": 4, "trainer.reward_signals.curiosity.strength": 0.001},
    }
    settings = {"behaviors": {"Match": PPO | {"reward_signals": {"extrinsic": {}}}}}
    study = {"configurations": configurations, "goal": {"reward": 0.9}, "budget": {"steps": 20_000}, "ceiling": True}
    matching(tmp_path, settings=settings, **study)
    cli(tmp_path, "run", "study.yaml", "--runtime", runtime)
    runs = table(tmp_path).set_index("configuration").fillna({"warnings": ""})
    assert runs["outcome"].tolist() == ["reached"] * 3
    assert (runs["accelerate"].tolist(), runs["agents"].tolist()) == ([False, True, True], [4, 6, 4])
    assert (runs[["environment_seconds", "inference_seconds", "update_seconds", "players_cpu_seconds"]] > 0).all(
        axis=None
    )
    assert (runs["ceiling_steps_per_second"] > 0).tolist() == [False, True, True]
    logs = {name: (tmp_path / "results" / path / "trainer.log").read_text() for name, path in runs["path"].items()}
    assert "mlagents-fast" not in logs["stock"]
    assert "Match takes the fast path" in logs["fast"]
    assert re.search("mlagents-fast: Match .*curiosity", runs.loc["curious", "warnings"])
    assert "mlagents-fast" not in runs.loc["fast", "warnings"]
    assert "mlagents-fast" in (tmp_path / "results/report/index.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [PPO, SAC], ids=["ppo", "sac"])
def test_each_resumes_what_the_other_began(tmp_path, local_stack, settings):
    logs = []
    for number, side in enumerate(("fast", "stock", "fast"), 1):
        arguments = ["--num-areas=4", "--seed=1", *(["--resume"] if number > 1 else [])]
        status, log, saved, left = learn(tmp_path, side, *arguments, settings=settings, steps=1200 * number)
        assert (status, saved, left) == (0, True, False), log
        assert "WARNING" not in log
        logs.append(summaries(log))
    assert [(min(one), max(one)) for one in logs] == [(200, 1200), (1400, 2400), (2600, 3600)]
    if settings is PPO:
        assert logs[0][200] < 0.5 < 0.8 < min(logs[1][1400], logs[2][2600])
    else:
        assert "Loading Experience Replay Buffer" in log


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("crash", 1, "Environment shut down with return code -11 (SIGSEGV)"),
        ("quit", 0, "Learning was interrupted"),
        ("hang", 1, "The Unity environment took too long to respond"),
        ("not-a-number", 1, "The rewards provided had NaN values"),
    ],
)
def test_a_player_that_fails_ends_it_as_it_ends_the_stock_trainer(tmp_path, local_stack, fault, status, words):
    for side in ("stock", "fast"):
        arguments = ["--timeout-wait=10", "--max-lifetime-restarts=0", "--env-args", f"--fault={fault}"]
        ended, log, saved, left = learn(tmp_path / side, side, *arguments)
        assert (ended, saved, words in log) == (status, True, True), log
    assert not left


@pytest.mark.slow
def test_a_player_that_crashes_is_restarted_while_the_quota_lasts(tmp_path, local_stack):
    arguments = ["--num-envs=2", "--max-lifetime-restarts=2", "--restarts-rate-limit-n=-1", "--env-args"]
    status, log, saved, left = learn(tmp_path, "fast", *arguments, "--fault=crash", "--after=300")
    assert (status, saved, left) == (1, True, False), log
    assert max(log.count(f"Restarting worker[{number}]") for number in (0, 1)) == 2
    assert "exceeded the allowed number of restarts" in log
    assert max(summaries(log)) >= 800


def test_ctrl_c_saves_the_model_and_ends_the_players(tmp_path, local_stack):
    process = start_trainer(
        tmp_path, "fast", f"--env={MATCHING}/player", "--num-envs=2", settings=PPO | {"threaded": True}
    )
    wait_for(lambda: summaries((tmp_path / "log").read_text()) or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    status, log, saved, left = finish_trainer(process, tmp_path)
    assert (status, saved, left, "Killing" in log) == (0, True, False, False), log
    timers = json.loads((tmp_path / "results/run/run_logs/timers.json").read_text())
    assert "env_step" in json.dumps(timers["children"]["TrainerController.start_learning"])


def test_its_own_tests_pass(local_stack):
    command = ["python3", "-m", "unittest", "discover", "-s", "tests"]
    done = subprocess.run(
        command, cwd=assets.ACCELERATOR.parent, env=stack_environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(re.search(r"Ran (\d+) tests", done.stderr)[1]) > 0  # unittest also passes when it finds none


@pytest.mark.slow
@pytest.mark.parametrize("prefabs", [["--num-areas=2", "--env-args"], ["--env-args", "--teams=2"]], ids=["one", "two"])
def test_prefabs_with_sensors_in_another_order_train_nothing_in_one_team_or_two(tmp_path, local_stack, prefabs):
    status, log, _, left = learn(tmp_path, "fast", *prefabs, "--fault=swap-sensors", steps=400)
    assert (status, summaries(log), left) == (1, {}, False), log
    assert re.search("UnityObservationException|UnityTrainerException", log), log


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "finishes"), [([], True), (["--timeout-wait=10"], False)])
def test_a_player_has_timeout_wait_to_save_as_it_quits(tmp_path, local_stack, arguments, finishes):
    status, log, saved, left = learn(tmp_path, "fast", *arguments, "--env-args", "--fault=slow-quit", steps=200)
    assert (status, saved, left, (tmp_path / "saved-game").exists()) == (0, True, False, finishes), log


def test_new_tensors_are_on_the_chosen_device_in_each_thread_even_with_a_gpu_in_sight(local_stack):
    assert in_stack("devices.py") == {"cpu": ["cpu", "cpu"], "meta": ["meta", "meta"]}


@pytest.mark.slow
def test_the_log_claims_no_fast_path_for_networks_that_run_through_stock_code(tmp_path, local_stack):
    status, log, _, _ = learn(tmp_path, "fast", "--env-args", "--fault=camera", steps=200)
    assert (status, "fast path" in log, "on cpu through stock code" in log) == (0, False, True), log


@pytest.mark.slow
def test_self_play_trains_through_stock_code_and_one_line_says_so(tmp_path, local_stack):
    settings = merge(PPO, {"self_play": {"save_steps": 200, "swap_steps": 100, "team_change": 300}})
    status, log, saved, _ = learn(tmp_path, "fast", "--env-args", "--teams=2", settings=settings, steps=800)
    assert (status, saved, "ELO" in log) == (0, True, True), log
    assert re.findall("mlagents-fast: (.*)", log) == ["Match learns through stock code, since it has self-play"]


@pytest.mark.slow
def test_each_file_that_the_stock_trainer_accepts_is_covered_or_names_what_is_not(tmp_path, local_stack, corpus):
    demonstration = {"demo_path": "a.demo"}
    own = {
        "behavioral cloning": {"behavioral_cloning": demonstration},
        "GAIL": {"reward_signals": {"gail": demonstration}},
        "RND": {"reward_signals": {"extrinsic": {}, "rnd": {}}},
        "memory": {"network_settings": {"memory": {}}},
    }
    paths = {name: str(write(tmp_path / f"{name}.yaml", {"default_settings": one})) for name, one in own.items()}
    found = in_stack("fallbacks.py", *paths.values(), *sorted((corpus / "configs").glob("modern-*.yaml")))
    for path, parts in found.items():
        settings = trainer_yaml.read(Path(path)).data
        every = [
            merge(settings.get("default_settings") or {}, own)
            for own in (settings.get("behaviors") or {"": {}}).values()
        ]
        assert all(map(takes_fast_path, every)) == (not parts), path
    assert {name: found[path] for name, path in paths.items()} == {name: [name] for name in own}
    assert found[str(corpus / "configs" / "modern-rollerball-sac.yaml")] == []
    assert "POCA" in found[str(corpus / "configs" / "modern-poca-curriculum.yaml")]


@pytest.mark.slow
def test_its_wheel_installs_beside_mlagents_and_refuses_any_other(tmp_path, local_stack):
    def run(*command):
        environment = {name: value for name, value in stack_environment().items() if name != "PYTHONPATH"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert not run(sys.executable, "-m", "build", "--wheel", "--outdir", ".", assets.ACCELERATOR.parent).returncode
    (wheel,) = tmp_path.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "test" in name]
    for name, beside in {"with": ["--system-site-packages"], "without": []}.items():
        run(local.prefix() / "bin" / "python3", "-m", "venv", *beside, name)
        assert not run(f"{name}/bin/pip", "install", "--no-index", wheel).returncode
    refused = run("without/bin/mlagents-fast")
    assert (refused.returncode, "1.1.0" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)
    write(next(tmp_path.glob("without/lib/*/site-packages")) / "mlagents-1.0.0.dist-info/METADATA", "Version: 1.0.0\n")
    refused = run("without/bin/mlagents-fast")
    assert (refused.returncode, "1.1.0" in refused.stderr, "1.0.0" in refused.stderr) == (1, True, True)
    write(tmp_path / "trainer.yaml", {"behaviors": {"Match": PPO | {"max_steps": 400}}})
    done = run("with/bin/mlagents-fast", "trainer.yaml", f"--env={MATCHING}/player", "--base-port=15905")
    assert (done.returncode, (tmp_path / "results/ppo/Match.onnx").exists()) == (0, True), done.stderr
