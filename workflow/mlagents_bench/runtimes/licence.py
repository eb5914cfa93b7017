"""Unity's licence, from the same environment variables that GameCI reads. docker/with-unity-licence uses it."""

import base64
import binascii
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
    """What the script needs; nothing if no licence is given, as for an Editor that Unity Hub has activated."""
    if serial := os.environ.get("UNITY_SERIAL", "").strip() or _serial_in_file():
        if missing := [name for name in ACCOUNT if not os.environ.get(name)]:
            raise bad_input(missing[0], "", "is not set, and Unity needs it beside a serial or a personal licence", HOW)
        return {"UNITY_SERIAL": serial} | {name: os.environ[name] for name in ACCOUNT}
    server = os.environ.get("UNITY_LICENSING_SERVER", "").strip()
    if re.search(r'["\\\s]', server):
        raise bad_input("UNITY_LICENSING_SERVER", "", "is not a URL", "give it as http://HOST:PORT.")
    if server:
        return {"UNITY_LICENSING_SERVER": server}
    return {name: os.environ[name] for name in ACCOUNT} if all(map(os.environ.get, ACCOUNT)) else {}


def wrapper(editor: str) -> list[str]:
    """Goes before a command that starts a local Editor. Windows and macOS use only the licence that the Hub holds."""
    return ["bash", str(assets.WITH_LICENCE), editor] if host.SYSTEM == host.LINUX else []


def settings() -> dict[str, str]:
    """What the script reads besides secrets."""
    if not (delay := os.environ.get(RETRY_DELAY, "").strip()):
        return {}
    if not re.fullmatch(r"[0-9]{1,4}", delay):
        raise bad_input(RETRY_DELAY, "", "is not a whole number of seconds", "set it to one, such as 10, or unset it.")
    return {RETRY_DELAY: str(int(delay))}


def _serial_in_file() -> str:
    if not (text := os.environ.get("UNITY_LICENSE")):
        return ""
    try:
        (encoded,) = re.findall(r'<DeveloperData Value="([^"]+)"', text)
        return base64.b64decode(encoded)[4:].decode("ascii")
    except (ValueError, binascii.Error):
        fix = 'set it to the text of the file, and not to its path: UNITY_LICENSE="$(cat Unity_lic.ulf)".'
        fix += " With no such file, unset it: UNITY_EMAIL and UNITY_PASSWORD are enough."
        raise bad_input("UNITY_LICENSE", "", "holds no serial", fix) from None


def has_personal_serial() -> bool:
    return variables().get("UNITY_SERIAL", "").startswith("F")


def without_secrets() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in SECRETS}


def environment() -> dict[str, str]:
    """For the script, or for the `docker run` that starts it."""
    return without_secrets() | variables() | settings()


def pass_on_notices(output: str) -> None:
    """Prints what the script has for the user: a retry, or a seat that is still taken."""
    for notice in NOTICE.findall(output):
        print(notice, flush=True)


def redact(text: str) -> str:
    secrets = set(variables().values())
    if serial := variables().get("UNITY_SERIAL"):
        secrets.add(serial[:-4] or serial)  # Unity's log hides only the last four characters
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
