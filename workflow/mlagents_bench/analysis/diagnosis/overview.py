"""Lays the worded findings out for a reader: one answer for each configuration, and one for a folder of many."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from mlagents_bench import store
from mlagents_bench.analysis.diagnosis import commands, findings, learning, words
from mlagents_bench.analysis.diagnosis.findings import Advice, Change, RunDiagnosis, TimeUse
from mlagents_bench.store.analysis import Answer, Diagnoses, Diagnosis, Paragraph, TrainerVariant
from mlagents_bench.wording import count, duration, listing

MOST_CONFIGURATIONS = 200  # findings.csv has them all
MOST_ADVICE, MOST_SHARED_ADVICE, MOST_NAMED = 4, 4, 4
Advised = tuple[RunDiagnosis, Advice]
SHARES = ("game_share", "choosing_share", "update_share", "experience_share")


def middle_run(runs: list[RunDiagnosis]) -> RunDiagnosis:
    """The run that speaks for its repeats: of those with timers, if any has them, the one with the median reward."""
    candidates = [one for one in runs if one.time_use] or runs
    rewarded = [one for one in candidates if "final_reward" in one.row] or candidates
    return sorted(rewarded, key=lambda one: one.row.get("final_reward", 0))[(len(rewarded) - 1) // 2]


def by_configuration(diagnoses: list[RunDiagnosis]) -> dict[str, list[RunDiagnosis]]:
    grouped = defaultdict(list)
    for one in diagnoses:
        if one.learning or one.timing:
            grouped[one.configuration].append(one)
    return dict(grouped)


def lay_out(manifest: store.Manifest, diagnoses: list[RunDiagnosis], shown: list[str], advised: list[str]) -> Diagnoses:
    """`shown` are the configurations to word, in order. Those that are also in `advised` get their advice."""
    grouped, writer = by_configuration(diagnoses), _Writer(manifest)
    names = [name for name in shown if name in grouped]
    each = [writer.of_configuration(grouped[name], name in advised) for name in names[:MOST_CONFIGURATIONS]]
    overview = None
    if manifest.imported and len(names) > 1:
        overview = writer.of_folder([run for name in names for run in grouped[name]])
    uses = {name: middle_run(runs).time_use for name, runs in grouped.items()}
    longest_first = sorted(diagnoses, key=lambda one: -one.row.get("steps", 0))
    return Diagnoses(
        overview=overview,
        each=each,
        time_shares={name: [getattr(use, share) for share in SHARES] for name, use in uses.items() if use},
        to_fix=[one.run for one in longest_first if one.needs_fixing],
        trainer_variants=list(writer.variants.values()),
    )


@dataclass
class _Writer:
    manifest: store.Manifest
    variants: dict[str, TrainerVariant] = field(default_factory=dict)  # that the commands so far name, by file

    def of_configuration(self, runs: list[RunDiagnosis], with_advice: bool) -> Diagnosis:
        run = middle_run(runs)
        on_learning = words.on_learning_of_all(run.learning)
        if not self.manifest.imported and all(isinstance(one, findings.TooShort) for one in run.learning):
            on_learning = ""  # a study of rates keeps its runs short on purpose
        covers_all = not self.manifest.imported or learning.timers_cover_all(run.row)
        on_time = " ".join(words.on_time(one, covers_all) for one in run.timing)
        answers = [
            Answer(question=question, paragraphs=[Paragraph(text=text)])
            for question, text in ((words.IS_IT_LEARNING, on_learning), (words.WHERE_TIME_GOES, on_time))
            if text
        ]
        advice = run.advice[:MOST_ADVICE] if with_advice else []
        paragraphs = self._numbered([(run, one) for one in advice])
        if with_advice and run.time_use and not advice:
            paragraphs = [Paragraph(text=words.NOTHING_TO_CHANGE)]
        if paragraphs:
            answers.append(Answer(question=words.WHAT_TO_CHANGE, paragraphs=paragraphs))
        return Diagnosis(
            name=run.configuration,
            subject=f"{run.run}, the middle one of {len(runs)} runs" if len(runs) > 1 else run.run,
            title=words.TITLES[advice[0].code] if advice else "",
            answers=answers,
        )

    def of_folder(self, runs: list[RunDiagnosis]) -> Diagnosis:
        shared = _shared_advice(runs)
        # A run that learnt is likelier than a trial to be the one that its owner wants to repeat.
        examples = [max(pairs, key=lambda pair: (pair[0].has_learnt, _saved_seconds([pair]))) for pairs in shared]
        paragraphs = self._numbered(examples, [f"for {len(pairs)} of {len(runs)} runs" for pairs in shared])
        answers = [
            Answer(question=question, paragraphs=said)
            for question, said in (
                (words.IS_IT_LEARNING, _learning_counts(runs)),
                (words.WHERE_TIME_GOES, _typical_time(runs)),
                (words.WHAT_TO_CHANGE, paragraphs),
            )
            if said
        ]
        title = words.TITLES[shared[0][0][1].code] if shared else ""
        return Diagnosis(name=self.manifest.name, subject=count(len(runs), "run"), title=title, answers=answers)

    def _numbered(self, advised: list[Advised], scopes: list[str] | None = None) -> list[Paragraph]:
        """With `scopes`, which say how many runs each advice is for, the run beside it is only an example."""
        named, paragraphs = {one.name: one for one in self.manifest.configurations}, []
        for index, (run, advice) in enumerate(advised):
            earlier = [one.code for _, one in advised[:index]]
            how = commands.how_to(advice, run, named[run.configuration], self.manifest.name, earlier)
            if how.variant:
                self.variants[how.variant.file] = how.variant
            opening = words.TITLES[advice.code] + (f", {scopes[index]}. In {run.run}" if scopes else "")
            gains = words.gains(advice.gain_expected, advice.gain_at_most)
            opening += f": {gains}." if gains else ":" if scopes else "."
            text = " ".join([f"({index + 1})", opening, words.on_advice(advice, run.learning), *how.remarks])
            paragraphs.append(Paragraph(text=text, command=how.command))
        return paragraphs


def _learning_counts(runs: list[RunDiagnosis]) -> list[Paragraph]:
    """Each run counts once: as learnt if any of its behaviors did, and else by its gravest finding."""
    names = defaultdict(list)
    for run in runs:
        kinds = {type(one) for one in run.learning}
        if kind := next((kind for kind in (findings.Learnt, *words.COUNTED) if kind in kinds), None):
            names[kind].append(run.run)
    return [
        Paragraph(text=f"{count(len(names[kind]), 'run')} {did}: {listing(names[kind], MOST_NAMED)}.")
        for kind, did in words.COUNTED.items()
        if kind in names
    ]


def _typical_time(runs: list[RunDiagnosis]) -> list[Paragraph]:
    sentences = []
    if uses := [run.time_use for run in runs if run.time_use]:
        seconds = [use.seconds for use in uses]
        pooled = {name: statistics.fmean([getattr(use, name) for use in uses], seconds) for name in SHARES}
        shares = words.shares(TimeUse(**pooled, seconds=sum(seconds)), "their")
        sentences.append(f"In {duration(sum(seconds))} of training, the runs with timers spent {shares}.")

    def having(kind: type, cause: str | None = None) -> list[str]:
        return [
            run.run
            for run in runs
            if any(isinstance(one, kind) and getattr(one, "cause", None) == cause for one in run.timing)
        ]

    if still := having(findings.Standstill):
        sentences.append(f"Standstills and idle ends are left out, in {listing(still, MOST_NAMED)}.")
    if slowing := having(findings.Slowing):
        sentences.append(f"The rate fell by half or more in {listing(slowing, MOST_NAMED)}.")
    if untimed := having(findings.NoTimers, findings.NoTimersCause.NOT_WRITTEN):
        sentences.append(f"There are no timers for {listing(untimed, MOST_NAMED)}. {words.WRITTEN_AT_THE_END}")
    return [Paragraph(text=" ".join(sentences))] if sentences else []


def _saved_seconds(pairs: list[Advised]) -> float:
    return float(sum(run.row.get("seconds", 0) * (1 - 1 / (advice.gain_expected or 1)) for run, advice in pairs))


def _shared_advice(runs: list[RunDiagnosis]) -> list[list[Advised]]:
    """Each change with the runs that it is advised for, in order of the time that it would have saved in all.

    Advice on learning comes first if no run has learnt. Otherwise those runs were trials, and are only counted.
    """
    advised = defaultdict(list)
    for run in runs:
        for advice in run.advice:
            advised[advice.code].append((run, advice))
    on_learning = [advised.pop(code) for code in (Change.FIX_LEARNING, Change.TRAIN_LONGER) if code in advised]
    learning_kinds = {type(one) for run in runs for one in run.learning}
    first = [] if learning_kinds & {findings.Learnt, findings.NoFurtherGain} else on_learning[:1]
    return [*first, *sorted(advised.values(), key=_saved_seconds, reverse=True)][:MOST_SHARED_ADVICE]
