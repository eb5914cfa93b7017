"""Takes the user's name, the host's name, home paths and secrets out of text that is about to be published."""

import os
import platform
import re
from pathlib import Path
from typing import Any

HIDDEN = "***"
SECRET_NAME = r"(?:token|secret|passw|api.?key|access.?key|credential|serial|licen[cs]|email)"
SHORTEST_SECRET = 6
ANY_HOME = r"(?:[A-Za-z]:)?[\\/]+(?:home|Users)[\\/]+[^\\/\"'\n]+"
SECRET_OPTION = rf"(?i)(--?[\w-]*{SECRET_NAME}[\w-]*(?:=|\", \"))[^\s\"]+"  # alone, or in a JSON list
SECRET_ARGUMENT = rf"(?i)({SECRET_NAME}\w*=)(?:'[^']*'|\"[^\"]*\"|[^\s\d'\"*][^\s,)\"]*)"  # in a label; no number
SECRET_IN_JSON = rf'(?i)({SECRET_NAME}\w*": ")(?:[^"\\]|\\.)*'  # in a name that a matrix made
URL_PASSWORD = r"(?<=://)[^/@\s]+@"
EVENT_FILE_HOST = r"(?<=\.tfevents\.)(\d+)\.\S+"
# Values under these keys are this project's own words, which a user called "docker" or "player" must not garble.
OWN_WORDS = {"runtime", "engine", "mode", "outcome", "example", "trainer_type", "framework", "tag", "study"}


def _hidden(value: Any) -> Any:
    """Text, also as a matrix's levels. A number under such a key is a setting, such as max_tokens."""
    if isinstance(value, list):
        return list(map(_hidden, value))
    return HIDDEN if isinstance(value, str) else value


class Scrubber:
    def __init__(self) -> None:
        secrets = [value for name, value in os.environ.items() if re.search(SECRET_NAME, name, re.IGNORECASE)]
        names = [Path.home().name, platform.node(), platform.node().split(".")[0]]
        names += [os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "USERNAME")]
        self._rules = [
            *(
                (re.escape(secret), HIDDEN)
                for secret in secrets
                if len(secret) >= SHORTEST_SECRET and not secret.isdigit()
            ),
            (SECRET_OPTION, rf"\g<1>{HIDDEN}"),
            (SECRET_ARGUMENT, rf"\g<1>{HIDDEN}"),
            (SECRET_IN_JSON, rf"\g<1>{HIDDEN}"),
            (URL_PASSWORD, ""),
            (EVENT_FILE_HOST, r"\1"),
            *([(re.escape(str(Path.home())) + r"(?![\w.-])", "~")] if Path.home().name else []),
            (ANY_HOME, "~"),
            *(
                (rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", HIDDEN)
                for name in sorted(set(names), key=len)[::-1]
                if name
            ),
        ]
        self.changed = False

    def text(self, text: str) -> str:
        clean = text
        for pattern, replacement in self._rules:
            clean = re.sub(pattern, replacement, clean)
        self.changed |= clean != text
        return clean

    def data(self, value: Any, named_keys: bool = False) -> Any:
        """JSON-like data. Keys are ours, except where the user names configurations."""
        if isinstance(value, dict):
            hidden = {key: _hidden(item) for key, item in value.items() if re.search(SECRET_NAME, key, re.IGNORECASE)}
            self.changed |= value != value | hidden
            value = value | hidden
            return {
                self.text(key) if named_keys else key: (
                    item
                    if key in OWN_WORDS and isinstance(item, str)
                    else self.data(item, key in ("configurations", "figures"))
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            hides_next = [
                isinstance(item, str) and re.fullmatch(rf"(?i)--?[\w-]*{SECRET_NAME}[\w-]*", item) for item in value
            ]
            self.changed |= any(hides_next[:-1])
            return [HIDDEN if hide else self.data(item) for hide, item in zip([None, *hides_next], value, strict=False)]
        return self.text(value) if isinstance(value, str) else value
