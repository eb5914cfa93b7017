"""Reads Unity licence settings from the variables that GameCI uses, for the script docker/with-unity-licence."""

import base64
import os
import re

from mlagents_bench import assets
from mlagents_bench.errors import bad_input
from mlagents_bench.system import host

ACCOUNT = ("UNITY_EMAIL", "UNITY_PASSWORD")
SECRETS = ("UNITY_LICENSE", "UNITY_SERIAL", *ACCOUNT, "UNITY_LICENSING_SERVER")
REFUSED = 77  # the script's exit status when it gets no seat
RETURN_SECONDS = 180  # how long the script gets, after a signal, to give the seat back: four tries and their waits
RETRY_DELAY = "UNITY_LICENSE_RETRY_DELAY_SECONDS"
NOTICE = re.compile(r"mlagents-bench: licence: (.+)")
HOW = (
    "set UNITY_EMAIL and UNITY_PASSWORD, which is all that a free licence needs, and UNITY_SERIAL for a paid one. "
    "Or set UNITY_LICENSING_SERVER."
)
LOG_INS = "An account with two-factor authentication, or one that signs in through Google or Apple, cannot be used."


def variables() -> dict[str, str]:
    """Returns the secrets that the script needs. It is empty if none is set, as for an Editor activated by the Hub."""
    if serial := os.environ.get("UNITY_SERIAL", "").strip() or _serial_in_file():
        if missing := [name for name in ACCOUNT if not os.environ.get(name)]:
            raise bad_input(missing[0], "", "is not set, and Unity needs it with a serial or a personal licence", HOW)
        return {"UNITY_SERIAL": serial} | {name: os.environ[name] for name in ACCOUNT}
    server = os.environ.get("UNITY_LICENSING_SERVER", "").strip()
    if re.search(r'["\\\s]', server):
        raise bad_input("UNITY_LICENSING_SERVER", "", "is not a URL", "give it as http://HOST:PORT.")
    if server:
        return {"UNITY_LICENSING_SERVER": server}
    return {name: os.environ[name] for name in ACCOUNT} if all(map(os.environ.get, ACCOUNT)) else {}


def wrapper(editor: str) -> list[str]:
    """Returns the prefix that runs a local Editor under the script. Windows and macOS use only the Hub's licence."""
    return ["bash", str(assets.WITH_LICENCE), editor] if host.SYSTEM == host.LINUX else []


def settings() -> dict[str, str]:
    """Returns the script's variables that are not secret."""
    delay = os.environ.get(RETRY_DELAY, "").strip()
    if not delay:
        return {}
    if not re.fullmatch(r"[0-9]{1,4}", delay):
        raise bad_input(RETRY_DELAY, "", "is not a whole number of seconds", "set it to one, such as 10, or unset it.")
    return {RETRY_DELAY: str(int(delay))}


def _serial_in_file() -> str:
    text = os.environ.get("UNITY_LICENSE")
    if not text:
        return ""
    try:
        (encoded,) = re.findall(r'<DeveloperData Value="([^"]+)"', text)
        return base64.b64decode(encoded)[4:].decode("ascii")
    except ValueError:
        fix = 'set it to the text of the file, and not to its path: UNITY_LICENSE="$(cat Unity_lic.ulf)".'
        fix += " With no such file, unset it: UNITY_EMAIL and UNITY_PASSWORD are enough."
        raise bad_input("UNITY_LICENSE", "", "holds no serial", fix) from None


def has_personal_serial() -> bool:
    """Whether the serial is that of a Unity Personal licence."""
    return variables().get("UNITY_SERIAL", "").startswith("F")


def without_secrets() -> dict[str, str]:
    """Returns this process's environment without any licence variable."""
    return {name: value for name, value in os.environ.items() if name not in SECRETS}


def environment() -> dict[str, str]:
    """Returns the environment for the script, or for the `docker run` that starts it."""
    return without_secrets() | variables() | settings()


def pass_on_notices(output: str) -> None:
    """Prints the script's messages for the user, such as a retry or a seat that was not returned."""
    for notice in NOTICE.findall(output):
        print(notice, flush=True)


def redact(text: str) -> str:
    """Replaces each secret in a text with asterisks."""
    secrets = set(variables().values())
    if serial := variables().get("UNITY_SERIAL"):
        secrets.add(serial[:-4] or serial)  # Unity's log hides only the last four characters
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
