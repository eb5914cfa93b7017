"""The commands that the terminal prints run as they are, with the real trainer."""

import shlex
import subprocess

import pytest

from mlagents_bench.runtimes import local
from support import MATCH, MATCHING, cli, matching, table
from trained_runs import advised, trained

OWN_NETWORK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def run_printed(output, folder):
    """Runs each command for the stock trainer in `folder`, with a build of the game. Returns their run ids."""
    lines = [line.strip() for line in output.splitlines() if line.strip().startswith(("mlagents-learn", "python"))]
    path = {"PATH": f"{local.prefix()}/bin:/usr/bin:/usr/sbin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}
    for line in lines:
        words = shlex.split(line.replace("YOUR_BUILD", str(MATCHING / "player")))
        done = subprocess.run([*OWN_NETWORK, *words], cwd=folder, env=path, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    return {model.parent.name for model in folder.glob("results/*/Match.onnx")}


@pytest.mark.slow
def test_each_advice_for_an_imported_run_trains(tmp_path, local_stack):
    behavior = MATCH | {"trainer_type": "ppo", "max_steps": 300}
    behavior["hyperparameters"] = {"batch_size": 16, "buffer_size": 256}
    settings = {"behaviors": {"Match": behavior}, "env_settings": {"env_path": "Game.exe", "num_envs": 1}}
    settings |= {"engine_settings": {"time_scale": 1, "no_graphics": True}}
    spent = {"exchanging": 280, "choosing": 300, "updating": 380, "preparing": 10, "exchanges": 20_000}
    trained(tmp_path / "My runs" / "first", range(40), settings=settings, pytorch_version="2.2.2+cu121", **spent)
    output = cli(tmp_path, "import", "My runs")
    codes = advised(table(tmp_path, "findings", "My runs").set_index("code"))[:4]
    assert {"smaller-updates", "time-scale", "cpu"} <= set(codes)
    assert run_printed(output, tmp_path) == {f"first-{code}" for code in codes}


@pytest.mark.slow
def test_the_command_of_a_study_that_starts_from_a_checkpoint_trains_from_any_folder(tmp_path, local_stack):
    cli(tmp_path, "run", matching(tmp_path, "first"), "--runtime", "local")
    checkpoint = next(tmp_path.glob("results/first/runs/*/*/trainer/Match/checkpoint.pt")).rename(tmp_path / "old.pt")
    warm = {"behaviors": {"Match": MATCH | {"max_steps": 400, "init_path": "old.pt"}}}
    output = cli(
        tmp_path, "run", matching(tmp_path, settings=warm), "--runtime", "local", "--results", tmp_path / "out"
    )
    checkpoint.unlink()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert run_printed(output, elsewhere)
