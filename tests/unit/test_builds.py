"""Checks on a user's own build that need only its files, and the commands `init` and `doctor`."""

import shutil

import pytest

from linux_support import planned
from mlagents_bench.errors import Stop
from mlagents_bench.players import existing
from mlagents_bench.runtimes import recipe
from refusals import refusal_of
from support import MATCHING, cli, matching, write

ELF = "\x7fELF"
LINUX = {"Game.x86_64": ELF, "UnityPlayer.so": ELF, "Game_Data/level0": ""}


def make(folder, contents, mode=0o755):
    for name, text in contents.items():
        write(folder / name, text).chmod(mode)


@pytest.mark.parametrize(
    ("contents", "mode", "given", "named"),
    [
        ({"Game.exe": "MZ", "UnityPlayer.dll": "MZ"}, 0o644, "b", "Windows"),
        ({"Game.exe": "MZ"}, 0o644, "b/Game.exe", "Windows"),
        ({"Game.app/Contents/Info.plist": ""}, 0o755, "b/Game.app", "macOS"),
        (LINUX | {"GameAssembly.so": ELF}, 0o755, "b", "IL2CPP"),
        (LINUX, 0o644, "b", "chmod +x"),
        ({"Game.x86_64": ELF, "UnityPlayer.so": ELF}, 0o755, "b", "Game_Data"),
        ({"one": "#!/bin/sh\n", "two": "#!/bin/sh\n"}, 0o755, "b", "(one, two)"),
        ({"run.sh": "#!/bin/sh\r\n"}, 0o755, "b", "(LF)"),
        ({"ProjectSettings/x": ""}, 0o644, "b", "unity_project"),
        ({}, 0o644, "gone", "/gone"),
    ],
)
def test_each_unusable_build_has_its_own_cause(tmp_path, contents, mode, given, named):
    make(tmp_path / "b", contents, mode)
    refusal = refusal_of(study := matching(tmp_path, environment={"build": given}))
    assert (refusal.place, refusal.key) == (f"{study}:1", "environment.build")
    assert named in str(refusal)


def test_a_build_is_the_same_by_folder_executable_or_bare_name(tmp_path):
    make(tmp_path / "b", LINUX | {"helper.sh": "#!/bin/sh\n"})
    players = [existing.find(tmp_path / given, []) for given in ("b", "b/Game.x86_64", "b/Game")]
    assert players[0] == players[1] == players[2]
    assert (players[0].engine, players[0].executable) == ("unity", "Game.x86_64")
    existing.check_unchanged(players[0])
    write(tmp_path / "b" / "Game_Data" / "level0", "rebuilt")
    with pytest.raises(Stop, match=str(tmp_path / "b")):
        existing.check_unchanged(players[0])


def test_a_script_beside_its_study_is_not_changed_by_the_study_or_its_results(tmp_path):
    shutil.copy(MATCHING / "player", tmp_path)
    before = planned(matching(tmp_path, environment={"build": "player"}))
    write(tmp_path / "results" / "anything", "")
    after = planned(matching(tmp_path, environment={"build": "player"}, title="Edited"))
    assert before.manifest.runs == after.manifest.runs
    assert f"{tmp_path} " in after.loaded.notices[0]


def test_init_writes_a_study_of_the_users_game_and_overwrites_nothing(tmp_path):
    matching(tmp_path)
    arguments = ["init", "my bench", "--build", MATCHING, "--trainer", "trainer.yaml"]
    assert "cd 'my bench' && mlagents-bench run config/studies/players-matching.yaml" in cli(tmp_path, *arguments)
    study = tmp_path / "my bench" / "config" / "studies" / "players-matching.yaml"
    manifest = planned(study).manifest
    assert manifest.goal is None
    assert [configuration.factors["envs"] for configuration in manifest.configurations][:2] == [1, 2]
    write(study, "edited")
    assert study.name in cli(tmp_path, *arguments, status=2)
    assert study.read_text() == "edited"


def test_doctor_gives_a_fix_for_what_is_missing_and_prints_no_secret(tmp_path):
    environment = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock", "UNITY_SERIAL": "SC-SECRET", "HOME": str(tmp_path)}
    output = cli(tmp_path, "doctor", env=environment)
    states = {line[8:20].strip(): line[:8].strip() for line in output.splitlines() if line[:8].strip()}
    assert [states[name] for name in ("Docker", "Base image", "Unity", "Licence")] == ["note"] * 4
    assert {"Disk", "Cores"} <= states.keys()
    assert output.count("Fix: ") == sum(state != "ok" for state in states.values())
    assert "UNITY_EMAIL: " in output
    assert "SC-SECRET" not in output


def test_a_host_with_only_a_folder_of_certificates_is_trusted_in_the_image_build(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert write(tmp_path / "1a2b3c4d.0", "the company's own") in recipe.trusted_certificates()
