"""Lays a diagnosis out for a reader: three questions for each configuration, and one overview for a folder of runs."""

from typing import Any, NamedTuple

from mlagents_bench import store
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.analysis.diagnosis import findings, learning, overview
from mlagents_bench.analysis.diagnosis.findings import Change, RunDiagnosis, codes
from mlagents_bench.analysis.diagnosis.overview import RunAdvice
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import behaviors
from mlagents_bench.report import finding_text, trainer_files
from mlagents_bench.report.train_command import BUILD, TrainCommand, fast_program, train_command
from mlagents_bench.wording import CommandWords, ResultsPath, count, duration, listing

MAX_ADVICE = 4
MAX_NAMED_RUNS = 4


class Paragraph(NamedTuple):
    """Some text, and the commands that do what it advises."""

    text: str
    commands: tuple[CommandWords, ...] = ()


class DiagnosisText(NamedTuple):
    """The diagnosis of one configuration, or the overview of a folder of runs."""

    name: str  # of the configuration, or of the study
    subject: str  # the run or the runs that it describes
    title: str  # the first advice, in a few words
    answers: dict[str, list[Paragraph]]  # under each question that has an answer


def _is_shown(rank: int, code: Change) -> bool:
    """The adaptive learner ranks last because it has no figure, yet may gain the most, so it is never cut off."""
    return rank < MAX_ADVICE or code == Change.ADAPTIVE


def _answers(on_learning: list[str], on_time: list[str], advice: list[Paragraph]) -> dict[str, list[Paragraph]]:
    answers = {
        finding_text.IS_IT_LEARNING: [Paragraph(text) for text in on_learning if text],
        finding_text.WHERE_TIME_GOES: [Paragraph(" ".join(on_time))] if on_time else [],
        finding_text.WHAT_TO_CHANGE: advice,
    }
    return {question: paragraphs for question, paragraphs in answers.items() if paragraphs}


