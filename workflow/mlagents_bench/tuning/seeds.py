# SHIM
from mlagents_bench.tuning.auto_seeds import next_block
from mlagents_bench.tuning.auto_seeds import summarise as summarised
from mlagents_bench.tuning.auto_seeds import without_tried_runs as untried

__all__ = ["next_block", "summarised", "untried"]
