"""What the tests that use the Editor double share."""

import shutil

import psutil

from mlagents_bench import assets
from support import TESTS

SERIAL, EMAIL, PASSWORD = "F4-AAAA-BBBB-CCCC-DDDD-EEEE", "someone@example.org", "pa$$ *'word"
ACCOUNT = {"UNITY_EMAIL": EMAIL, "UNITY_PASSWORD": PASSWORD}


def install_editor(folder):
    client = folder / "Data" / "Resources" / "Licensing" / "Client"
    client.mkdir(parents=True)
    shutil.copy(TESTS / "unity" / "Unity.Licensing.Client", client)
    for name in ("Unity", "service"):
        shutil.copy(TESTS / "unity" / name, folder)
    shutil.copytree(assets.BUILTIN_PLAYER, folder / "Data" / "builtin", ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
