# SHIM
from mlagents_bench.analysis.open_intervals import find_open_intervals
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.report.caveats import open_intervals_note


def why_open(summary: Summary, names: list[str]) -> str:
    return open_intervals_note(summary, find_open_intervals(summary, names))
