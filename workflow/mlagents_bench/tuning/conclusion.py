"""Sees a search through, and writes and says what it found."""

from pathlib import Path

from mlagents_bench import files
from mlagents_bench.analysis import quality, recipe, tables, terminal
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.errors import Stop
from mlagents_bench.filming import film_leader
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.report import write_report
from mlagents_bench.store import search as account
from mlagents_bench.store.analysis import spelt
from mlagents_bench.system import locks
from mlagents_bench.tuning import outputs
from mlagents_bench.tuning.log import Confirmation, Extent
from mlagents_bench.tuning.search import FIRST_CONFIRMING_SEED, Search, TooShort
from mlagents_bench.tuning.seeds import summarised
from mlagents_bench.tuning.space import Changes, Space
from mlagents_bench.tuning.subject import WINNER, Subject
from mlagents_bench.tuning.verdict import NO_CHANGE, Verdict, judge, judge_fast, together
from mlagents_bench.wording import count, duration


def conclude(subject: Subject, search: Search, space: Space, request: Request) -> None:
    log, results, folder, verdict = search.log, request.results, request.results / subject.name, None
    try:
        asked, extent = search.run()
    except TooShort as short:
        asked, extent = Confirmation({}, FIRST_CONFIRMING_SEED, None, None, 0, 0, 0), Extent(0, 0)
        verdict = Verdict(False, f"{short} Nothing is confirmed. {NO_CHANGE}")
    finally:
        outputs.write_trials(folder, log, space)
    loaded = subject.loaded(asked, extent)
    summary = summarised(results, plan_study(loaded, request).manifest)
    verdict = verdict or judge(summary, search)
    fast, unchanged = judge_fast(summary, search), (subject.baseline, Changes())
    name, changes = (WINNER, asked.changes) if verdict.recommended else unchanged
    fast_name, fast_changes = (account.FAST, asked.fast) if asked.fast and fast.recommended else unchanged
    outputs.write_diff(folder, subject, subject.configure(changes)[1])
    found = account.Account(
        runs=account.digest(summary.manifest),
        answer=together(verdict, fast),
        recommended=name,
        changes={factor: [space.base.get(factor), level] for factor, level in asked.changes.items()},
        commands=_write_best(folder / account.BEST, subject, changes, name, summary.arms[name]),
        fast_commands=_write_best(
            folder / account.BEST_FAST, subject, fast_changes, fast_name, summary.arms[fast_name]
        ),
        fast_recommended=fast.recommended,
        seconds=log.spent,
        trials=len({entry.trial for entry in log.entries}),
        points=outputs.points(log, bool(subject.study.goal)),
        leaders=[account.Point(at=at, value=value) for at, value in log.get("progress", [])],
        importances=outputs.importances(log),
    )
    files.write_json(folder / account.ACCOUNT, found.model_dump())
    with locks.no_timed_run():
        tables.refresh(results)
        if summary.manifest.goal:
            film_leader(results, subject.name, loaded.setups.values(), name)
        write_report(results)
    failed = terminal.show(results, [subject.name]) if extent.blocks else 0
    _say(found, folder, verdict.recommended, log.spent)
    lines = [*quality.shortfalls(summary), *[f"{count(failed, 'run')} of the confirmation failed."] * bool(failed)]
    if lines:
        raise Stop(" ".join([*lines, "The same command tries only those again."]))


def _write_best(path: Path, subject: Subject, changes: Changes, name: str, arm: Arm) -> list[str]:
    """Returns the commands that train so: mlagents-learn's where it can, and ours."""
    configuration, setup = subject.configure(changes)
    outputs.write_trainer_file(path, subject, setup)
    own = str(setup.player.folder / setup.player.executable) if setup.player.signature else recipe.BUILD
    made = recipe.recipe(configuration, arm, str(path), own)
    ours = outputs.write_study(path, subject, subject.factors(changes), name)
    return [*filter(None, [made and spelt(made.command, Path())]), ours]


def _say(found: account.Account, folder: Path, recommended: bool, seconds: float) -> None:
    out = terminal.console()
    out.print(
        f"\nTried {count(found.trials, 'trial')} in {duration(seconds)}: {folder / account.TRIALS}", soft_wrap=True
    )
    out.print(found.answer, style="bold", soft_wrap=True)
    if found.changes and (recommended or found.fast_recommended):
        rows = [[factor, *map(str, levels)] for factor, levels in found.changes.items()]
        out.print("", terminal.table(["Change", "From", "To"], rows))
    holds = "" if recommended else ", with the baseline's settings"
    out.print(f"\nTrainer file: {folder / account.BEST}{holds}\nAgainst yours: {folder / account.DIFF}", soft_wrap=True)
    out.print("To train so:\n  " + "\nor\n  ".join(found.commands), soft_wrap=True)
    if found.fast_recommended:
        out.print("With mlagents-fast:\n  " + "\nor\n  ".join(found.fast_commands), soft_wrap=True)
        if found.fast_commands[1:]:  # a study needs no install
            out.print(recipe.INSTALL, soft_wrap=True)
