# SHIM
from mlagents_bench.store.manifest_schema import StoredTrainer as Trainer

__all__ = ["Trainer"]
