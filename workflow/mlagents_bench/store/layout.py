"""The names of the files and folders in a results folder.

overall.csv, overall-by-tag.csv    the mean over studies that share configuration names
<study>/study.json                 the manifest: the study's configurations and runs
<study>/runs/<name>/<seed>-<batch> one attempt at a run; mlagents-bench never deletes these
    evaluations/<key>              the evaluation of its saved models under one set of settings
<study>/trainers/<name>.yaml       each configuration's trainer file, which the report's commands use
<study>/trainers/files             copies of the checkpoints and demonstrations that those name
<study>/animation                  clips of the best model and of random actions
<study>/earlier/<time>             backups of replaced files that could not be made again
"""

import re
from datetime import UTC, datetime
from pathlib import Path

from mlagents_bench import files
from mlagents_bench.errors import bad_input

MANIFEST = "study.json"
RUNS = "runs.parquet"
SCALARS = "scalars.parquet"
RUNS_CSV = "runs.csv"
SUMMARY_CSV = "summary.csv"
FINDINGS_CSV = "findings.csv"
ANALYSIS = "analysis.json"
TABLES = (RUNS_CSV, RUNS, SCALARS, SUMMARY_CSV)
STUDY_FILES = (MANIFEST, *TABLES, FINDINGS_CSV, ANALYSIS)  # these change together
OVERALL_CSV = "overall.csv"
BY_TAG_CSV = "overall-by-tag.csv"
EARLIER, TRAINERS = "earlier", "trainers"
REPORT = Path("report", "index.html")
WORK = ".workflow"
BATCHES = Path(WORK, ".batches")  # a command that trains locks this, and keeps a folder for its batch in it
# These stand beside the studies, here or in a published site.
RESERVED_NAMES = ("report", "reference", "config", "figures", "pins", OVERALL_CSV, BY_TAG_CSV)
NOT_ON_WINDOWS = re.compile(r'(?i)^(con|prn|aux|nul|com[0-9]|lpt[0-9]) *(\.|$)|[<>:"|?*]|[. ]$')


def check_name(name: str, where: Path | str, fix: str) -> None:
    """Refuses a name that cannot be a study's folder. `where` and `fix` go into the message."""
    if name.casefold() in RESERVED_NAMES or not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,79}", name):
        taken = ", ".join(RESERVED_NAMES)
        rule = f"a name must have 1 to 80 characters, no slash and no leading dot, and must not be any of {taken}"
        raise bad_input(where, "", f"{name!r} cannot name a study's folder: {rule}", fix)


def windows_notices(study: str) -> list[str]:
    """Returns a warning if Windows does not allow a folder of this name."""
    notice = f"Windows does not allow a folder called {study!r}, so these results cannot be copied or cloned there."
    return [f"{notice} Choose another name."] if NOT_ON_WINDOWS.search(study) else []


def slug(name: str) -> str:
    """Turns a name into a folder name that is safe on every system. Different names give different folders."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) and not NOT_ON_WINDOWS.search(name):
        return name
    return f"{plain(name)}+{files.digest(name)[:8]}"


def plain(name: str) -> str:
    """Reduces a name to at most 40 letters, digits and hyphens."""
    return re.sub(r"[\W_]+", "-", name)[:40].strip("-") or "run"


def new_earlier_folder(study: Path) -> Path:
    """Returns a new path, not yet created, for backups of files that are about to be replaced."""
    return study / EARLIER / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"


def trainer_file(configuration: str, variant: str = "") -> str:
    """Returns a configuration's trainer file, relative to its study. `variant` names advice applied to it."""
    suffix = f".{variant}.yaml" if variant else ".yaml"
    return f"{TRAINERS}/{slug(configuration)}{suffix}"
