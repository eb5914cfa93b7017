"""Opens a search in Optuna's storage. SQLite's file survives a kill, and Optuna's own tools can read it."""

import sqlite3
import warnings
from pathlib import Path

import optuna
import sqlalchemy

from mlagents_bench import store
from mlagents_bench.store.search import STORAGE
from mlagents_bench.tuning import race


def open_study(folder: Path, name: str) -> optuna.Study:
    """Opens the Optuna study of that name in the folder's optuna.db, or creates it."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    folder.mkdir(parents=True, exist_ok=True)
    path = (folder / STORAGE).resolve()
    try:
        # A path in the URL would end at a question mark.
        options = {"creator": lambda: sqlite3.connect(path), "poolclass": sqlalchemy.pool.SingletonThreadPool}
        storage = optuna.storages.RDBStorage("sqlite://", engine_kwargs=options)
        study = optuna.create_study(storage=storage, study_name=name, direction="minimize", load_if_exists=True)
        study.sampler = race.sampler(len(study.trials))  # With a fixed seed, a continued search would repeat itself.
        return study
    except (sqlalchemy.exc.DatabaseError, optuna.exceptions.StorageInternalError) as error:
        raise store.Damaged(path, "is damaged", "restore it, or remove it to search afresh.") from error
