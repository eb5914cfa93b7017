# SHIM
from mlagents_bench.report.differences import short

__all__ = ["short"]
