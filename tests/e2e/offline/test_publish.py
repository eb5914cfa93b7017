"""`publish`: to a folder and to a Pages branch."""

import shutil
import subprocess
import sys

import pytest

from mlagents_bench import files
from mlagents_bench.contract import as_json
from mlagents_bench.errors import BadInput
from mlagents_bench.publish import git_branch, publish
from mlagents_bench.publish.site import FILE_LIST
from support import TESTS, import_runs, portable_cli, write, write_events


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

    assert "--push" in portable_cli(work, "publish", "--remote", "origin")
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


@pytest.mark.parametrize(
    ("theirs", "words"),
    [
        ({"index.html": "mine"}, r"index\.html"),
        ({"index.html": "mine", FILE_LIST: '["gone.html"]'}, r"index\.html"),
        ({"s": "a file where the site has a folder"}, "already holds s,"),
        ({"index.html/mine": "a folder where it has a file"}, r"index\.html"),
        ({FILE_LIST: '["index.html", '}, FILE_LIST),
        ({FILE_LIST: '{"index.html": 1}'}, FILE_LIST),
    ],
)
def test_a_branch_keeps_the_users_own_files(tmp_path, theirs, words):
    for name, text in theirs.items():
        write(tmp_path / "work" / name, text)
    for command in (["init", "--initial-branch=pages"], ["add", "."], ["commit", "-m", "Mine"]):
        git(tmp_path / "work", *command)
    for name in ("index.html", "s/runs.csv", FILE_LIST):
        write(tmp_path / "site" / name, "[]")
    with pytest.raises(BadInput, match=words):
        git_branch.commit(tmp_path / "site", tmp_path / "pages.git", str(tmp_path / "work"), "pages", push=True)
    assert git(tmp_path / "work", "log", "--format=%s") == "Mine"


def test_a_folder_keeps_the_users_own_files(tmp_path):
    small_study(tmp_path, "s")
    page = write(tmp_path / "site" / "index.html", "mine")
    with pytest.raises(BadInput, match=r"index\.html"):
        publish(tmp_path / "results", tmp_path / "site", None, "", False)
    page.rename(page.with_name("about.html"))
    for _ in range(2):
        publish(tmp_path / "results", tmp_path / "site", None, "", False)
    assert page.with_name("about.html").read_text() == "mine"
    assert "ML-Agents" in page.read_text("utf-8")
    with pytest.raises(BadInput, match="--remote"):
        publish(tmp_path / "results", None, str(tmp_path / "none.git"), "gh-pages", True)
