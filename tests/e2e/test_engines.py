"""Engines that answer and yet cannot run our containers. tests/engines/docker makes the real one act as each."""

import os
import shutil

import pytest

from mlagents_bench import runtimes
from mlagents_bench.errors import Stop
from mlagents_bench.runtimes import docker
from support import TESTS, cli


@pytest.fixture
def engine(tmp_path, monkeypatch, docker_image):
    """Returns a function that puts an engine in place, and returns the file that lists the commands it gets."""
    monkeypatch.setenv("REAL_DOCKER", shutil.which("docker"))
    monkeypatch.setenv("PATH", f"{TESTS / 'engines'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DOUBLE_CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("MLAGENTS_BENCH_CACHE", str(tmp_path / "cache"))

    def use(name):
        monkeypatch.setenv("DOUBLE_ENGINE", name)
        docker.engine.cache_clear()
        (tmp_path / "calls").write_text("")
        return tmp_path / "calls"

    yield use
    docker.engine.cache_clear()


def test_an_engine_is_tried_with_one_container(engine):
    calls = engine("plain")
    assert runtimes.choose("auto", may_pull=True) == ("docker", None)
    assert calls.read_text().split().count("run") == 1


def test_the_snap_falls_back_with_its_reason(engine, tmp_path):
    engine("snap")
    runtime, notice = runtimes.choose("auto", may_pull=True)
    assert runtime == "local"
    assert "cannot start a container (exec /sbin/docker-init: operation not permitted)" in notice
    assert "installed as a snap" in notice
    with pytest.raises(Stop, match=r"Docker cannot be used: .*snap"):
        runtimes.choose("docker", may_pull=True)
    assert "installed as a snap" in cli(tmp_path, "doctor")


@pytest.mark.parametrize(("name", "runtime"), [("plain", "docker"), ("bare", "docker"), ("snap, bare", "local")])
def test_a_dry_run_pulls_builds_and_writes_nothing(engine, tmp_path, name, runtime):
    calls = engine(name)
    assert runtimes.choose("auto", may_pull=False)[0] == runtime
    assert not {"pull", "build"} & set(calls.read_text().split())
    assert not (tmp_path / "cache").exists()


def test_labels_are_turned_off_only_under_selinux(engine, tmp_path):
    engine("selinux")
    assert runtimes.choose("auto", may_pull=True) == ("docker", None)
    assert "label=disable" in docker.container(tmp_path, tmp_path)
    engine("plain")
    assert ("label=disable" in docker.container(tmp_path, tmp_path)) == ("selinux" in str(docker.engine()))


def test_an_engine_that_remaps_users_is_not_used(engine):
    engine("remapped")
    assert runtimes.choose("auto", may_pull=True)[0] == "local"
    with pytest.raises(Stop, match="userns-remap"):
        runtimes.choose("docker", may_pull=True)


def test_podman_is_named(engine):
    engine("podman")
    notice = "Using the local runtime, because the `docker` command here is Podman, which is not supported."
    assert runtimes.choose("auto", may_pull=True) == ("local", notice)
