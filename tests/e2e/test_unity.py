"""The Unity path, against the Editor double in tests/unity."""

import base64
import json
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from linux_support import containers, left_running, planned
from mlagents_bench import assets, files
from mlagents_bench.errors import BadInput
from mlagents_bench.players.build import build
from mlagents_bench.players.unity import project
from mlagents_bench.runtimes import docker, recipe
from support import cli, finish, in_runs, rollerball, start, table, wait_for, write
from unity_support import ACCOUNT, EMAIL, PASSWORD, SERIAL, install_editor, is_alive

ULF = f'<root><DeveloperData Value="{base64.b64encode(bytes(4) + SERIAL.encode()).decode()}"/></root>'
LICENCES = {
    "serial": ACCOUNT | {"UNITY_SERIAL": SERIAL},
    "free": ACCOUNT,
    "personal": ACCOUNT | {"UNITY_LICENSE": ULF},
    "server": {"UNITY_LICENSING_SERVER": "http://licences.example:8080"},
}
WHERE = pytest.mark.parametrize("unity", ["local", "container"], indirect=True)


@pytest.fixture(scope="session")
def editor(tmp_path_factory):
    return install_editor(tmp_path_factory.mktemp("unity") / "Editor")


@pytest.fixture(scope="session")
def editor_image(editor, docker_image):
    tag = f"mlagents-bench-editor-double:{files.digest_files(dict(files.walk(editor)))}"
    if not docker.image_id(tag):
        write(editor.parent / "Dockerfile", f"FROM {recipe.base_image()}\nCOPY Editor /opt/unity/Editor\n")
        subprocess.run(["docker", "build", "--quiet", "--tag", tag, editor.parent], check=True)
    return tag


