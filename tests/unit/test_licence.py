"""Taking and returning a Unity seat, against the double of the licence service in tests/unity."""

import os
import subprocess

import pytest

from mlagents_bench import assets
from mlagents_bench.errors import BadInput
from mlagents_bench.players.unity import failures
from mlagents_bench.runtimes import licence
from support import write
from unity_support import ACCOUNT, EMAIL, SERIAL, install_editor

ROUTES = {"serial": {"UNITY_SERIAL": SERIAL}, "free": {}, "free, old client": {"DOUBLE_OLD_CLIENT": "1"}}
EACH_ROUTE = pytest.mark.parametrize("route", ROUTES)
WHOLE = ["taken", "worked", "returned"]
LEAK = "Warning: the seat could not be given back"


class Host:
    def __init__(self, home):
        self.home, self.editor = home, install_editor(home / "Editor") / "Unity"

    def start(self, route, password, delay=0):
        variables = {"PATH": os.defpath, "HOME": str(self.home), "DOUBLE_SEATS": str(self.home / "seats")}
        variables |= {"UNITY_EMAIL": EMAIL, "UNITY_PASSWORD": password, licence.RETRY_DELAY: str(delay)}
        command = ["bash", assets.WITH_LICENCE, self.editor, "sh", "-c", "echo worked >>$DOUBLE_SEATS; exit 5"]
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=variables | ROUTES[route], text=True, **pipes)

    def run(self, route, password):
        script = self.start(route, password)
        self.said = script.communicate(timeout=120)[1]
        assert EMAIL not in self.said
        assert password not in self.said
        return script.returncode

    def read(self, name):
        return (self.home / name).read_text().split() if (self.home / name).exists() else []


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


@EACH_ROUTE
def test_a_return_that_exits_1_after_its_success_line_is_a_return(host, route):
    assert [host.run(route, "secret"), host.run(route, "secret")] == [5, 5]
    assert host.read("seats") == WHOLE * 2
    assert host.read("log-ins") == ["take", "return"] * 2
    assert host.said == ""


def test_a_free_seat_that_came_as_a_file_is_returned_by_the_client(host):
    host.run("free", "as-file")
    assert host.read("seats") == WHOLE
    assert host.read("log-ins") == ["take"]


@pytest.mark.parametrize(
    "file", [".config/unity3d/Unity/licenses/UnityEntitlementLicense.xml", ".local/share/unity3d/Unity/Unity_lic.ulf"]
)
def test_an_account_leaves_the_seat_of_unity_hub_alone(host, file):
    hubs = write(host.home / file, "Unity Hub's")
    host.run("free", "secret")
    assert host.read("seats") == ["worked"]
    assert hubs.read_text() == "Unity Hub's"


@EACH_ROUTE
def test_passing_errors_are_tried_again(host, route):
    host.run(route, "take-fails-twice")
    (host.home / "log-ins").unlink()
    host.run(route, "return-fails-twice")
    assert host.read("seats") == WHOLE * 2
    assert host.read("log-ins") == ["take", "return", "return", "return"]
    assert LEAK not in host.said


@EACH_ROUTE
@pytest.mark.parametrize(("password", "tries"), [("take-is-down", 4), ("is wrong", 1), ("take-elsewhere", 1)])
def test_a_lasting_refusal_is_not_tried_again_and_a_passing_one_not_for_ever(host, route, password, tries):
    assert host.run(route, password) == licence.REFUSED
    assert host.read("log-ins") == ["take"] * tries
    assert host.read("seats") == []


@pytest.mark.parametrize(("password", "tries"), [("return-is-down", 4), ("return-elsewhere", 1)])
def test_a_seat_that_stays_taken_is_a_warning_and_no_failure(host, password, tries):
    assert host.run("serial", password) == 5
    assert host.read("log-ins").count("return") == tries
    assert LEAK in licence.NOTICE.findall(host.said)[-1]


def test_a_crash_is_not_a_refusal(host):
    status = host.run("serial", "take-crashes")
    assert failures.of_activation(status, host.said).cause.endswith("SIGABRT (status 134)")
    assert host.read("log-ins") == ["take", "return"]
    assert failures.of_activation(1, "") is None  # the job failed for a cause of its own
    assert licence.HOW in failures.of_build(198, "No valid Unity Editor license found").fix


def test_a_signal_ends_the_wait_between_tries(host):
    script = host.start("serial", "take-is-down", delay=600)
    assert "Trying again in 600 s" in script.stderr.readline()
    script.terminate()
    script.communicate(timeout=120)
    assert (script.returncode, host.read("log-ins"), host.read("seats")) == (143, ["take"], [])


@pytest.mark.parametrize(
    ("given", "used"),
    [
        (ACCOUNT, ACCOUNT),
        ({"UNITY_EMAIL": EMAIL}, {}),
        (ACCOUNT | {"UNITY_LICENSING_SERVER": "http://a.example"}, {"UNITY_LICENSING_SERVER": "http://a.example"}),
    ],
)
def test_an_account_alone_is_the_last_choice(monkeypatch, given, used):
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert licence.variables() == used


def test_the_delay_is_a_number(monkeypatch):
    monkeypatch.setenv(licence.RETRY_DELAY, "08")
    assert licence.settings() == {licence.RETRY_DELAY: "8"}
    monkeypatch.setenv(licence.RETRY_DELAY, "soon")
    with pytest.raises(BadInput, match=f"^{licence.RETRY_DELAY}: "):
        licence.settings()
