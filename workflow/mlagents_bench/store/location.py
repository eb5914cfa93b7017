"""Which results folder a command uses."""

from pathlib import Path

from mlagents_bench import files
from mlagents_bench.store.ownership import studies

USUAL, BESIDE = Path("results"), Path("bench-results")
TRAINERS_OWN = ("*/configuration.yaml", "*/run_logs", "*/*.tfevents.*", "*/*/*.tfevents.*")


def results_folder(given: Path | None) -> tuple[Path, str | None]:
    """The folder, and a notice if it is not the usual one. mlagents-learn writes into `results` too."""
    folder, notice = given or USUAL, None
    files.check_folder(folder, "--results")
    if not given and not studies(USUAL):
        if any(any(USUAL.glob(pattern)) for pattern in TRAINERS_OWN):
            folder, notice = BESIDE, f"Note: {USUAL} is ML-Agents' own folder, so the results folder is {BESIDE}."
        elif studies(BESIDE):
            folder, notice = BESIDE, f"Note: {USUAL} holds no study, so the results folder is {BESIDE}."
        files.check_folder(folder, "--results")
    return folder, notice
