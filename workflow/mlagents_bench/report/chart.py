"""The data of the interactive learning curves, which templates/chart.js draws."""

import json
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from mlagents_bench.report.data import FigureData, thinned
from mlagents_bench.wording import tag_words

MAX_CONFIGURATIONS = 24
SHOWN_AT_FIRST = 4
POINTS = 4000  # in all, though a run keeps from 20 to 300


def curves_json(data: FigureData) -> str | None:
    """Returns the thinned curve of each run as JSON, or None if there is no curve."""
    curve = data.curve[np.isfinite(data.curve["value"])]
    names = data.with_curves(curve, MAX_CONFIGURATIONS)
    if not names:
        return None
    ranked = data.only([name for name in data.order if name in data.summary.ranked and name in names])
    at_first = ranked.best(SHOWN_AT_FIRST) or names[:1]
    runs = curve[curve["configuration"].isin(names)].groupby(["configuration", "run", "behavior"], dropna=False)
    most = int(np.clip(POINTS // runs.ngroups, 20, 300))
    lines: dict[Any, list[dict[str, Any]]] = {name: [] for name in names}
    several = curve["behavior"].nunique() > 1
    for (name, run, behavior), points in runs:
        kept = thinned(points, most)
        lines[name].append(
            {
                "run": f"{run} ({behavior})" if several and isinstance(behavior, str) else run,
                "tag": tag_words(kept["tag"].iloc[0]),
                "steps": kept["step"].tolist(),
                "time": [round(seconds, 2) if np.isfinite(seconds) else None for seconds in kept["seconds"].tolist()],
                "value": [float(f"{value:.5g}") for value in kept["value"]],
            }
        )
    groups = [
        {"name": data.label(name), "colour": to_hex(data.colours[name]), "on": name in at_first, "lines": lines[name]}
        for name in names
    ]
    goal = (data.summary.manifest.goal or {}).get("reward")
    return json.dumps({"goal": goal, "groups": groups}, ensure_ascii=False, separators=(",", ":"))
