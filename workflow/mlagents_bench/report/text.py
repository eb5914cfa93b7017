"""All that is said of one study, ready for the terminal and for the report's templates."""

from pathlib import Path

from mlagents_bench import store
from mlagents_bench.analysis.diagnosis import overview
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.analysis.verdict import StudyVerdict
from mlagents_bench.collect import stored
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.report import caveats, ranking, verdicts
from mlagents_bench.report.diagnosis import DiagnosisWriter, Paragraph
from mlagents_bench.report.train_command import train_command
from mlagents_bench.study.model import LEAST_SEEDS
from mlagents_bench.wording import CommandWords, ResultsPath

MAX_DIAGNOSES = 200  # findings.csv has them all


class StudyText:
    """A study's analysis in words. Nothing here is stored, so the wording can change freely.

    Attributes:
        answer: The verdict, as a paragraph.
        ranking: A header, and then a row of cells for each configuration.
        shortfalls: A line for each thing besides a failed run that sets the exit status to 1.
        how_to_confirm: What to do about an unconfirmed lead, if there is one.
        diagnoses: One for each configuration of an import. For a study, those of the leader and the baseline.
        overview: The diagnosis of all runs together, for an import of several configurations.
        trainer_variants: The changed trainer files that the diagnoses' commands name, by their path in the study.
    """

    def __init__(self, analysis: StudyAnalysis) -> None:
        manifest = analysis.manifest
        summary = analysis.summary
        conclusions = analysis.conclusions
        self.title = manifest.title
        self.imported = manifest.imported
        self.failed = conclusions.failed_runs
        self.answer = verdicts.answer(summary, conclusions)
        self.notes = list(caveats.notes(summary, conclusions))
        self.warnings = list(caveats.warnings(summary, conclusions, analysis.tables.losses))
        self.shortfalls = verdicts.shortfalls(summary)
        if conclusions.compares_trainers:
            self.ranking = ranking.trainers_table(conclusions.trainer_pairs)
            self.how_to_confirm = None
        else:
            self.ranking = ranking.ranking_table(summary)
            self.how_to_confirm = _how_to_confirm(summary, conclusions.verdict)

        runs = overview.by_configuration(analysis.counted_diagnoses)
        shown = {name: with_advice for name, with_advice in _to_diagnose(analysis).items() if name in runs}
        writer = DiagnosisWriter(summary)
        self.diagnoses = [writer.configuration(runs[name], shown[name]) for name in list(shown)[:MAX_DIAGNOSES]]
        self.overview = None
        if manifest.imported and len(shown) > 1:
            self.overview = writer.folder([run for name in shown for run in runs[name]])
        self.trainer_variants = writer.variants

    @classmethod
    def load(cls, study: Path) -> "StudyText":
        """Words the tables that are stored in a study's folder. Raises `Damaged` if they cannot be read."""
        with stored.damage_guard(study):
            return cls(StudyAnalysis.load(study))


def _to_diagnose(analysis: StudyAnalysis) -> dict[str, bool]:
    """Returns the configurations whose diagnosis is shown, in order, each with whether it gets advice."""
    summary = analysis.summary
    manifest = analysis.manifest
    if manifest.imported:
        return dict.fromkeys(summary.listed, True)
    if analysis.conclusions.compares_trainers:
        return {}
    shown = {summary.recommended or next(iter(summary.ranked), manifest.baseline): not manifest.tune}
    shown.setdefault(manifest.baseline, False)
    return shown


def _how_to_confirm(summary: Summary, verdict: StudyVerdict) -> Paragraph | None:
    manifest = summary.manifest
    if verdict.code != "unconfirmed" or manifest.tune:
        return None
    if not manifest.imported:
        return Paragraph("To confirm it, set `seeds: auto` in the study file, and run it again.")

    rival_id, leader_id = (f"{store.plain(name)}-again" for name in (verdict.rival, verdict.leader))
    if rival_id == leader_id:
        rival_id, leader_id = "before-again", "after-again"
    commands = []
    for name, run_id in ((verdict.rival, rival_id), (verdict.leader, leader_id)):
        file = ResultsPath(f"{manifest.name}/{store.trainer_file(name)}")
        made = train_command(summary.configurations[name], summary.arms[name], file, run_id=f"{run_id}_1")
        commands.append(made.command if made else [])

    check: CommandWords = ["mlagents-bench", "import", "results", "--name", "repeats", "--group", r"(.+-again)_\d+"]
    check += ["--baseline", rival_id]
    if manifest.goal:
        check.append(f"--goal={manifest.goal['reward']:.10g}")
        if manifest.goal["tag"] != REWARD_TAG:
            check += ["--tag", manifest.goal["tag"]]
    text = (
        f"To confirm it, train each {LEAST_SEEDS} times with new seeds, alternating between the two. "
        f"Name the runs {rival_id}_1 and {leader_id}_1, and so on up to _{LEAST_SEEDS}. Then import them:"
    )
    return Paragraph(text, (*commands, check) if all(commands) else (check,))
