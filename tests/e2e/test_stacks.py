"""Training on a user's own stack, with real releases of ML-Agents."""

import os

import pytest

import own_stacks
from support import MATCH, cli, matching, table, write

PLUGIN = """
import attr
from mlagents.trainers.ppo.optimizer_torch import PPOSettings
from mlagents.trainers.ppo.trainer import PPOTrainer

@attr.s(auto_attribs=True)
class Settings(PPOSettings):
    greeting: str = ""

class Trainer(PPOTrainer):
    def _update_policy(self):
        print(self.hyperparameters.greeting)
        return super()._update_policy()

def offer():
    return {"polite": Trainer}, {"polite": Settings}
"""
# A double of a GPU that PyTorch is built for, and that the trainer then does not use.
IDLE_GPU = """
def offer(*_):
    import torch
    from mlagents import torch_utils
    torch.version.cuda, torch_utils.set_torch_config = "12", lambda settings: None
    return {}, {}
offer()
"""


def state(prefix):
    return {path: path.lstat().st_mtime_ns for path in prefix.rglob("*")}


@pytest.mark.slow
def test_a_plugin_trains_in_its_own_stack_which_also_checks_its_settings(tmp_path, local_stack):
    mine = own_stacks.over_ours(tmp_path / "my env")
    own_stacks.add_module(mine, "polite", PLUGIN, "[mlagents.trainer_type]\npolite = polite:offer\n")

    def study(**hyperparameters):
        own = MATCH | {"trainer_type": "polite", "hyperparameters": MATCH["hyperparameters"] | hyperparameters}
        return matching(tmp_path, settings={"behaviors": {"Match": own}}, defaults={"stack": {"python": "my env"}})

    before = state(mine)
    assert "greting" in cli(tmp_path, "run", study(greting="Hello"), status=2)
    cli(tmp_path, "run", study(greeting="Good morning"))
    (run,) = table(tmp_path).to_dict("records")
    assert (run["outcome"], run["runtime"], run["device"]) == ("budget", "local", "cpu")
    assert run["stack"].startswith("own: mlagents 1.1.0")
    assert "Good morning" in (tmp_path / "results" / run["path"] / "trainer.log").read_text()
    assert "polite==1" in (tmp_path / "results" / "report" / "index.html").read_text()
    assert state(mine) == before


@pytest.mark.slow
def test_a_gpu_that_does_not_get_the_model_is_refused_or_fails_the_run(tmp_path, local_stack):
    mine = own_stacks.over_ours(tmp_path / "env")
    write(tmp_path / "bin" / "nvidia-smi", "#!/bin/sh\necho GPU 0: A double").chmod(0o755)
    path = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    study = matching(tmp_path, defaults={"stack": {"python": "env"}, "device": "cuda"})
    assert "is built for CPUs alone" in cli(tmp_path, "run", study, env=path, status=2)
    own_stacks.add_module(mine, "idle", IDLE_GPU, "[mlagents.trainer_type]\nidle = idle:offer\n")
    cli(tmp_path, "run", study, env=path, status=1)
    (run,) = table(tmp_path).to_dict("records")
    assert run["outcome"] == "failed" and "cpu" in run["reason"] and "cuda" in run["reason"]


@pytest.mark.slow
def test_one_study_compares_three_releases(tmp_path, local_stack, own_cache):
    old = own_stacks.release_20(own_cache[0])
    newer = own_stacks.over_ours(tmp_path / "1.0.0", "mlagents==1.0.0", "mlagents-envs==1.0.0")
    stacks = {"0.30.0": {"python": str(old / "bin" / "python")}, "1.0.0": {"python": str(newer)}, "1.1.0": "mlagents"}
    keys = {
        "goal": {"reward": 0.8},
        "budget": {"steps": 20_000},
        "evaluation": {"episodes": 10},
        "defaults": {"areas": 4},
    }
    study, before = (
        matching(tmp_path, configurations={name: {"stack": one} for name, one in stacks.items()}, **keys),
        state(old),
    )
    cli(tmp_path, "run", study)
    runs = table(tmp_path)
    assert runs["outcome"].tolist() == ["reached"] * 3 and (runs["eval_return"] > 0.6).all()
    for name, path in zip(stacks, runs["path"], strict=True):
        assert f"ml-agents: {name}," in (tmp_path / "results" / path / "trainer.log").read_text()
    assert state(old) == before
    cli(tmp_path, "publish", "--to", "site")
    assert not [
        path for path in (tmp_path / "site").rglob("*") if path.is_file() and str(old).encode() in path.read_bytes()
    ]

    matching(tmp_path, defaults={"stack": stacks["0.30.0"], "trainer.even_checkpoints": True, "timeout_wait": 90})
    assert "mlagents-learn refuses its settings" in cli(tmp_path, "run", study, status=2)
