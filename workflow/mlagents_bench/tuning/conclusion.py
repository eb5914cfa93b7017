"""Sees a search through, and writes and says what it found."""

from pathlib import Path

from mlagents_bench import files
from mlagents_bench.analysis import quality, recipe, tables, terminal
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import stored
from mlagents_bench.errors import Stop
from mlagents_bench.filming import film_leader
from mlagents_bench.planning.plan import plan_study
from mlagents_bench.planning.request import Request
from mlagents_bench.report import write_report
from mlagents_bench.store import layout, together
from mlagents_bench.store import search as account
from mlagents_bench.system import locks
from mlagents_bench.tuning import outputs, replacement, verdict
from mlagents_bench.tuning.log import Confirmation, Extent
from mlagents_bench.tuning.recommendation import Recommendation
from mlagents_bench.tuning.search import FIRST_CONFIRMING_SEED, Search, TooShort
from mlagents_bench.tuning.space import Space
from mlagents_bench.tuning.subject import WINNER, Subject
from mlagents_bench.tuning.verdict import Evidence, Verdict
from mlagents_bench.wording import count, duration


def conclude(subject: Subject, search: Search, space: Space, request: Request) -> None:
    log, results, folder = search.log, request.results, request.results / subject.name
    asked, extent, cut_short = _run(search, space, folder)
    loaded = subject.loaded(asked, extent)
    plan = plan_study(loaded, request)
    with locks.no_timed_run():
        summary = tables.preview(folder, plan.manifest)
    evidence = Evidence(summary, verdict.episode_returns(plan, summary), search.gate)
    stock = cut_short or verdict.judge(evidence, asked)
    fast = verdict.judge_fast(evidence, asked, space.can_accelerate)

    name, changes = (WINNER, asked.changes) if stock.recommended else (subject.baseline, {})
    best = Recommendation(subject, request, name, changes, account.BEST)
    name, changes = (account.FAST, asked.fast or {}) if fast.recommended else (subject.baseline, {})
    best_fast = Recommendation(subject, request, name, changes, account.BEST_FAST)
    found = account.Account(
        runs=account.digest(plan.manifest),
        answer=verdict.together(stock, fast),
        verdict=stock.code,
        recommended=best.name,
        commands=best.commands(summary.arms[best.name]),
        fast_verdict=fast.code,
        fast_recommended=fast.recommended,
        fast_commands=best_fast.commands(summary.arms[best_fast.name]),
        changes={factor: [space.base.get(factor), level] for factor, level in asked.winner.items()},
        seconds=log.spent,
        trials=len({entry.trial for entry in log.entries}),
        points=outputs.points(log, bool(subject.study.goal)),
        leaders=[account.Point(at=at, value=value) for at, value in log.get("progress", [])],
        importances=outputs.importances(log),
    )
    trials = outputs.trials_csv(log, space)

    if not (stock.recommended or fast.recommended) and replacement.holds_another_confirmed(folder, plan.manifest):
        _set_aside(found, trials, summary, folder, files.digest([subject.key, found.runs]))
    else:
        with locks.no_timed_run():
            kept = replacement.replace(folder, plan.manifest, outputs.contents(found, trials, best, best_fast))
            tables.refresh(results)
            if plan.manifest.goal:
                film_leader(results, subject.name, loaded.setups.values(), best.name)
            write_report(results)
        if extent.blocks:
            terminal.show(results, [subject.name])
        _say(found, folder, kept)
    _stop_on_failures(summary)


def _run(search: Search, space: Space, folder: Path) -> tuple[Confirmation, Extent, Verdict | None]:
    """With a verdict if the search ended before any confirmation."""
    try:
        return *search.run(), None
    except TooShort as short:
        nothing = Confirmation({}, FIRST_CONFIRMING_SEED, None, None, 0, 0, 0, fast_gain=search.fast_gain)
        return nothing, Extent(0, 0), Verdict("too-short", f"{short} Nothing is confirmed. {verdict.NO_CHANGE}")
    finally:
        if not replacement.has_outputs(folder):  # so that a first search shows its trials after Ctrl-C too
            together.write(folder, {account.TRIALS: outputs.trials_csv(search.log, space)})


def _set_aside(found: account.Account, trials: bytes, summary: Summary, folder: Path, name: str) -> None:
    """A search that confirms nothing leaves the files of one that did."""
    aside = folder / account.UNCONFIRMED / name
    found = found.model_copy(update={"commands": [], "fast_commands": []})  # its trainer files are not written
    contents = {account.ACCOUNT: files.json_text(found.model_dump()).encode(), account.TRIALS: trials}
    together.write(aside, contents | {layout.SUMMARY_CSV: stored.csv(summary.table)})
    _say_the_answer(found, aside)
    stays = f"An earlier search confirmed a gain, so {folder / account.BEST} and the report still show that one."
    terminal.console().print(f"\n{stays}", soft_wrap=True)


def _say_the_answer(found: account.Account, folder: Path) -> None:
    out, tried = terminal.console(), f"{count(found.trials, 'trial')} in {duration(found.seconds)}"
    out.print(f"\nTried {tried}: {folder / account.TRIALS}", soft_wrap=True)
    out.print(found.answer, style="bold", soft_wrap=True)


def _say(found: account.Account, folder: Path, kept: Path | None) -> None:
    _say_the_answer(found, folder)
    out, recommended = terminal.console(), found.verdict == "recommended"
    if found.changes and (recommended or found.fast_recommended):
        rows = [[factor, *map(str, levels)] for factor, levels in found.changes.items()]
        out.print("", terminal.table(["Change", "From", "To"], rows))
    holds = "" if recommended else ", with the baseline's settings"
    out.print(f"\nTrainer file: {folder / account.BEST}{holds}\nAgainst yours: {folder / account.DIFF}", soft_wrap=True)
    if kept:
        out.print(f"The files that were there before, with any edits of yours: {kept}", soft_wrap=True)
    out.print("To train so:\n  " + "\nor\n  ".join(found.commands), soft_wrap=True)
    if found.fast_recommended:
        out.print("With mlagents-fast:\n  " + "\nor\n  ".join(found.fast_commands), soft_wrap=True)
        if found.fast_commands[1:]:  # a study needs no install
            out.print(recipe.INSTALL, soft_wrap=True)


def _stop_on_failures(summary: Summary) -> None:
    lines = quality.shortfalls(summary)
    if len(summary.failed):
        lines.append(f"{count(len(summary.failed), 'run')} of the confirmation failed.")
    if lines:
        raise Stop(" ".join([*lines, "The same command tries only those again."]))
