"""`init --from-run`: drafts a study for `tune`, from a run that the user has trained."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from mlagents_bench import importing
from mlagents_bench.analysis.diagnosis.findings import RunDiagnosis, codes
from mlagents_bench.analysis.diagnosis.speed_rules import DEFAULT_TIME_SCALE
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.commands import own_study
from mlagents_bench.commands.own_study import Draft, UserGame
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.errors import BadInput, Unusable, bad_input
from mlagents_bench.players import existing
from mlagents_bench.report import finding_text
from mlagents_bench.store import events
from mlagents_bench.study import named_files, trainer_file, yamlfile
from mlagents_bench.tuning import outlook
from mlagents_bench.tuning.time_budget import BASELINE_RUNS_IN_A_SEARCH
from mlagents_bench.wording import duration, reward_text, time_option

BUDGET_FACTOR = 3  # the budget over the steps that the run needed, which vary severalfold between seeds
RATE_RUNS_IN_A_SEARCH = 25  # with no goal. Six of the baseline, and six of the winner, confirm a gain.
MIN_SEARCH_SECONDS = 1800
GOAL = """
# A little under the {level}. It came there at step {step:,}.
goal: {goal}
budget: {{steps: {budget}}}
"""
TUNE = """
tune:
  baseline_seconds: {seconds:.0f}  # what the run took to come to the goal
"""
TIME_SCALE = """
# The run had time_scale {now:g}, and the search tries 20 too. That can change a game's physics. If yours cannot
# bear it, add `keep: [time_scale]` under `tune`.
"""
IN_A_BUILD = """
# The run's settings, in a build. `mlagents-bench tune` starts from here.
configurations:
  as-trained: {}
"""
IN_THE_EDITOR = """
# The run's settings, in the Editor that you have open. `mlagents-bench tune` starts from here.
# To train a build of the project instead, remove the mode. The search can then try several players.
configurations:
  as-trained: {{mode: attached{resets}}}
