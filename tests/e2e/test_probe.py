"""`inspect`, and the same probe before a fan-out."""

import json
import shutil
import subprocess

import pytest

from linux_support import left_running, planned, store_runs
from mlagents_bench.errors import BadInput
from mlagents_bench.execution import probe
from support import BIN, MATCH, cli, matching, rollerball, write


def test_inspect(tmp_path, docker_image):
    rollerball(tmp_path, defaults={"areas": 4})
    printed = subprocess.run(
        [BIN / "mlagents-bench", "inspect", "study.yaml", "--json"], cwd=tmp_path, capture_output=True
    )
    (player,) = json.loads(printed.stdout)["players"]
    (behavior,) = player["behaviors"]
    assert (behavior["name"], behavior["agents"], behavior["observations"][0]["shape"]) == ("RollerBall", 4, [8])
    assert behavior["actions"] == [
        {"name": "continuous", "shape": [2], "dtype": "float32", "minimum": -1, "maximum": 1}
    ]
    assert player["versions"].items() >= {"communication": "1.5.0", "mlagents": "1.1.0"}.items()
    matching(tmp_path)
    assert ["action", "discrete", "(1,)", "int32", "0", "to", "[2]"] in map(
        str.split, cli(tmp_path, "inspect", "study.yaml").splitlines()
    )
    assert not (tmp_path / "results").exists()


def fault(name, **factors):
    return {"defaults": {"player_args": ["--fault", name], "timeout_wait": 3, **factors}}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (fault("ignore-areas", areas=9), r"ignores areas: it has 1 agent\(s\) with 9"),
        (fault("camera"), "'CameraSensor' .* is blank with no graphics"),
        (fault("never-connect"), r"never connected within 3 s.*\| Loading"),
        (fault("give-up"), "could not reach the trainer.*Will perform inference"),
        (fault("never-decide"), "no agent asked for a decision.*DecisionRequester"),
        (fault("die-in-handshake"), r"exited with status 1.*\| no level to load"),
        (fault("no-start"), r"exited with status 1.*\| cannot read level 7"),
        (
            {"defaults": {"player_args": ["--behaviors", "Striker"]}},
            "has the behavior 'Striker', and the trainer file has Match",
        ),
        (
            {
                "defaults": {"player_args": ["--behaviors", "A,B"]},
                "goal": {"reward": 1},
                "settings": {"default_settings": MATCH},
            },
            r"several behaviors \(A, B\)",
        ),
        ({"defaults": {"trainer.network_settings.memory.memory_size": 3}}, "mlagents-learn refuses its settings"),
    ],
    ids=[
        "areas",
        "camera",
        "never-connect",
        "give-up",
        "never-decide",
        "handshake",
        "no-start",
        "behavior",
        "goal",
        "settings",
    ],
)
def test_refusals(tmp_path, local_stack, keys, words):
    setups = list(planned(matching(tmp_path, **keys), runtime="local").loaded.setups.values())
    with pytest.raises(BadInput, match=f"(?s){words}"):
        probe.check(setups, tmp_path, tmp_path)
    assert not left_running(tmp_path, "local")


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_missing_library_exits_2_and_leaves_the_stored_study_alone(tmp_path, docker_image):
    store_runs(rollerball(tmp_path, seeds=1))
    before = (tmp_path / "results" / "study" / "study.json").read_bytes()
    write(tmp_path / "b" / "main.c", "int main() {}")
    build = "cc -shared -o ../libgone.so main.c && cc -o game main.c -L.. -Wl,--no-as-needed -lgone"
    subprocess.run(build, shell=True, cwd=tmp_path / "b", check=True)
    matching(tmp_path, environment={"build": "b"})
    output = cli(tmp_path, "run", "study.yaml", "--again", status=2)
    assert "needs the shared library libgone.so" in output
    assert "Error in rule" not in output
    assert (tmp_path / "results" / "study" / "study.json").read_bytes() == before
