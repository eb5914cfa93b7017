"""`publish`: to a folder and to a Pages branch."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

from mlagents_bench import files, store
from mlagents_bench.errors import BadInput
from mlagents_bench.importing import import_runs
from mlagents_bench.publish import publish
from mlagents_bench.publish.privacy import Scrubber
from support import TESTS, portable_cli, write, write_events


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
        again = [run.spec for run in planned(site / "config" / "studies" / "speedups.yaml").to_train]
        same = ("configuration", "seed", "goal", "budget", "factors", "trainer", "runtime")
        assert sorted(files.digest([spec[key] for key in same]) for spec in again) == sorted(
            files.digest([spec[key] for key in same]) for spec in published
        )


def test_the_site_names_no_user_host_home_or_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("USER", "zebulon")
    monkeypatch.setenv("MY_API_KEY", "hunter2hunter2")
    monkeypatch.setattr("platform.node", lambda: "quokka.lan")
    run = tmp_path / "zebulon" / "runs" / "on-quokka"
    path = write_events(
        run / "B" / "events.out.tfevents.1.wombat.7", [(store.REWARD_TAG, n, n, 1) for n in range(1, 4)]
    )
    path.write_bytes(path.read_bytes()[:-2])
    arguments = [
        "--auth-token",
        "swordfish",
        "--key=hunter2hunter2",
        "/home/yolanda/x",
        "https://a:letmein@example.org",
    ]
    settings = {"behaviors": {"B": {"init_path": "C:\\Users\\Xavier Q\\m.pt"}}, "env_settings": {"env_args": arguments}}
    write(run / "configuration.yaml", settings)
    import_runs([run], "s", 1, None, None, tmp_path / "results")
    assert "were replaced" in publish(tmp_path / "results", tmp_path / "site", None, "", False)[0]
    for name, file in files.walk(tmp_path / "site"):
        text = pd.read_parquet(file).to_csv() if name.endswith(".parquet") else file.read_bytes().decode("latin-1")
        words = ("zebulon", "quokka", "wombat", "yolanda", "Xavier", "swordfish", "hunter2", "letmein", tmp_path.name)
        assert [word for word in words if word in text + name] == [], name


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
