# SHIM
from mlagents_bench.store.sidecar_files import HEAD_BYTES, head
from mlagents_bench.store.sidecar_files import placeholder_problem as absence

__all__ = ["HEAD_BYTES", "absence", "head"]
