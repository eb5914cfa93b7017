import os
import shutil
from pathlib import Path

import pytest

from mlagents_bench import assets, runtimes
from mlagents_bench.runtimes import licence
from mlagents_bench.system import host

pytest.register_assert_rewrite("support")
HEAVY = {"local_stack", "tf_agents_stack", "sb3_stack", "cuda_stack", "docker_image"}


def need(condition, what):
    """Skips on a developer's machine. In CI, whatever is missing is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def pytest_addoption(parser):
    parser.addoption("--without-corpus", action="store_true", help="skip the tests that read other people's results")
    parser.addoption("--without-csharp-player", action="store_true", help="skip the tests with ML-Agents' C# client")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "corpus" in item.fixturenames and config.getoption("without_corpus"):
            item.add_marker(pytest.mark.skip("--without-corpus"))
        if item.path.parent.name in ("unit", "offline") and HEAVY & set(item.fixturenames):
            raise pytest.UsageError(f"{item.nodeid} needs a trainer or Docker, so it belongs in tests/e2e")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Players that the Editor double builds must never land in the real cache. Only the trainer stack is shared."""
    stacks, cache = assets.cache() / "stacks", tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        for name in (*licence.SECRETS, "UNITY_EDITOR", "MLAGENTS_BENCH_UNITY_IMAGE"):
            patch.delenv(name, raising=False)
        patch.setenv("MLAGENTS_BENCH_CACHE", str(cache))
        yield stacks.parent, cache


def prepare_shared(own_cache, runtime, stack, kept_in):
    real, cache = own_cache
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLAGENTS_BENCH_CACHE", str(real))
        runtimes.named(runtime).prepare(stack)
    if not (cache / kept_in).exists():
        (cache / kept_in).symlink_to(real / kept_in)
    return runtime


@pytest.fixture(scope="session")
def local_stack(own_cache):
    return prepare_shared(own_cache, "local", "mlagents", "stacks")


@pytest.fixture(scope="session")
def tf_agents_stack(own_cache):
    return prepare_shared(own_cache, "local", "tf_agents", "stacks")


@pytest.fixture(scope="session")
def sb3_stack(own_cache):
    return prepare_shared(own_cache, "local", "sb3", "stacks")


@pytest.fixture(scope="session")
def cuda_stack(own_cache):
    assert host.has_gpu(), "nvidia-smi lists no GPU"
    prepare_shared(own_cache, "local", "mlagents-cuda", "stacks")
    return "mlagents-cuda"


@pytest.fixture(scope="session")
def docker_image():
    from mlagents_bench.runtimes import docker

    try:
        docker.engine()
        runtimes.named("docker").prepare("mlagents")
    except runtimes.Unreachable as problem:
        need(False, f"Docker: {problem}")
    return "docker"


@pytest.fixture
def runtime(request):
    return request.getfixturevalue({"docker": "docker_image", "local": "local_stack"}[request.param])


@pytest.fixture(scope="session")
def corpus():
    """Other people's results and trainer files, which the project may not redistribute."""
    folder = os.environ.get("MLAGENTS_BENCH_CORPUS")
    need(folder and Path(folder).is_dir(), "the corpus that MLAGENTS_BENCH_CORPUS names")
    return Path(folder)


@pytest.fixture(scope="session")
def csharp_player(request):
    """A player around ML-Agents' own C# client. It has Unity's assemblies, which the project may not redistribute."""
    if request.config.getoption("without_csharp_player"):
        pytest.skip("--without-csharp-player")
    path = os.environ.get("MLAGENTS_BENCH_CSHARP_PLAYER")
    need(path and Path(path).is_file(), "the player that MLAGENTS_BENCH_CSHARP_PLAYER names")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def chromium():
    need(shutil.which("chromium"), "chromium")
    return shutil.which("chromium")
