"""mlagents-fast beside other releases of ML-Agents, and beside ones that it does not know."""

import json
import os
import subprocess

import pytest
import test_twins as twins

import own_stacks
from accelerator_support import PPO, SAC, summaries
from linux_support import stack_environment
from support import MATCHING, TESTS, cli, matching, table, write

pytestmark = pytest.mark.slow
ACCELERATOR = TESTS.parent / "workflow" / "accelerator"
FALLBACK = "mlagents-fast: training with the stock code"
TRAINERS = "mlagents/trainers"
LARGER_ENTROPY_BONUS = (f"{TRAINERS}/ppo/optimizer_torch.py", "- decay_bet *", "- 1.5 * decay_bet *")
RENAMED_CONSTANT = (f"{TRAINERS}/subprocess_env_manager.py", "WORKER_SHUTDOWN_TIMEOUT_S =", "RENAMED =")
# A method that mlagents-fast inherits now reads an attribute that only the stock constructor sets.
NEEDS_NEW_STATE = ("mlagents_envs/environment.py", "args: List[str] = []", "args = [] if self._communicator else []")
NEW_SETTING = [
    (f"{TRAINERS}/ppo/optimizer_torch.py", "    beta: float", "    value_weight: float = 0.5\n    beta: float"),
    (f"{TRAINERS}/ppo/optimizer_torch.py", "0.5 * value_loss", "self.hyperparameters.value_weight * value_loss"),
]
START_MANY_GAMES = """
import subprocess
import mlagents_fast.command
from mlagents_fast.transport.server import EventLoop, PlayerServer

loop = EventLoop()
for _ in range(200):
    server = PlayerServer(loop, ["127.0.0.1:0"], 0)
    print(subprocess.call(["true"], start_new_session=True))
    server.close()
"""
RELEASES = {
    "0.30.0-python-3.8": lambda folder, cache: own_stacks.over_ours(folder, base=own_stacks.release_20(cache)),
    "0.30.0-python-3.9": lambda folder, cache: own_stacks.over_ours(
        folder, base=own_stacks.release_20_as_most_have_it(cache)
    ),
    "1.0.0": lambda folder, cache: own_stacks.over_ours(folder, *own_stacks.release("1.0.0")),
    "1.2.0.dev0": lambda folder, cache: own_stacks.edited(folder, "1.2.0.dev0", own_stacks.VALUE_CLIPPING),
    "1.2.0-newest-libraries": own_stacks.like_1_2,
}
TWINS = {
    "ppo-clipped": twins.RARER["ppo-clipped"] | {"resume": True},
    "ppo-camera-and-signals": twins.FEATURES["ppo-camera-and-signals"],
    "poca-clipped-with-everything": twins.USUAL["poca-clipped-with-everything"],
    "sac-memory": twins.FEATURES["sac-memory"],
}


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory, local_stack, own_cache):
    """An environment with that release, in which pip has installed mlagents-fast."""
    prefix = RELEASES[request.param](tmp_path_factory.mktemp("release"), own_cache[0])
    own_stacks.pip(prefix, ACCELERATOR)
    return prefix


