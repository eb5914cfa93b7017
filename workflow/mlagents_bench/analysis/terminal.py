# SHIM
from mlagents_bench.report.terminal import conclude, console, show, table

__all__ = ["conclude", "console", "show", "table"]
