"""What lies where in a results folder, and the names that its folders can have.

<study>/study.json                 the manifest: the configurations, and the runs that the study consists of
<study>/runs/<name>/<seed>-<batch> one attempt at a run. Nothing here ever deletes one.
    evaluations/<key>              its saved models' play under one set of evaluation settings
<study>/trainers/<name>.yaml       each configuration's trainer file, which the report's commands name
<study>/trainers/files             copies of the checkpoints and demonstrations that those name
<study>/animation                  the leader's best model at play, beside random actions
<study>/earlier/<time>             files that were replaced, and could not have been made again
"""

import re
from datetime import UTC, datetime
from pathlib import Path

from mlagents_bench import files
from mlagents_bench.errors import bad_input

MANIFEST = "study.json"
RUNS, SCALARS, RUNS_CSV, SUMMARY_CSV = "runs.parquet", "scalars.parquet", "runs.csv", "summary.csv"
FINDINGS_CSV, ANALYSIS = "findings.csv", "analysis.json"
TABLES = (RUNS_CSV, RUNS, SCALARS, SUMMARY_CSV)
STUDY_FILES = (MANIFEST, *TABLES, FINDINGS_CSV, ANALYSIS)  # these change together
EARLIER, TRAINERS = "earlier", "trainers"
REPORT = Path("report", "index.html")
WORK = ".workflow"
BATCHES = Path(WORK, ".batches")  # a command that trains locks this, and keeps a folder for its batch in it
RESERVED_NAMES = ("report", "reference", "config", "figures", "pins")  # beside the studies, here or in a published site
NOT_ON_WINDOWS = re.compile(r'(?i)^(con|prn|aux|nul|com[0-9]|lpt[0-9]) *(\.|$)|[<>:"|?*]|[. ]$')


def check_name(name: str, where: Path | str, fix: str) -> None:
    if name.casefold() in RESERVED_NAMES or not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,79}", name):
        taken = ", ".join(RESERVED_NAMES)
        rule = f"it has 1 to 80 characters, no slash and no leading dot, and is none of {taken}"
        raise bad_input(where, "", f"{name!r} cannot name a study's folder: {rule}", fix)


def windows_notices(study: str) -> list[str]:
    notice = f"Windows cannot hold a folder called {study!r}, so these results cannot be copied or cloned there."
    return [f"{notice} Choose another name."] if NOT_ON_WINDOWS.search(study) else []


def slug(name: str) -> str:
    """A folder name that is safe on every system, and differs for names that differ."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) and not NOT_ON_WINDOWS.search(name):
        return name
    return f"{plain(name)}+{files.digest(name)[:8]}"


def plain(name: str) -> str:
    """Only its letters and digits, with hyphens between them."""
    return re.sub(r"[\W_]+", "-", name)[:40].strip("-") or "run"


def new_earlier_folder(study: Path) -> Path:
    """Where to keep files that are about to be replaced. It does not exist yet."""
    return study / EARLIER / f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"


def trainer_file(configuration: str, variant: str = "") -> str:
    """In the study's folder. A `variant` names the advice that has changed it."""
    return f"{TRAINERS}/{slug(configuration)}{f'.{variant}' if variant else ''}.yaml"
