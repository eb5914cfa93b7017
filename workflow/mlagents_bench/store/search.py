"""search.json: what `tune` found, beside the tables of the study that confirmed it."""

from pathlib import Path

from pydantic import Field, JsonValue

from mlagents_bench import files
from mlagents_bench.contract import FORMAT
from mlagents_bench.store import transaction
from mlagents_bench.store.manifest import Manifest
from mlagents_bench.store.versioned import Shape, read

ACCOUNT = "search.json"
TRIALS = "trials.csv"
BEST = "best.yaml"
BEST_FAST = "best-fast.yaml"
DIFF = "best.diff"
STORAGE = "optuna.db"
WINNER = "tuned"  # the configuration that has the search's winning settings
FAST = "tuned-fast"  # and the one that trains them with mlagents-fast
UNCONFIRMED = "unconfirmed"  # holds a folder for each search that confirmed nothing, after one that did
FILES = (ACCOUNT, TRIALS, BEST, BEST_FAST, DIFF)


class Point(Shape):
    """One dot in the figure of the search's progress."""

    at: float  # seconds of the search
    value: float  # seconds to the goal, or with no goal steps per second
    stopped: bool = False


class Account(Shape):
    """The content of search.json."""

    format: int = FORMAT
    runs: str  # the digest of the runs of the confirmation
    answer: str
    recommended: str  # the configuration to use with the stock trainer
    changes: dict[str, list[JsonValue]]  # of the search's winner: each factor's level before and after
    commands: list[str]
    seconds: float
    trials: int
    points: list[Point]
    leaders: list[Point]
    importances: dict[str, float]
    fast_recommended: bool = False
    fast_commands: list[str] = Field(default_factory=list)
    verdict: str | None = None  # a code of analysis.search_verdict, as is the next
    fast_verdict: str | None = None


def digest(manifest: Manifest) -> str:
    """Returns a name for the set of runs in a manifest."""
    return files.digest([slot.key for slot in manifest.runs])


def read_account(study: Path, manifest: Manifest) -> Account | None:
    """Reads search.json. Returns None if there is none, or if it describes other runs than the manifest has."""
    fix = "the same `mlagents-bench tune` writes it again."
    path = transaction.path(study, ACCOUNT)
    found = read(path, Account, fix) if path.exists() else None
    return found if found and found.runs == digest(manifest) else None
