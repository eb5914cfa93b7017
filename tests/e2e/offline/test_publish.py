"""`publish`: to a folder and to a Pages branch."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from mlagents_bench import files
from mlagents_bench.analysis.tables import refresh
from mlagents_bench.contract import REWARD_TAG, as_json
from mlagents_bench.errors import BadInput
from mlagents_bench.publish import pages, publish
from mlagents_bench.publish.privacy import Scrubber
from mlagents_bench.publish.site import CONTENTS
from support import TESTS, import_runs, portable_cli, rollerball, write, write_events


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def small_study(folder, name):
    write_events(folder / "runs" / "a" / "events.out.tfevents.1.h", [("x", 1, 1, 1)])
    import_runs([folder / "runs"], name, None, None, None, folder / "results")


def test_publishing_twice_keeps_the_history_and_the_site_plans_the_same_runs(tmp_path):
    work, remote = tmp_path / "work", tmp_path / "remote.git"
    git(tmp_path, "init", "--bare", remote)
    git(tmp_path, "clone", remote, work)
    write(work / "CNAME", "bench.example.org")
    git(work, "add", "CNAME")
    git(work, "commit", "-m", "Name the site")
    git(work, "push", "origin", "HEAD:gh-pages")
    write(work / "CNAME", "an edit that is not committed")
    small_study(work, "first")
    before = {name: path.read_bytes() for name, path in files.walk(work) if not name.startswith("results")}

    assert "Nothing was pushed" in portable_cli(work, "publish", "--remote", "origin")
    assert git(remote, "rev-list", "--count", "gh-pages") == "1"
    portable_cli(work, "publish", "--remote", "origin", "--push")
    shutil.rmtree(work / "results" / "first")
    shutil.copytree(TESTS / "stored" / "speedups", work / "results" / "speedups")
    portable_cli(work, "publish", "--remote", "origin", "--push", "--author", "The Lab")
    assert {name: path.read_bytes() for name, path in files.walk(work) if not name.startswith("results")} == before

    git(tmp_path, "clone", "--branch", "gh-pages", remote, site := tmp_path / "site")
    assert git(site, "log", "--format=%s").splitlines() == ["Publish benchmark results"] * 2 + ["Name the site"]
    assert (site / "CNAME").read_text() == "bench.example.org"
    assert "- name: The Lab" in (site / "CITATION.cff").read_text()
    assert not (site / "first").exists()
    for name in (
        "index.html",
        "CITATION.cff",
        "pins/mlagents.pip.txt",
        "speedups/runs.csv",
        "speedups/scalars.parquet",
    ):
        assert (site / name).exists()
    if sys.platform == "linux":
        from linux_support import planned

        published = [files.read_json(path) for path in (site / "speedups" / "specs").iterdir()]
        again = [as_json(run.spec) for run in planned(site / "config" / "studies" / "speedups.yaml").to_train]
        same = ("configuration", "seed", "goal", "budget", "factors", "trainer", "runtime")
        assert sorted(files.digest([spec[key] for key in same]) for spec in again) == sorted(
            files.digest([spec[key] for key in same]) for spec in published
        )


def test_the_site_names_no_user_host_home_or_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("USER", "zebulon")
    monkeypatch.setenv("MY_API_KEY", "hunter2hunter2")
    monkeypatch.setattr("platform.node", lambda: "quokka.lan")
    run = tmp_path / "zebulon" / "runs" / "on-quokka"
    path = write_events(run / "B" / "events.out.tfevents.1.wombat.7", [(REWARD_TAG, n, n, 1) for n in range(1, 4)])
    path.write_bytes(path.read_bytes()[:-2])
    arguments = [
        "--auth-token",
        "swordfish",
        "--key=hunter2hunter2",
        "/home/yolanda/x",
        "https://a:letmein@example.org",
        "D:\\Studio\\Hush Game",
        "--level=/mnt/Hush/x",
    ]
    settings = {"behaviors": {"B": {"init_path": "C:\\Users\\Xavier Q\\m.pt"}}, "env_settings": {"env_args": arguments}}
    write(run / "configuration.yaml", settings)
    import_runs([run], "s", 1, None, None, tmp_path / "results")
    assert "were replaced" in publish(tmp_path / "results", tmp_path / "site", None, "", False)[0]
    for name, file in files.walk(tmp_path / "site"):
        text = pd.read_parquet(file).to_csv() if name.endswith(".parquet") else file.read_bytes().decode("latin-1")
        words = ("zebulon", "quokka", "wombat", "yolanda", "Xavier", "swordfish", "hunter2", "letmein", tmp_path.name)
        words += ("Hush", "Studio")
        assert [word for word in words if word in text + name] == [], name


def test_a_secret_that_holds_a_path_goes_whole(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "abc=/def")
    assert Scrubber().text("--x abc=/def") == "--x ***"


def test_our_own_words_survive_a_user_of_the_same_name(monkeypatch):
    monkeypatch.setenv("USER", "docker")
    assert Scrubber().data({"runtime": "docker", "title": "by docker"}) == {"runtime": "docker", "title": "by ***"}


def test_a_secret_is_hidden_as_a_matrix_level_and_in_the_name_that_it_makes():
    study = {"matrix": {"environment.arguments.token": ["swordfish"], "environment.arguments.max_tokens": [1, 2]}}
    names = ["environment.arguments.token=swordfish", r'environment={"arguments": {"token": "sword\"fish", "n": 1}}']
    assert Scrubber().data([study, *names]) == [
        {"matrix": {"environment.arguments.token": ["***"], "environment.arguments.max_tokens": [1, 2]}},
        "environment.arguments.token=***",
        'environment={"arguments": {"token": "***", "n": 1}}',
    ]


def test_configurations_that_differ_only_in_private_words_are_not_pooled(tmp_path):
    for name in ("token=one", "token=two"):
        write_events(tmp_path / "runs" / name / "events.out.tfevents.1.h", [("x", 1, 1, 1)])
    import_runs([tmp_path / "runs"], "s", None, None, None, tmp_path / "results")
    with pytest.raises(BadInput, match=r"several would be called 'token=\*\*\*'"):
        publish(tmp_path / "results", tmp_path / "site", None, "", False)
    assert not (tmp_path / "site").exists()


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (r"D:\Studio\SecretGame", "path-1"),
        ("/mnt/My Studio/Secret game/lap.demo", "path-1.demo"),
        (r"\\nas\share\Secret Game", "path-1"),
        ("//nas/share/x", "path-1"),
        ("file:///mnt/x", "path-1"),
        ("../../mnt/Studio/x", "path-1"),
        ("/mnt/c/Users/yolanda/x", "path-1"),
        ("/mnt/Studio/maze.py:Maze", "path-1/maze.py:Maze"),
        ("/home/yolanda/lib:/mnt/x", "~/lib:path-1"),
        ("environment.build=/mnt/My Studio/x, envs=2", "environment.build=path-1, envs=2"),
        ("Maze(map='/mnt/My Studio/x', size=3)", "Maze(map='path-1', size=3)"),
        (json.dumps(["D:\\a b\\", "--x=D:\\c d\\", "D:\\a b\\"]), '["path-1", "--x=path-2", "path-1"]'),
        (r"cannot read C:\Program Files (x86)\Bob's\Secret Game or /tmp/a/b.log.", "cannot read path-1 or path-2."),
        ("/mnt/x/lap.demo does not exist", "path-1.demo does not exist"),
        ("serial=SC-1234-ABCD", "serial=***"),
        ("password=no-way-in", "password=***"),
        ("Maze(password='no way in', serial='on')", "Maze(password=***, serial='on')"),
        ('{"password": "no way in", "serial": "on"}', '{"password": "***", "serial": "on"}'),
        ("token=3fa9c0d1e2b3a4f5", "token=***"),
        *[(same, same) for same in (REWARD_TAG, "a/ppo", "https://example.org/a/b?c=/d/e", "9 steps /s, +/- 1")],
        *[(same, same) for same in ("../trainers/t.yaml", "Demos/lap.demo", "./builds/game", "ALE/Pong-v5")],
        *[(same, same) for same in ("serial=on, envs=2", "serial=off_2", "--serial=false", "max_tokens=10k")],
    ],
)
def test_paths_and_secrets_go_and_what_only_resembles_them_stays(text, clean):
    scrubber = Scrubber()
    assert scrubber.data({"arguments": {"a": text}}) == {"arguments": {"a": clean}}
    assert scrubber.changed == (text != clean)


@pytest.mark.skipif(sys.platform != "linux", reason="planning needs Linux")
def test_configurations_named_by_paths_or_switches_are_published_apart(tmp_path):
    from linux_support import planned, store_runs

    levels = [["/mnt/Hush/a"], ["/mnt/Hush/b"]]
    switches = {f"serial={state}": {"player_args": ["--serial", state]} for state in ("on", "off")}
    made = store_runs(rollerball(tmp_path, configurations=switches, matrix={"player_args": levels}, seeds=1))
    refresh(tmp_path / "results")
    publish(tmp_path / "results", site := tmp_path / "site", None, "", False)
    names = ["serial=on", "serial=off", 'player_args=["path-1"]', 'player_args=["path-2"]']
    assert list(pd.read_csv(site / "study" / "runs.csv")["configuration"]) == names
    again = planned(site / "config" / "studies" / "study.yaml").manifest
    assert [configuration.name for configuration in again.configurations] == names
    assert again.runs[:2] == made.manifest.runs[:2]
    for name, file in files.walk(site):
        text = pd.read_parquet(file).to_csv() if name.endswith(".parquet") else file.read_bytes().decode("latin-1")
        assert [word for word in ("Hush", str(TESTS.parent)) if word in text + name] == [], name


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ({"index.html": "mine"}, r"already holds index\.html, which is not ours"),
        ({"index.html": "mine", CONTENTS: '["gone.html"]'}, r"already holds index\.html"),
        ({"s": "a file where the site has a folder"}, "already holds s,"),
        ({"index.html/mine": "a folder where it has a file"}, r"already holds index\.html"),
        ({CONTENTS: '["index.html", '}, "is damaged"),
        ({CONTENTS: '{"index.html": 1}'}, "is damaged"),
    ],
)
def test_a_branch_keeps_the_users_own_files(tmp_path, theirs, words):
    for name, text in theirs.items():
        write(tmp_path / "work" / name, text)
    for command in (["init", "--initial-branch=pages"], ["add", "."], ["commit", "-m", "Mine"]):
        git(tmp_path / "work", *command)
    for name in ("index.html", "s/runs.csv", CONTENTS):
        write(tmp_path / "site" / name, "[]")
    with pytest.raises(BadInput, match=words):
        pages.commit(tmp_path / "site", tmp_path / "pages.git", str(tmp_path / "work"), "pages", push=True)
    assert git(tmp_path / "work", "log", "--format=%s") == "Mine"


def test_a_folder_keeps_the_users_own_files(tmp_path):
    small_study(tmp_path, "s")
    page = write(tmp_path / "site" / "index.html", "mine")
    with pytest.raises(BadInput, match=r"already holds index\.html"):
        publish(tmp_path / "results", tmp_path / "site", None, "", False)
    page.rename(page.with_name("about.html"))
    for _ in range(2):
        publish(tmp_path / "results", tmp_path / "site", None, "", False)
    assert page.with_name("about.html").read_text() == "mine"
    assert "ML-Agents" in page.read_text("utf-8")
    with pytest.raises(BadInput, match="cannot be reached"):
        publish(tmp_path / "results", None, str(tmp_path / "none.git"), "gh-pages", True)