class DiagnosisWriter:
    """Words the diagnoses of one study. `variants` gathers the changed trainer files that their commands name."""

    def __init__(self, summary: Summary) -> None:
        self._manifest = summary.manifest
        self._configurations = summary.configurations
        self.variants: dict[str, dict[str, Any]] = {}

    def configuration(self, runs: list[RunDiagnosis], with_advice: bool) -> DiagnosisText:
        """Words the diagnosis of the run that stands for a configuration's `runs`."""
        run = overview.median_run(runs)
        imported = self._manifest.imported
        on_learning = finding_text.on_learning(run.learning)
        if not (imported or self._manifest.goal) and codes(run.learning) == {"too-short"}:
            on_learning = ""  # a study of rates keeps its runs short on purpose
        covers_all = learning.timers_cover_whole_run(run.row) if imported else not run.row.get("resumes")
        on_time = [finding_text.on_time(one, covers_all) for one in run.timing]

        advice = [one for rank, one in enumerate(run.advice) if with_advice and _is_shown(rank, one.code)]
        paragraphs = self._numbered([RunAdvice(run, one) for one in advice])
        if with_advice and run.time_use and not advice:
            paragraphs = [Paragraph(finding_text.NOTHING_TO_CHANGE)]
        subject = run.run
        if len(runs) > 1:
            subject += f" (the median of {len(runs)} runs by final reward)"
        title = finding_text.TITLES[advice[0].code] if advice else ""
        return DiagnosisText(run.configuration, subject, title, _answers([on_learning], on_time, paragraphs))

    def folder(self, runs: list[RunDiagnosis]) -> DiagnosisText:
        """Words the overview of many imported runs, which gives each piece of advice once."""
        on_learning = []
        for code, words in finding_text.OUTCOMES.items():
            if names := [run.run for run in runs if overview.outcome(run) == code]:
                on_learning.append(f"{count(len(names), 'run')} {words}: {listing(names, MAX_NAMED_RUNS)}.")
        ranked = enumerate(overview.shared_advice(runs))
        groups = [group for rank, group in ranked if _is_shown(rank, group[0].advice.code)]
        examples = [overview.best_example(group) for group in groups]
        paragraphs = self._numbered(examples, [f"for {len(group)} of {len(runs)} runs" for group in groups])
        title = finding_text.TITLES[examples[0].advice.code] if examples else ""
        answers = _answers(on_learning, _time_of_all(runs), paragraphs)
        return DiagnosisText(self._manifest.name, count(len(runs), "run"), title, answers)

    def _numbered(self, advised: list[RunAdvice], scopes: list[str] | None = None) -> list[Paragraph]:
        """Words a list of advice. `scopes` say how many runs each is for, if its run is only an example."""
        paragraphs = []
        for index, (run, advice) in enumerate(advised):
            opening = finding_text.TITLES[advice.code]
            if scopes:
                opening += f", {scopes[index]}. In {run.run}"
            if gains := finding_text.gains(advice):
                opening += f": {gains}."
            else:
                opening += ":" if scopes else "."
            how = self._command(advised[index], earlier=[one.advice.code for one in advised[:index]])
            text = " ".join([f"({index + 1})", opening, finding_text.on_advice(advice, run.learning), *how.remarks])
            paragraphs.append(Paragraph(text, (how.command,) if how.command else ()))
        return paragraphs

    def _command(self, advised: RunAdvice, earlier: list[Change]) -> TrainCommand:
        """Returns the command that follows a piece of advice. `earlier` are the changes listed before it."""
        run, advice = advised
        configuration = self._configurations[run.configuration]
        has_settings = bool(behaviors(configuration.trainer))
        if advice.code == Change.FIX_LEARNING and has_settings and "path" in run.row:
            return TrainCommand(["tensorboard", "--logdir", ResultsPath(run.row["path"])], [])
        if advice.code == Change.BUILD and not has_settings:
            command: CommandWords = ["mlagents-learn", "YOUR_TRAINER_FILE", f"--env={BUILD}", "--num-envs=2"]
            if not advice.factors["graphics"]:
                command.append("--no-graphics")
            return TrainCommand(command, ["Its settings are unknown, so this holds only if it ran in the Editor."])
        if advice.code == Change.ACCELERATE and not has_settings:
            program, remark = fast_program(Arm([run.row]))
            return TrainCommand([*program, "YOUR_TRAINER_FILE"], [remark])
        if advice.code == Change.FIX_LEARNING or not has_settings:
            return TrainCommand([], [])

        file = store.trainer_file(configuration.name)
        if advice.edits_trainer_file:
            file = store.trainer_file(configuration.name, variant=advice.code)
            self.variants[file] = trainer_files.with_advice(configuration.trainer, advice)
        factors = dict(advice.factors)
        for one in run.advice:
            if one.code == Change.TIME_SCALE and one.code in earlier:
                factors |= one.factors  # whoever follows the list has raised it by now, and must not lower it again
        made = train_command(
            configuration.model_copy(update={"factors": configuration.factors | factors}),
            Arm([run.row]),
            ResultsPath(f"{self._manifest.name}/{file}"),
            run_id=f"{store.plain(configuration.name)}-{advice.code}",
            explicit=factors.keys() & {"time_scale"},
        )
        assert made  # it has settings
        return made


def _time_of_all(runs: list[RunDiagnosis]) -> list[str]:
    def having(kind: type, cause: str | None = None) -> str:
        names = []
        for run in runs:
            if any(isinstance(one, kind) and getattr(one, "cause", None) == cause for one in run.timing):
                names.append(run.run)
        return listing(names, MAX_NAMED_RUNS)

    sentences = []
    if use := overview.pooled_time_use(runs):
        shares = finding_text.shares(use, "their")
        sentences.append(f"In {duration(use.seconds)} of training, the runs with timers spent {shares}.")
    if names := having(findings.Standstill):
        sentences.append(f"Pauses and idle time are left out, in {names}.")
    if names := having(findings.Slowing):
        sentences.append(f"The rate fell by half or more in {names}.")
    if names := having(findings.NoTimers, findings.NoTimersCause.NOT_WRITTEN):
        sentences.append(f"There are no timers for {names}. {finding_text.WRITTEN_AT_THE_END}")
    return sentences
