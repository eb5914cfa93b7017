"""The rows of one attempt at a run that we trained, from its own files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mlagents_bench import store
from mlagents_bench.collect import disturbance, events, lessons, schema, timers
from mlagents_bench.runtimes import stack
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
TIMERS = Path("trainer", "run_logs", "timers.json")


def rewards(scalars: schema.Series, tag: str = REWARD_TAG) -> dict[str, float]:
    values = scalars.of(tag).value
    values = values[np.isfinite(values)]
    return {"final_reward": values[-1], "best_reward": values.max()} if len(values) else {}


def behaviors(attempt: store.Attempt, also: list[str]) -> Iterator[tuple[str, schema.Series, list[str]]]:
    """Each one's name, its scalars, and what is wrong with its event files."""
    output = attempt.folder / "trainer"
    found: dict[str, list[Path]] = {name: [] for name in (*attempt.record.get("behaviors", ()), *also)}
    for file in sorted(output.rglob(events.PATTERN)):
        found.setdefault(file.parent.relative_to(output).as_posix(), []).append(file)
    for behavior, paths in sorted(found.items()) or [("", [])]:  # the trainer meets them in an order that varies
        read = events.read_all(paths, lambda _, name=behavior: f"its event file in {name}")  # type: ignore[misc]
        scalars = schema.joined([file.scalars for file in read])
        scalars = scalars._replace(seconds=scalars.seconds - attempt.record.get("clock_start", np.nan))
        yield behavior, scalars, [file.problem for file in read if file.problem]


def row(attempt: store.Attempt, behavior: str, scalars: schema.Series, problems: list[str]) -> dict[str, Any]:
    """`model` is relative to the attempt's folder."""
    record, spec = attempt.record, attempt.spec
    made: dict[str, Any] = {"steps": scalars.step.max(), "seconds": scalars.seconds.max()} if scalars.tag else {}
    made |= {key: record[key] for key in MEASURED if key in record}
    made |= {key: value for key, value in record.get("usage", {}).items() if key in schema.RUNS}
    made |= {key: spec[key] for key in ("runtime", "engine", "batch", "order")}
    made |= {"framework": spec.get("framework", stack.MLAGENTS)} | timers.split(attempt.folder / TIMERS)
    if cpus := record.get("cpu_set"):
        made |= {"cpu_set": " ".join(map(str, cpus)), "cpus": record["cores"], "smt": len(cpus) > record["cores"]}
    provenance = {key: record.get(key) for key in PROVENANCE} | {k: spec[k] for k in ("stack", "player", "method")}
    made |= {"host": (record.get("host") or {}).get("label"), "provenance": json.dumps(provenance)}
    made |= rewards(scalars) | {"behavior": behavior or None}
    made["counts_from_step"] = lessons.counts_from(scalars, lessons.last(spec["trainer"])) or None
    if attempt.finished:
        made |= record["behaviors"].get(behavior, {})
        episodes_at = record.get("episodes_at", {}).get(behavior, {})
        made["episodes_to_goal"] = episodes_at.get(str(made.get("steps_to_goal")))
    warnings = [*disturbance.warnings(record), *record.get("warnings", ()), *problems]
    return made | {"warnings": "\n".join(warnings) or None}
