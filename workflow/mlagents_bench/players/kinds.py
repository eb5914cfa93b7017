# SHIM
from mlagents_bench.players.platforms import current as here

__all__ = ["here"]