"""


class DraftedGoal(NamedTuple):
    """The goal and the budget of the drafted study."""

    text: str  # its lines in the study file
    seconds: float | None  # that the run took to come there


def of_run(config: Path, run: Path, build: Path | None, trainer: Path | None = None) -> Draft:
    """Drafts a study and its trainer file in the folder `config`, with the settings and the goal of `run`.

    `build` is the game, if the run does not tell. `trainer` is the user's trainer file, for a run that has not written
    its configuration.yaml.
    """
    run = (run.parent if run.name == "configuration.yaml" else run).resolve()
    source = _settings_file(run, trainer)
    read = trainer_file.read(source)
    name = own_study.file_name(run.name)
    working = run.parent.parent
    game = own_study.given_game(build) if build else _game_of_run(run, read.document.data, working)
    study = config / "studies" / f"{name}.yaml"
    copy = config / "trainers" / f"{name}.yaml"
    diagnosis = _diagnose(run)
    goal = _goal_section(diagnosis, read.settings) if diagnosis else None
    steps_for_a_rate = own_study.steps_for_a_rate(read.settings)

    stated = working if named_files.names_any(read.settings) else None
    text = own_study.head(study, f"How fast can {run.name} train?", game, copy, stated)
    text += goal.text if goal else own_study.NO_GOAL.format(steps_for_a_rate)
    text += own_study.defaults(read.settings, has_cameras=bool(diagnosis and diagnosis.row.get("has_cameras")))
    time_scale = (read.settings.get("engine_settings") or {}).get("time_scale", DEFAULT_TIME_SCALE)
    if time_scale < DEFAULT_TIME_SCALE:
        text += TIME_SCALE.format(now=time_scale)
    if goal and goal.seconds and goal.seconds >= 1:
        text += TUNE.format(seconds=goal.seconds)
    env = read.document.data.get("env_settings") or {}
    is_attached = not build and not env.get("env_path") and (env.get("num_envs") or 1) == 1
    text += _in_the_editor(env) if is_attached else IN_A_BUILD
    game = game._replace(has_local_editor=game.has_local_editor or is_attached)
    own_study.check(study, text, game, source)

    notes = [_learning_note(diagnosis)] if diagnosis and diagnosis.learning else []
    if not goal:
        notes.append("The study has no goal, so `tune` looks only for the most steps per second.")
    options, on_time = _time_for_the_search(diagnosis, goal, steps_for_a_rate)
    contents = {study: text, copy: yamlfile.dump(_without_seeds(read.settings))}
    return Draft(study, contents, game.has_local_editor, options, (*notes, *on_time))


def _in_the_editor(env: dict[str, Any]) -> str:
    """Writes the configuration of a run in the Editor, which has ignored any areas and arguments that it was given."""
    resets = ""
    if (env.get("num_areas") or 1) > 1:
        resets += ", areas: 1"
    if env.get("env_args"):
        resets += ", player_args: []"
    return IN_THE_EDITOR.format(resets=resets)


def _settings_file(run: Path, trainer: Path | None) -> Path:
    written = run / "configuration.yaml"
    if written.is_file():
        if trainer:
            raise bad_input("--trainer", "", "is not needed: the run has its settings", "give only one of the two.")
        return written
    if any(run.glob(f"*/{events.PATTERN}")):
        if trainer:
            return trainer
        diagnosis = _diagnose(run)
        shown = f" {_learning_note(diagnosis)}" if diagnosis and diagnosis.learning else ""
        cause = f"{run} has no configuration.yaml. {finding_text.WRITTEN_AT_THE_END}{shown}".rstrip(".")
        raise bad_input("--from-run", "", cause, "add --trainer with the trainer file that you gave mlagents-learn.")
    inside = sorted(path.parents[1] for path in run.glob(f"*/*/{events.PATTERN}"))
    inside = sorted(path.parent for path in run.glob("*/configuration.yaml")) or inside
    fix = f"name one run, such as {inside[0]}." if inside else "name a run's folder, such as results/RUN."
    raise bad_input("--from-run", "", f"{run} has no configuration.yaml, as ML-Agents writes from 0.17 on", fix)


def _diagnose(run: Path) -> RunDiagnosis | None:
    with suppress(BadInput), TemporaryDirectory() as nowhere:  # it may have left no curve
        tables = importing.read([run], importing.Options(name="run"), Path(nowhere))
        found = StudyAnalysis(tables).diagnoses
        return max(found, key=lambda one: one.row.get("steps", 0), default=None)
    return None


def _learning_note(diagnosis: RunDiagnosis) -> str:
    said = [one for one in diagnosis.learning if one.code != "plateau"]
    return f"{finding_text.IS_IT_LEARNING} {finding_text.on_learning(said)}"


def _game_of_run(run: Path, settings: dict[str, Any], working: Path) -> UserGame:
    """Returns the build that the run was trained in, or else the Unity project that it lies in."""
    places = list(filter(existing.is_project, run.parents))
    if built := (settings.get("env_settings") or {}).get("env_path"):
        places.insert(0, working / str(built))
    cause = "was trained in the Editor, in no project above it"
    for place in places:
        try:
            return UserGame.at(place)
        except Unusable as problem:
            cause = f"its game cannot be used here: {problem.args[0]}"
        except (OSError, ValueError):
            cause = f"its game cannot be read at {place}"
    raise bad_input(run, "", cause, "add --build with a build of the game for this system, or with its Unity project.")


def _without_seeds(settings: Any) -> Any:
    """Removes the seeds that the trainer drew for its samplers, since each run must draw its own."""
    if isinstance(settings, dict):
        drawn = {"seed"} if settings.keys() & {"min_value", "mean", "intervals", "value"} else set()
        return {key: _without_seeds(value) for key, value in settings.items() if key not in drawn}
    return list(map(_without_seeds, settings)) if isinstance(settings, list) else settings


def _goal_section(diagnosis: RunDiagnosis, settings: dict[str, Any]) -> DraftedGoal | None:
    """Takes the goal from the behavior with the most steps among those that learnt, if a study can repeat that."""
    best = next((one for one in diagnosis.learning if one.code in ("learnt", "collapsed")), None)
    if "early-lesson" in codes(diagnosis.learning) or not best or not best.step:
        return None
    goal: dict[str, Any] = {"reward": best.goal}
    if best.tag != REWARD_TAG:
        goal["tag"] = best.tag
    is_named = best.behavior in settings["behaviors"] or "default_settings" in settings
    if is_named and len({one.behavior for one in diagnosis.learning}) > 1:
        goal["behavior"] = best.behavior
    listed = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in goal.items())
    level = "level that the run ended at"
    if best.code == "collapsed":
        level = f"run's peak, from which it later fell to {reward_text(best.level, 3)}"
    seconds = best.seconds
    if seconds is None and (rate := diagnosis.row.get("steps_per_second")):
        seconds = best.step / rate
    return DraftedGoal(
        GOAL.format(level=level, step=best.step, goal=f"{{{listed}}}", budget=BUDGET_FACTOR * best.step), seconds
    )


def _time_for_the_search(
    diagnosis: RunDiagnosis | None, goal: DraftedGoal | None, steps_for_a_rate: int
) -> tuple[tuple[str, ...], list[str]]:
    """Returns the `--time` option that holds a search and its confirmation, and notes on what it can settle."""
    rate = diagnosis.row.get("steps_per_second") if diagnosis else None
    if not rate:
        return (), []

    if not (goal and goal.seconds):
        option = time_option(max(MIN_SEARCH_SECONDS, RATE_RUNS_IN_A_SEARCH * steps_for_a_rate / rate))
        return tuple(option.split()), [f"At the run's rate, {option} settles the steps per second."]
    seconds = max(MIN_SEARCH_SECONDS, BASELINE_RUNS_IN_A_SEARCH * goal.seconds)
    gain = goal.seconds / outlook.slowest_confirmable(seconds)
    settles = f"a gain of {gain:.1f}× or more, or else the gain in steps per second" if gain > 1 else "a gain"
    note = (
        f"The run needed {duration(goal.seconds)} for the goal. {time_option(seconds)} holds "
        f"{seconds / goal.seconds:.0f} such runs, which is enough to confirm {settles}. Add --dry-run to see what "
        "another time can settle."
    )
    return tuple(time_option(seconds).split()), [note]
