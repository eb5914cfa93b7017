"""`init --from-run`: a study that starts from a run which the user trained, for `tune`."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlagents_bench import importing
from mlagents_bench.analysis import plateau
from mlagents_bench.collect import schema
from mlagents_bench.commands import own_study
from mlagents_bench.commands.own_study import Draft, Game
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import BadInput, bad_input
from mlagents_bench.players import existing
from mlagents_bench.store.series import NO_SCALARS
from mlagents_bench.study import named_files, trainer_file, yamlfile

BUDGET = 3  # times the steps that the run needed: they vary severalfold between seeds
GOAL = """
# A little under the level that the run ended at. It first came there at step {step:,}.
goal: {goal}
budget: {{steps: {budget}}}
"""
REST = """
# The run's settings, in a build with no graphics. `mlagents-bench tune` starts from here.
configurations:
  as-trained: {}
"""


def of_run(config: Path, run: Path, build: Path | None) -> Draft:
    run = (run.parent if run.name == "configuration.yaml" else run).resolve()
    if not (source := run / "configuration.yaml").is_file():
        inside = sorted(path.parent.name for path in run.glob("*/configuration.yaml"))
        fix = f"name one run, such as {run / inside[0]}." if inside else "name a run's folder, such as results/RUN."
        raise bad_input("--from-run", "", f"{run} has no configuration.yaml, as ML-Agents writes from 0.17 on", fix)
    read, name, working = trainer_file.read(source), own_study.file_name(run.name), run.parent.parent
    game = own_study.given_game(build) if build else _its_game(run, read.document.data, working)
    study, trainer = config / "studies" / f"{name}.yaml", config / "trainers" / f"{name}.yaml"
    stated = working if named_files.names_any(read.settings) else None
    text = own_study.head(study, f"How fast can {run.name} train?", game, trainer, stated)
    text += _goal(run, read.settings) or own_study.NO_GOAL.format(own_study.steps_for_a_rate(read.settings))
    text += own_study.defaults(read.settings) + REST
    own_study.check(study, text, game, source)
    return Draft(study, {study: text, trainer: yamlfile.dump(_without_seeds(read.settings))}, game.has_local_editor)


def _its_game(run: Path, settings: dict[str, Any], working: Path) -> Game:
    """The build that it was trained in, or else the Unity project that it lies in."""
    built, cause = (
        (settings.get("env_settings") or {}).get("env_path"),
        "was trained in the Editor, in no project above it",
    )
    for place in [*([working / str(built)] if built else []), *filter(existing.is_project, run.parents)]:
        try:
            return Game.at(place)
        except existing.Unusable as problem:
            cause = f"its game cannot be used here: {problem.args[0]}"
        except (OSError, ValueError):
            cause = f"its game cannot be read at {place}"
    raise bad_input(run, "", cause, "add --build with a build of the game for this system, or with its Unity project.")


def _without_seeds(settings: Any) -> Any:
    """The trainer wrote down those that it drew for its samplers, which each run must draw anew."""
    if isinstance(settings, dict):
        drawn = {"seed"} if settings.keys() & {"min_value", "mean", "intervals", "value"} else set()
        return {key: _without_seeds(value) for key, value in settings.items() if key not in drawn}
    return list(map(_without_seeds, settings)) if isinstance(settings, list) else settings


def _goal(run: Path, settings: dict[str, Any]) -> str | None:
    """Of the behavior that took the most steps, if that clearly learnt."""
    with suppress(BadInput), TemporaryDirectory() as nowhere:  # it may have left no curve
        tables = importing.read([run], importing.Options(name="run"), Path(nowhere))
        rows, curves = tables.runs[tables.runs["not_ranked"].isna()], schema.by_behavior(tables.scalars)
        for row in rows.dropna(subset=["steps", "behavior"]).nlargest(1, "steps").to_dict("records"):
            scalars = curves.get((row["run"], row["behavior"]), NO_SCALARS)
            scalars = scalars.where((scalars.seconds >= 0) & (scalars.step >= (row["counts_from_step"] or 0)))
            tag = row["tag"] or REWARD_TAG
            if found := plateau.find(scalars.of(tag)):
                goal: dict[str, Any] = {"reward": found.goal} | ({"tag": tag} if tag != REWARD_TAG else {})
                named = row["behavior"] in settings["behaviors"] or "default_settings" in settings
                goal |= {"behavior": row["behavior"]} if named and len(rows) > 1 else {}
                listed = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in goal.items())
                return GOAL.format(step=found.step, goal=f"{{{listed}}}", budget=BUDGET * found.step)
    return None
