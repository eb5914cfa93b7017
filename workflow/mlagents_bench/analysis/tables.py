# SHIM
from mlagents_bench.report.tables import preview, rebuild, refresh, replace

__all__ = ["preview", "rebuild", "refresh", "replace"]
