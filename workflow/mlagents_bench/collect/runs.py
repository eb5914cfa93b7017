"""Collects the runs that we trained."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlagents_bench import stack, store
from mlagents_bench.collect import crossing, disturbance, evaluation, events, schema, timers
from mlagents_bench.store import REWARD_TAG

MEASURED = (
    "outcome",
    "reason",
    "seconds",
    "startup_seconds",
    "agents",
    "torch_threads",
    "launch_seconds",
    "import_seconds",
    "node",
)
PROVENANCE = ("host", "image", "renderer", "log_end", "traceback")


def collect(
    manifest: store.Manifest, matched: list[store.Attempt | None], results: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    position = {configuration.name: index for index, configuration in enumerate(manifest.configurations)}
    rows, series = [], []
    for slot, attempt in sorted(zip(manifest.runs, matched, strict=True), key=lambda p: position[p[0].configuration]):
        if attempt:
            path = attempt.folder.relative_to(results).as_posix()
            label = {"study": manifest.name, "configuration": slot.configuration, "seed": slot.seed, "path": path}
            label |= {
                "run": f"{slot.configuration}, seed {slot.seed}",
                "tag": (manifest.goal or {}).get("tag", REWARD_TAG),
            }
            factors = factor_columns(manifest.configurations[position[slot.configuration]].factors)
            played = attempt.evaluation(slot.evaluation)
            for row, scalars in _behaviors(attempt, path):
                behavior, goal = row["behavior"], manifest.goal or {}
                episodes_at = attempt.record.get("episodes_at", {}).get(behavior, {})
                row |= {"episodes_to_goal": episodes_at.get(str(row.get("steps_to_goal")))}
                row |= evaluation.columns(played, behavior)
                if manifest.require and attempt.finished and goal.get("behavior", behavior) == behavior:
                    row["requirement_met"] = crossing.meets(manifest, row, scalars, episodes_at)
                rows.append(label | factors | row)
                series.append(scalars)
    return schema.runs_table(rows), schema.scalars_table(rows, series)


def factor_columns(factors: dict[str, Any]) -> dict[str, Any]:
    return {
        name: (json.dumps(value, ensure_ascii=False) if value else None) if isinstance(value, list | dict) else value
        for name, value in factors.items()
    }


def rewards(scalars: schema.Series, tag: str = REWARD_TAG) -> dict[str, float]:
    values = scalars.of(tag).value
    values = values[~np.isnan(values)]
    return {"final_reward": values[-1], "best_reward": values.max()} if len(values) else {}


def _behaviors(attempt: store.Attempt, path: str) -> Iterator[tuple[dict[str, Any], schema.Series]]:
    record, spec, output = attempt.record, attempt.spec, attempt.folder / "trainer"
    run = {key: record[key] for key in MEASURED if key in record} | record.get("usage", {})
    run |= {key: spec[key] for key in ("runtime", "engine", "batch", "order")}
    run |= {"framework": spec.get("framework", stack.MLAGENTS)}
    run |= timers.split(output / "run_logs" / "timers.json")
    if "cpu_set" in record:
        cpus = record["cpu_set"]
        run |= {"cpu_set": " ".join(map(str, cpus)), "cpus": record["cores"], "smt": len(cpus) > record["cores"]}
    provenance = {key: record.get(key) for key in PROVENANCE} | {
        key: spec[key] for key in ("stack", "player", "method")
    }
    run |= {"host": record.get("host", {}).get("label"), "provenance": json.dumps(provenance)}

    found: dict[str, list[Path]] = {name: [] for name in record.get("behaviors", ())}
    for file in sorted(output.rglob(events.PATTERN)):
        found.setdefault(file.parent.relative_to(output).as_posix(), []).append(file)
    for behavior, paths in sorted(found.items()) or [("", [])]:  # the trainer meets them in an order that varies
        read = [events.read(file, f"its event file in {behavior}") for file in paths]
        scalars = schema.joined([file.scalars for file in read])
        scalars = scalars._replace(seconds=scalars.seconds - record.get("clock_start", np.nan))
        so_far = {"steps": scalars.step.max(), "seconds": scalars.seconds.max()} if scalars.tag else {}
        row = so_far | run | rewards(scalars) | {"behavior": behavior or None}
        if attempt.finished:
            row |= record["behaviors"].get(behavior, {})
            row["model"] = f"{path}/{row['model']}" if "model" in row else None
        problems = [*record.get("warnings", ()), *(file.problem for file in read if file.problem)]
        yield row | {"warnings": "\n".join([*disturbance.warnings(record), *problems]) or None}, scalars
