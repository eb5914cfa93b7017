"""Takes the user's name, the host's name, paths and secrets out of text that is about to be published."""

import itertools
import os
import re
from pathlib import Path
from typing import Any

from mlagents_bench import store
from mlagents_bench.publish import paths
from mlagents_bench.system import host

HIDDEN = "***"
SECRET_NAME = r"(?:token(?!i[sz]er?\b)|secret|passw|api.?key|access.?key|credential|serial(?!i[sz]e\b)|licen[cs]|email)"
# A switch is no secret, whatever it is called. A run's name may go on with its number, or with another setting.
SWITCH = r"(?:on|off|true|false|yes|no|none|null|auto|enabled|disabled)"
NO_SWITCH = rf"(?!['\"]{SWITCH}['\"]|{SWITCH}(?:[_-]?(?:seed|run)?[_-]?\d{{1,5}})?(?:$|[\s,)/\"']|[_-][a-z_]+=))"
SHORTEST_SECRET = 6
ANY_HOME = r"(?:[A-Za-z]:)?[\\/]+(?:home|Users)[\\/]+[^\\/\"'\n]+"
SECRET_OPTION = rf"(?i)(--?[\w-]*{SECRET_NAME}[\w-]*(?:=|\", \")){NO_SWITCH}[^\s\"]+"  # alone, or in a JSON list
NO_NUMBER = r"(?:[^\s\d'\"*]|(?=\d+[a-z])[a-z\d]{12})"  # a hexadecimal key may start with a digit
SECRET_ARGUMENT = rf"(?i)({SECRET_NAME}\w*=){NO_SWITCH}(?:'[^']*'|\"[^\"]*\"|{NO_NUMBER}[^\s,)\"]*)"  # in a label
SECRET_IN_JSON = rf'(?i)({SECRET_NAME}\w*": ")(?!{SWITCH}")(?:[^"\\]|\\.)*'  # in a name that a matrix made
# The trainer reads these suffixes, and a Gymnasium environment's file is in its label anyway.
KEPT_OF_A_PATH = r"\.(?:demo|pt)$|[\\/][^\\/]+\.py:\w+$"
URL_PASSWORD = r"(?<=://)[^/@\s]+@"
EVENT_FILE_HOST = r"(?<=\.tfevents\.)(\d+)\.\S+"
# Values under these keys are this project's own words, which a user called "docker" or "player" must not garble.
OWN_WORDS = {"runtime", "engine", "mode", "outcome", "example", "trainer_type", "framework", "tag", "study"}


def _hidden(value: Any) -> Any:
    """Text, also as a matrix's levels. A number under such a key is a setting, such as max_tokens."""
    if isinstance(value, list):
        return list(map(_hidden, value))
    return HIDDEN if isinstance(value, str) and not _is_switch(value) else value


def _is_switch(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(SWITCH, value, re.IGNORECASE))


class Scrubber:
    """One for each study. Give it the manifest first, so that it knows the configurations when it meets the tables."""

    def __init__(self) -> None:
        secrets = [value for name, value in os.environ.items() if re.search(SECRET_NAME, name, re.IGNORECASE)]
        names = [Path.home().name, host.name(), host.name().split(".")[0]]
        names += [os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "USERNAME")]
        self._secrets = [s for s in secrets if len(s) >= SHORTEST_SECRET and not s.isdigit() and not _is_switch(s)]
        self._homes = [re.escape(str(Path.home())) + r"(?![\w.-])"] * bool(Path.home().name) + [ANY_HOME]
        self._rules = [
            (SECRET_OPTION, rf"\g<1>{HIDDEN}"),
            (SECRET_ARGUMENT, rf"\g<1>{HIDDEN}"),
            (SECRET_IN_JSON, rf"\g<1>{HIDDEN}"),
            (URL_PASSWORD, ""),
            (EVENT_FILE_HOST, r"\1"),
            *((home, "~") for home in self._homes),
            *(
                (rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", HIDDEN)
                for name in sorted(set(names), key=len)[::-1]
                if name
            ),
        ]
        self._numbers: dict[str, int] = {}
        self._renamed: dict[str, str] = {}
        self._folders: dict[str, str] = {}
        self.changed = False

    def text(self, text: str) -> str:
        if (name := re.sub(r", seed \d+$", "", text)) in self._renamed:  # a run is called after its configuration
            return self._renamed[name] + text.removeprefix(name)
        clean = re.sub(r"(?<=/runs/)[^/]+", lambda folder: self._folders.get(folder[0], folder[0]), text)
        for secret in self._secrets:  # first, since a part of one may look like a path
            clean = clean.replace(secret, HIDDEN)
        clean = self._without_paths(clean)
        for pattern, replacement in self._rules:
            clean = re.sub(pattern, replacement, clean)
        self.changed |= clean != text
        return clean

    def _without_paths(self, text: str) -> str:
        clean = paths.replaced(text, self._stand_in)
        self.changed |= clean != text
        return clean

    def _stand_in(self, path: str) -> str:
        """Each path has a number of its own, so that configurations which differ only in one stay apart."""
        for pattern in self._homes:
            if home := re.match(pattern, path):
                return self._without_paths("~" + path[home.end() :])
        number = self._numbers.setdefault(re.sub(r"\\+", r"\\", path), len(self._numbers) + 1)  # JSON doubles them
        kept = re.search(KEPT_OF_A_PATH, path)
        return f"path-{number}" + (kept[0].replace("\\", "/") if kept else "")

    def _configuration(self, name: str) -> None:
        """A run's folder is named after its configuration, in a form that no rule would recognise."""
        if (clean := self.text(name)) != name:
            self._renamed[name], self._folders[store.slug(name)] = clean, store.slug(clean)

    def data(self, value: Any, named_keys: bool = False) -> Any:
        """JSON-like data. Keys are ours, except where the user names configurations."""
        if isinstance(value, dict):
            hidden = {key: _hidden(item) for key, item in value.items() if re.search(SECRET_NAME, key, re.IGNORECASE)}
            self.changed |= value != value | hidden
            value = value | hidden
            return {
                self.text(key) if named_keys else self._without_paths(key): (
                    (item if key == "tag" else self._without_paths(item))
                    if key in OWN_WORDS and isinstance(item, str)
                    else self.data(item, key in ("configurations", "figures"))
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            for item in value if named_keys else ():
                if isinstance(item, dict) and isinstance(item.get("name"), str):
                    self._configuration(item["name"])
            hide = [
                isinstance(before, str)
                and re.fullmatch(rf"(?i)--?[\w-]*{SECRET_NAME}[\w-]*", before)
                and not _is_switch(item)
                for before, item in itertools.pairwise([None, *value])
            ]
            self.changed |= any(hide)
            return [HIDDEN if hidden else self.data(item) for hidden, item in zip(hide, value, strict=True)]
        return self.text(value) if isinstance(value, str) else value
