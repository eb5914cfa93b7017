"""Chooses the results folder that a command uses."""

from pathlib import Path

from mlagents_bench import files
from mlagents_bench.store.ownership import studies

DEFAULT = Path("results")
FALLBACK = Path("bench-results")
MLAGENTS_OUTPUT = ("*/configuration.yaml", "*/run_logs", "*/*.tfevents.*", "*/*/*.tfevents.*")


def results_folder(given: Path | None) -> tuple[Path, str | None]:
    """Returns the folder, and a notice if it falls back because mlagents-learn also writes into `results`."""
    files.check_folder(given or DEFAULT, "--results")
    if given or studies(DEFAULT):
        return given or DEFAULT, None
    if any(any(DEFAULT.glob(pattern)) for pattern in MLAGENTS_OUTPUT):
        files.check_folder(FALLBACK, "--results")
        return FALLBACK, f"Note: {DEFAULT} is ML-Agents' own folder, so the results folder is {FALLBACK}."
    if studies(FALLBACK):
        return FALLBACK, f"Note: {DEFAULT} holds no study, so the results folder is {FALLBACK}."
    return DEFAULT, None
