"""Planning as on Windows and on macOS. The system's name is a double; tests/native trains there."""

import random
import re
import struct
from pathlib import Path

import pytest

from harness.system import launching
from linux_support import planned
from mlagents_bench import assets, runtimes
from mlagents_bench.errors import BadInput
from mlagents_bench.players import existing
from mlagents_bench.players.unity import hub, project
from mlagents_bench.runtimes import stack
from mlagents_bench.system import host
from support import DQN, gymnasium, matching, rollerball, write

BUILDS = {
    "Linux": {"Game.x86_64": "\x7fELF", "UnityPlayer.so": "\x7fELF", "Game_Data/level0": ""},
    "Windows": {"Game.exe": "MZ", "UnityCrashHandler64.exe": "MZ", "UnityPlayer.dll": "MZ", "Game_Data/level0": ""},
    "macOS": {
        f"Game.app/Contents/{name}": ""
        for name in ("MacOS/Product", "Frameworks/UnityPlayer.dylib", "Resources/Data/0")
    },
}


@pytest.fixture
def on(monkeypatch):
    def become(system):
        monkeypatch.setattr(host, "SYSTEM", system)
        stack.digest.cache_clear()

    monkeypatch.setattr(host, "cores", lambda: [host.Core(0, (0,)), host.Core(1, (1,))])
    host.describe()
    yield become
    stack.digest.cache_clear()


def make(folder, system):
    for name, text in BUILDS[system].items():
        write(folder / name, text).chmod(0o755)


@pytest.mark.parametrize("system", BUILDS)
@pytest.mark.parametrize("built_for", BUILDS)
def test_a_build_serves_its_own_system_and_elsewhere_names_both(tmp_path, on, system, built_for):
    make(tmp_path / "b", built_for)
    on(system)
    for given in ("b", "b/Game"):
        if system == built_for:
            player = existing.find(tmp_path / given, [])
            assert player.engine == "unity" and (player.folder / player.executable).stem == "Game"
        else:
            with pytest.raises(existing.Unusable, match=f"a {built_for} build, and this host runs {system}"):
                existing.find(tmp_path / given, [])


@pytest.mark.parametrize(
    ("system", "label"), [("Linux", "Game.x86_64"), ("Windows", "Game.exe"), ("macOS", "Game.app")]
)
def test_of_builds_in_one_folder_each_system_takes_its_own(tmp_path, on, system, label):
    for one in BUILDS:
        make(tmp_path, one)
    on(system)
    assert existing.find(tmp_path, []).label == label


def test_windows_takes_a_python_script_with_its_line_ends_and_no_shell_script(tmp_path, on):
    on("Windows")
    write(tmp_path / "player", "#!/usr/bin/env python3\r\n").chmod(0o755)
    existing.check(tmp_path / "player")
    with pytest.raises(existing.Unusable, match="Windows cannot start"):
        existing.check(write(tmp_path / "run.sh", "#!/bin/sh\n"))


def test_macos_refuses_cpus_and_says_that_it_cannot_pin(tmp_path, on):
    on("macOS")
    assert "macOS cannot pin" in planned(rollerball(tmp_path), runtime="local").manifest.notes[0]
    with pytest.raises(BadInput, match="cpus: macOS cannot pin"):
        planned(rollerball(tmp_path, defaults={"cpus": 1}), runtime="local")


def test_on_macos_the_trainer_gets_a_bundle_that_starts_the_games_own(tmp_path, monkeypatch):
    make(tmp_path / "b", "macOS")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launching, "MACOS", True)
    name = launching.player_launcher(f"{tmp_path}/b/Game.app/.")
    script = Path(f"{name}.app", "Contents", "MacOS", Path(name).name)  # where ML-Agents looks
    assert f"exec {tmp_path}/b/Game.app/Contents/MacOS/Product " in script.read_text()


@pytest.mark.parametrize("system", ["Windows", "macOS"])
def test_other_systems_have_their_own_pins_and_no_containers(tmp_path, on, system):
    study = gymnasium(tmp_path, {"gymnasium": "CartPole-v1"}, configurations={"ppo": {}, "dqn": DQN})
    on_linux = planned(study, runtime="local").to_train
    on(system)
    (run,) = (plan := planned(study, runtime="local")).to_train
    assert run.spec.key not in [other.spec.key for other in on_linux]
    assert plan.manifest.configurations[1].not_run == f"needs Linux: tf_agents has no pins for {system}"
    assert runtimes.choose("auto", may_pull=False) == ("local", None)
    with pytest.raises(BadInput, match="virtual machine"):
        runtimes.choose("docker", may_pull=False)


@pytest.mark.parametrize("suffix", stack.SUFFIXES.values())
def test_every_system_trains_with_the_same_releases_and_no_pin_holds_an_address(suffix):
    pins = "".join((assets.PINS / f"mlagents{suffix}.{kind}.txt").read_text() for kind in ("conda", "pip"))
    for release in (
        r"python-3\.10\.([1-9]|1[0-2])-",
        "mlagents==1.1.0",
        "panda3d==1.10.16",
        r"torch(-|==)2\.8\.0",
        r"numpy(-|==)1\.23\.5",
    ):
        assert re.search(release, pins)
    assert "://" not in pins


def test_the_hubs_editor_is_found_on_windows_and_macos(tmp_path, on, monkeypatch):
    monkeypatch.setenv("PROGRAMW6432", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    on("Windows")
    installed = write(tmp_path / "Unity/Hub/Editor/6000.0.1f1/Editor/Unity.exe", "")
    assert hub.local_editor("6000.0.1f1") == installed
    on("macOS")
    located = write(tmp_path / "Unity.app/Contents/MacOS/Unity", "")
    listed = {"data": [{"version": "6000.0.2f1", "location": [str(tmp_path / "Unity.app")]}]}
    write(tmp_path / "UnityHub" / "editors-v2.json", listed)
    assert hub.local_editor("6000.0.2f1") == located


def test_the_script_that_builds_for_other_systems_is_no_part_of_a_linux_player(on):
    on_linux = project.sources(assets.UNITY_PROJECT)
    on("Windows")
    assert project.sources(assets.UNITY_PROJECT).keys() - on_linux == {"Assets/MlagentsBench/Editor/BuildForHost.cs"}


@pytest.mark.parametrize("seed", range(20))
def test_windows_cores_are_read_with_their_threads_and_the_fast_ones_first(seed):
    draw, cpus, cores = random.Random(seed), iter(range(64)), []
    for _ in range(draw.randint(1, 24)):
        fast = draw.randint(0, 1)
        cores.append((fast, tuple(next(cpus) for _ in range(1 + fast))))
    answer = b"".join(struct.pack("<IIBB20xHQH6x", 0, 48, f, f, 1, sum(1 << cpu for cpu in own), 0) for f, own in cores)
    answer += struct.pack("<IIBB20xHQH6x", 0, 48, 0, 1, 1, 1, 1)  # of another group
    allowed = {0, *draw.sample(range(64), 40)}
    kept = [(-fast, own[0], tuple(cpu for cpu in own if cpu in allowed)) for fast, own in cores if allowed & set(own)]
    assert host.parse_windows_cores(answer, allowed) == [host.Core(n, own, -slow) for slow, n, own in sorted(kept)]


def test_a_study_plans_with_the_same_player_on_every_system(tmp_path, on):
    digests = set()
    for system in BUILDS:
        on(system)
        digests.add(planned(matching(tmp_path), runtime="local").to_train[0].spec.player)
    assert len(digests) == 1
