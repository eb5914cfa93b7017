"""The command that follows each advice."""

from typing import NamedTuple

from mlagents_bench import store
from mlagents_bench.analysis import recipe
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.diagnosis.findings import Advice, Change, RunDiagnosis
from mlagents_bench.contract import behaviors
from mlagents_bench.store.analysis import Command, Place, TrainerVariant


class HowTo(NamedTuple):
    command: Command  # empty where there is none
    remarks: list[str]
    variant: TrainerVariant | None = None  # the trainer file that the command needs, if it is not the run's own


def how_to(
    advice: Advice, diagnosis: RunDiagnosis, configuration: store.Configuration, study: str, earlier: list[Change]
) -> HowTo:
    """`earlier` are the changes that the reader has been advised before this one."""
    row = diagnosis.row
    if advice.code == Change.FIX_LEARNING:
        is_run_folder = "path" in row and behaviors(configuration.trainer)
        return HowTo(["tensorboard", "--logdir", Place(path=row["path"])] if is_run_folder else [], [])

    variant, file = None, store.trainer_file(configuration.name)
    if advice.edits_trainer_file and advice.setting and advice.advised is not None:
        file = store.trainer_file(configuration.name, variant=advice.code)
        variant = TrainerVariant(
            file=file, configuration=configuration.name, setting=advice.setting, was=advice.now, value=advice.advised
        )
    # Whoever follows the list has raised the time scale by then, and a later command must not lower it again.
    raised = next(
        (one.factors for one in diagnosis.advice if one.code == Change.TIME_SCALE and one.code in earlier), {}
    )
    made = recipe.recipe(
        configuration.model_copy(update={"factors": configuration.factors | raised | advice.factors}),
        Arm([row]),
        Place(path=f"{study}/{file}"),
        run_id=f"{store.plain(configuration.name)}-{advice.code}",
        spelt_out=["time_scale"] if raised or advice.code == Change.TIME_SCALE else [],
    )
    if made:
        return HowTo(made.command, made.remarks, variant)
    if advice.code == Change.BUILD:
        command: Command = ["mlagents-learn", "YOUR_TRAINER_FILE", f"--env={recipe.BUILD}", "--num-envs=2"]
        command += [] if advice.factors["graphics"] else ["--no-graphics"]
        return HowTo(command, ["Its settings are unknown, so this holds only if it ran in the Editor."])
    return HowTo([], [])