@pytest.fixture
def unity(request, tmp_path, monkeypatch, editor, local_stack):
    """A licensed Editor and an empty cache. Returns a function that lists what the Editor has done."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "stacks").symlink_to(assets.cache() / "stacks")
    variables = {"MLAGENTS_BENCH_CACHE": tmp_path / "cache", "HOME": tmp_path, "DOUBLE_SEATS": tmp_path / "seats.log"}
    if request.param == "local":
        variables["UNITY_EDITOR"] = editor / "Unity"
    else:
        variables["MLAGENTS_BENCH_UNITY_IMAGE"] = request.getfixturevalue("editor_image")
    variables["UNITY_LICENSE_RETRY_DELAY_SECONDS"] = 0
    for name, value in (variables | LICENCES["serial"]).items():
        monkeypatch.setenv(name, str(value))
    logs = ("seats.log", "cache/unity/*/project/seats.log")
    return lambda: [event for pattern in logs for log in tmp_path.glob(pattern) for event in log.read_text().split()]


def game(folder, act="", **keys):
    write(folder / "My Game" / "ProjectSettings" / "ProjectVersion.txt", "m_EditorVersion: 6000.0.41f1\r\n")
    write(folder / "My Game" / "Assets" / "act-out.txt", act)
    shutil.copytree(assets.SCENES, folder / "My Game" / "Assets" / "Resources", dirs_exist_ok=True)
    return rollerball(folder, environment={"unity_project": "My Game"}, seeds=1, budget={"steps": 300}, **keys)


def built(study):
    player = planned(study).to_train[0].setup.player
    build(player, study.parent)
    return player


def assert_no_secret(text, *folders):
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file() and not path.is_symlink()):
        text += path.read_bytes().decode(errors="replace")
    assert [secret for secret in (SERIAL[:-4], EMAIL, PASSWORD) if secret in text] == []


@WHERE
@pytest.mark.parametrize("licence", LICENCES)
def test_each_kind_of_licence_is_taken_and_given_back(tmp_path, unity, monkeypatch, licence, capsys):
    monkeypatch.delenv("UNITY_SERIAL")
    for name, value in LICENCES[licence].items():
        monkeypatch.setenv(name, value)
    player = built(game(tmp_path))
    assert unity() == ["taken", "built", "returned"]
    assert (player.folder / "player_Data" / "Managed" / "libgrpc_csharp_ext.x64.so").exists()
    assert_no_secret("", tmp_path / "cache" / "unity", player.folder)
    assert "seat" not in capsys.readouterr().out  # although Unity exits 1 after a return


@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_the_project_is_never_altered_and_is_rebuilt_only_when_its_sources_change(tmp_path, unity, monkeypatch):
    monkeypatch.delenv("UNITY_SERIAL")
    write(tmp_path / ".config/unity3d/Unity/licenses/UnityEntitlementLicense.xml", "Unity Hub's")
    study, root = game(tmp_path), tmp_path / "My Game"
    write(root / "Packages" / "manifest.json", {"dependencies": {"com.unity.ml-agents": "file:../../ml-agents"}})
    package = write(tmp_path / "ml-agents" / "package.json", {"version": "4.0.0"})
    before = {name: path.read_bytes() for name, path in files.walk(root)}
    copy = project.working_copy(built(study).unity)
    assert {name: path.read_bytes() for name, path in files.walk(root)} == before
    source = json.loads((copy / "Packages" / "manifest.json").read_text())["dependencies"]["com.unity.ml-agents"]
    assert (copy / "Packages" / source.removeprefix("file:") / "package.json").exists()
    write(root / "Library" / "cache", "")
    (root / "Assets" / "act-out.txt").touch()
    built(study)
    assert unity() == ["built"]
    write(package, {"version": "4.0.1"})
    built(study)
    assert unity() == ["built"] * 2


@WHERE
@pytest.mark.parametrize(
    ("act", "named"),
    [
        ("compile-error", "Assets/Agent.cs(12,5): error CS1002"),
        ("no-licence", "UNITY_SERIAL"),
        ("crash", "SIGSEGV (status 139)"),
        ("no-shared-memory", "/dev/shm"),
        ("protobuf", "com.unity.ml-agents to 4.1.0"),
        ("nothing", "status 0"),
        ("no-files", "Build Support (Mono)"),
        ("failed", "Unity reports Failed"),
        ("no-grpc", "libgrpc_csharp_ext"),
        ("il2cpp", "IL2CPP"),
    ],
)
def test_a_failed_build_names_its_cause_and_gives_the_seat_back(tmp_path, unity, act, named):
    with pytest.raises(BadInput) as refusal:
        built(game(tmp_path, act))
    message, _ = str(refusal.value).split("\n  | ", 1)  # the end of the log follows
    assert refusal.value.place == str(tmp_path / "My Game")
    assert named in message
    assert unity() == ["taken", "built", "returned"]
    assert not list((tmp_path / "cache" / "players").glob("*/"))
    assert_no_secret(str(refusal.value))


@WHERE
def test_a_refused_licence(tmp_path, unity, monkeypatch):
    monkeypatch.setenv("UNITY_PASSWORD", f"{PASSWORD} is wrong")
    with pytest.raises(BadInput, match=r"(?s)two-factor.*Failed to login \*\*\*") as refusal:
        built(game(tmp_path))
    assert unity() == []
    assert_no_secret(str(refusal.value), tmp_path / "cache" / "unity")


@pytest.mark.parametrize("unity", ["container"], indirect=True)
def test_a_free_account_with_no_seat_left(tmp_path, unity, monkeypatch):
    monkeypatch.delenv("UNITY_SERIAL")
    monkeypatch.setenv("UNITY_PASSWORD", "has no-seat")
    with pytest.raises(BadInput, match="no seat is free"):
        built(game(tmp_path))
    assert unity() == []


@WHERE
def test_a_seat_that_stays_taken_is_told_on_the_terminal(tmp_path, unity, monkeypatch, capsys):
    monkeypatch.setenv("UNITY_PASSWORD", "return-is-down")
    assert built(game(tmp_path)).is_built
    assert unity() == ["taken", "built"]
    printed = capsys.readouterr().out
    assert "(try 3 of 4). Trying again in 0 s." in printed
    assert "Warning: the seat could not be given back" in printed


@WHERE
def test_a_second_build_finds_no_process_ids_of_the_first(tmp_path, unity):
    copy = project.working_copy(built(game(tmp_path)).unity)
    assert len(list(copy.glob("Library/**/*.pid"))) == 2
    kept = write(copy / "Library" / "ArtifactDB", "")
    assert built(game(tmp_path, "changed")).is_built
    assert unity().count("built") == 2
    assert kept.exists()


@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_helpers_that_outlive_the_editor_are_ended_and_not_waited_for(tmp_path, unity, monkeypatch):
    monkeypatch.setenv("UNITY_PASSWORD", "helpers linger")
    player = built(game(tmp_path, "linger"))
    assert unity() == ["taken", "built", "returned"]
    wait_for(lambda: not is_alive(int((project.working_copy(player.unity) / "helper").read_text())), seconds=30)


@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_a_unity_player_has_a_display_even_with_no_graphics(tmp_path, unity, docker_image):
    assert "RollerBall" in cli(tmp_path, "inspect", game(tmp_path, "needs-display"), "--runtime", "docker")


@pytest.mark.slow
@pytest.mark.skipif(bool(shutil.which("Xvfb")), reason="needs a host without Xvfb")
@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_a_player_that_crashes_on_a_host_without_xvfb_is_told_so(tmp_path, unity):
    output = cli(tmp_path, "inspect", game(tmp_path, "needs-display"), "--runtime", "local", status=2)
    assert "xvfb" in output


@WHERE
@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_a_signal_during_the_build_gives_the_seat_back(tmp_path, unity, stop, docker_image):
    game(tmp_path, "slow")
    command = start(tmp_path, "run", "study.yaml")
    wait_for(lambda: "built" in unity())
    assert_no_secret(subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout)
    command.send_signal(stop)
    finish(command, 130 if stop == signal.SIGINT else -stop)
    wait_for(lambda: unity() == ["taken", "built", "returned"] and not containers(tmp_path / "results"), seconds=30)


@pytest.mark.parametrize("unity", ["local", pytest.param("container", marks=pytest.mark.slow)], indirect=True)
def test_engine_unity_builds_and_trains_a_player_and_the_editor(tmp_path, unity, request, monkeypatch):
    monkeypatch.setenv("UNITY_PASSWORD", f"{PASSWORD} linger")
    runtime = "local" if request.node.callspec.params["unity"] == "local" else "docker"
    configurations = {"player": {}, "editor": {"mode": "editor"}}
    rollerball(tmp_path, configurations=configurations, defaults={"areas": 3}, seeds=1, budget={"steps": 300})
    output = cli(tmp_path, "run", "study.yaml", "--engine", "unity", "--runtime", runtime)
    runs = table(tmp_path)[["mode", "outcome", "engine", "agents"]].to_numpy().tolist()
    assert runs == [["player", "budget", "unity", 3], ["editor", "budget", "unity", 3]]
    assert unity() == ["taken", "built", "returned", "taken", "returned"]
    assert "Licensed to *** ***XXXX" in next((tmp_path / "results").rglob("editor.log")).read_text()
    assert_no_secret(output, tmp_path / "results")
    assert not left_running(tmp_path / "results", runtime)


@pytest.mark.slow
@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_the_editor_against_a_build_is_one_init_and_one_run_under_the_hubs_licence(
    tmp_path, unity, editor, monkeypatch
):
    for name in ("UNITY_EDITOR", *LICENCES["serial"]):
        monkeypatch.delenv(name)
    shutil.copytree(editor, tmp_path / "Unity" / "Hub" / "Editor" / "6000.0.41f1" / "Editor")
    game(tmp_path)
    write(tmp_path / "My Game" / "Temp" / "UnityLockfile", "")  # it is open
    cli(tmp_path, "init", "--build", "My Game", "--trainer", assets.CONFIG / "trainers" / "rollerball.yaml")
    study = tmp_path / "config" / "studies" / "players-my-game.yaml"
    write(study, study.read_text().replace("seeds: 6", "seeds: 1").replace("steps: 2000", "steps: 200"))
    cli(tmp_path, "run")
    runs = table(tmp_path, study=study.stem)
    assert runs["mode"].tolist()[:2] == ["editor", "player"] and set(runs["outcome"]) == {"budget"}
    assert unity() == ["built"]


@pytest.mark.slow
@pytest.mark.parametrize("unity", ["local"], indirect=True)
@pytest.mark.parametrize(
    ("act", "named"),
    [
        ("no-play", r"Editor.*status 1\b"),
        ("crash-on-open", "Editor.*SIGSEGV"),
        ("crash-in-play", "player.*status 139"),
    ],
)
def test_an_editor_that_does_not_play_fails_its_run(tmp_path, unity, act, named):
    game(tmp_path, act, defaults={"mode": "editor"})
    cli(tmp_path, "run", "study.yaml", "--runtime", "local", status=1)
    assert re.search(named, table(tmp_path).loc[0, "reason"])
    assert unity()[-2:] == ["taken", "returned"]


@pytest.mark.slow
@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_a_crash_while_a_run_asks_for_its_seat_is_not_blamed_on_the_licence(tmp_path, unity, monkeypatch):
    built(game(tmp_path, defaults={"mode": "editor"}))
    monkeypatch.setenv("UNITY_PASSWORD", "take-crashes return-is-down")
    output = cli(tmp_path, "run", "study.yaml", "--runtime", "local", status=1)
    assert "SIGABRT (status 134)" in table(tmp_path).loc[0, "reason"]
    assert "Warning: the seat could not be given back" in output


@pytest.mark.slow
@pytest.mark.parametrize("unity", ["local"], indirect=True)
def test_a_job_that_is_killed_after_the_editor_opened_is_not_blamed_on_its_activation(tmp_path, unity):
    rollerball(tmp_path, defaults={"mode": "editor"}, seeds=1)
    command = start(tmp_path, "run", "study.yaml", "--engine", "unity", "--runtime", "local")
    wait_for(lambda: in_runs(tmp_path))
    ours = psutil.Process(command.pid).children(recursive=True)
    next(process for process in ours if process.cmdline()[1:4] == ["-m", "harness", "train"]).kill()
    finish(command, 1)
    assert re.search(r"status 137.*run\.json", table(tmp_path).loc[0, "reason"])


def test_engine_unity_with_no_unity_is_an_error(tmp_path):
    rollerball(tmp_path)
    output = cli(
        tmp_path, "run", "study.yaml", "--engine", "unity", "--runtime", "local", status=2, env={"HOME": str(tmp_path)}
    )
    assert "environment.example: " in output and "UNITY_EDITOR" in output
    assert not (tmp_path / "results").exists()
