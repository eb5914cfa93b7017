# SHIM
from mlagents_bench.report.train_command import INSTALL
from mlagents_bench.report.train_command import train_command as recipe

__all__ = ["INSTALL", "recipe"]
