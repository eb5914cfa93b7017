# SHIM
from mlagents_bench.store.transaction import ARRIVING, path, write

__all__ = ["ARRIVING", "path", "write"]