def python(prefix, folder, *arguments, **variables):
    """Runs that environment's Python, and returns its output. Players still run in the shipped stack."""
    environment = stack_environment() | variables
    if (prefix / "bin" / "mlagents-fast").exists():  # the installed copy is the one to test
        entries = environment["PYTHONPATH"].split(os.pathsep)
        entries.remove(str(ACCELERATOR))
        environment["PYTHONPATH"] = os.pathsep.join(entries)
    command = [prefix / "bin" / "python", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def train(prefix, folder, *arguments, steps=1500, threaded=False):
    write(folder / "trainer.yaml", {"default_settings": PPO | {"max_steps": steps, "threaded": threaded}})
    flags = ["--run-id=run", "--seed=1", f"--env={MATCHING}/player", *arguments]
    return python(prefix, folder, TESTS / "stack" / "learn.py", "fast", "trainer.yaml", *flags)


def difference(prefix, folder, **behaviors):
    """Returns the verdict of the check, for a trainer file with those behaviors."""
    write(folder / "trainer.yaml", {"behaviors": behaviors})
    code = "import json; from mlagents.trainers import learn; from mlagents_fast import self_check; "
    code += "print(json.dumps(self_check.find_difference(learn.parse_command_line())))"
    return json.loads(python(prefix, folder, "-c", code, "trainer.yaml").splitlines()[-1])


def test_it_learns_and_resumes_with_two_players_and_threaded(tmp_path, release):
    log = train(release, tmp_path)
    assert "Match takes the fast path" in log and FALLBACK not in log
    assert summaries(log)[max(summaries(log))] > 0.8
    assert (tmp_path / "results/run/Match.onnx").exists()
    resumed = summaries(train(release, tmp_path, "--resume", "--num-envs=2", steps=2200, threaded=True))
    assert min(resumed) > 1500 and min(resumed.values()) > 0.8


def test_the_adaptive_learner_learns_exports_and_resumes(tmp_path, release):
    log = train(release, tmp_path, "--adaptive", steps=3000)
    assert "Match learns adaptively" in log and summaries(log)[max(summaries(log))] > 0.8
    resumed = train(release, tmp_path, "--adaptive", "--resume", steps=3600)
    assert "Failed to load" not in resumed and min(summaries(resumed).values()) > 0.8


def test_both_trainers_learn_the_same_and_resume_each_others_runs(tmp_path, release):
    arguments = [TESTS / "stack" / "twins.py", tmp_path, json.dumps(TWINS)]
    found = python(release, tmp_path, *arguments, GRPC_ENABLE_FORK_SUPPORT="0")  # twins.py imports gRPC first
    twins.assert_twins_agree(TWINS, json.loads(found.splitlines()[-1]))


def test_the_check_passes_every_algorithm_and_signal(tmp_path, release):
    """It must on the older releases too, since a checkout between two of them has a number such as 0.31.0.dev0."""
    behaviors = {name: case["settings"]["behaviors"]["A"] for name, case in TWINS.items()}
    assert difference(release, tmp_path, **behaviors) is None


def test_a_game_without_a_camera_takes_the_fast_path_where_mlagents_cannot_read_png(tmp_path, local_stack, own_cache):
    prefix = own_stacks.like_1_2(tmp_path / "env", own_cache[0])
    own_stacks.pip(prefix, "--no-deps", "--ignore-installed", "pillow==13.1.0")
    log = train(prefix, tmp_path, steps=400)
    assert "Match takes the fast path" in log and FALLBACK not in log


def test_a_recent_grpc_aborts_no_game_that_an_old_python_starts(tmp_path, local_stack, own_cache):
    prefix = own_stacks.release_20_as_most_have_it(own_cache[0])
    assert python(prefix, tmp_path, "-c", START_MANY_GAMES).split() == ["0"] * 200


def test_the_check_changes_nothing_in_the_run(tmp_path, local_stack):
    def trained(version):
        log = train(own_stacks.edited(tmp_path / "env" / version, version), tmp_path / version, steps=400)
        assert "Match takes the fast path" in log and FALLBACK not in log
        files = {path.relative_to(tmp_path / version) for path in (tmp_path / version).rglob("*")}
        model = (tmp_path / version / "results/run/Match.onnx").read_bytes()
        return {path for path in files if "tfevents" not in path.name}, model

    assert trained("7.0.0") == trained("1.1.0")


def test_beside_a_changed_loss_the_stock_code_trains_and_one_line_says_why(tmp_path, local_stack):
    changed = own_stacks.edited(tmp_path / "env", "1.3.0", LARGER_ENTROPY_BONUS)
    log = train(changed, tmp_path, "--listen=127.0.0.1", steps=400)
    (line,) = (line for line in log.splitlines() if "mlagents-fast" in line)
    assert FALLBACK in line and "1.3.0" in line and "other weights" in line
    assert "worker_root" in (tmp_path / "results/run/run_logs/timers.json").read_text()  # only the stock code has it

    study = matching(tmp_path / "study", defaults={"stack": {"python": str(changed)}, "accelerate": True})
    cli(study.parent, "run", study)
    (run,) = table(study.parent).to_dict("records")
    assert run["outcome"] == "budget" and FALLBACK in run["warnings"]


def test_a_new_setting_is_a_difference_only_for_the_behavior_that_uses_it(tmp_path, local_stack):
    prefix = own_stacks.edited(tmp_path / "env", "1.3.0", *NEW_SETTING)
    uses_it = PPO | {"hyperparameters": {"value_weight": 0}}
    assert difference(prefix, tmp_path, Plain=PPO, New=uses_it, Soft=SAC).endswith("other weights for New")


@pytest.mark.parametrize(("edit", "named"), [(RENAMED_CONSTANT, "ImportError"), (NEEDS_NEW_STATE, "AttributeError")])
def test_code_that_cannot_load_or_run_there_is_a_difference(tmp_path, local_stack, edit, named):
    assert named in difference(own_stacks.edited(tmp_path / "env", "1.3.0", edit), tmp_path, Match=PPO)


def test_a_study_accelerates_the_oldest_release_and_measures_its_ceiling(tmp_path, local_stack, own_cache):
    stack = {"python": str(own_stacks.release_20(own_cache[0]))}
    cli(tmp_path, "run", matching(tmp_path, defaults={"stack": stack, "accelerate": True}, ceiling=True))
    (run,) = table(tmp_path).to_dict("records")
    assert run["outcome"] == "budget" and run["ceiling_steps_per_second"] > 0
    assert "Match takes the fast path" in (tmp_path / "results" / run["path"] / "trainer.log").read_text()
