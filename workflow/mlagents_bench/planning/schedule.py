# SHIM
from mlagents_bench.planning.setup import evaluation_settings as evaluation

__all__ = ["evaluation"]
