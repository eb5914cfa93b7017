"""`mlagents-bench tune`: searches from a study's baseline, confirms the winner, and says what to change."""

import re
import time
from collections.abc import Iterator

from mlagents_bench import runtimes, store
from mlagents_bench.commands.run import batch_for, choose_runtime
from mlagents_bench.errors import bad_input
from mlagents_bench.execution import probe
from mlagents_bench.execution.batch import Batch
from mlagents_bench.planning.request import Request
from mlagents_bench.store import ownership
from mlagents_bench.study import yamlfile
from mlagents_bench.system import locks, processes
from mlagents_bench.tuning import conclusion, storage
from mlagents_bench.tuning.arena import Engine
from mlagents_bench.tuning.log import Log
from mlagents_bench.tuning.search import Search
from mlagents_bench.tuning.space import Space
from mlagents_bench.tuning.subject import SEARCH, Subject
from mlagents_bench.wording import count, duration, number

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
MOST_SECONDS = 366 * 24 * 3600


def seconds_in(text: str) -> float:
    found = re.fullmatch(r"\s*(\d{1,12}(?:\.\d{0,6})?|\.\d{1,6})\s*(|s|m|h)\s*", text.lower(), re.ASCII)
    if not (found and 0 < (seconds := float(found[1]) * UNITS[found[2]]) <= MOST_SECONDS):
        fix = "give seconds, or a number with s, m or h, such as 30m or 1.5h."
        raise bad_input("--time", "", f"{text!r:.40} is no time between a second and a year", fix)
    return seconds


def tune(request: Request, limit: float, dry_run: bool, arguments: list[str]) -> None:
    began, notice = time.monotonic(), choose_runtime(request, dry_run, arguments)
    subject = Subject(yamlfile.read(request.studies[0]), request)
    folder = request.results / subject.name
    store.check_room(request.results, [subject.name])
    ownership.check_search_room(folder, subject.document.path.stem)
    print(
        "".join(f"{line}\n" for line in [*filter(None, [notice]), *(f"Note: {n}" for n in subject.loader.notices)]),
        end="",
    )
    if dry_run:
        print("\n".join(_plan(subject, subject.space(obeys_areas=True, has_camera=False), limit)))
        print("Areas are tried only if the player obeys them, and graphics stay on if it has a camera.")
        return
    processes.stop_on_sigterm()
    with batch_for(request) as batch:
        paused = time.monotonic()
        with locks.no_timed_run():  # these are built once, off the clock
            runtimes.named(request.runtime).remove_leftovers(batch.results)
            batch.prepare(subject.setup, request.runtime)
        began += time.monotonic() - paused
        arena = Engine(subject, batch, request, arguments)
        log = Log(arena, storage.opened(folder / SEARCH, subject.key), already=time.monotonic() - began)
        arena.status = lambda confirming: _status(log, limit, confirming)
        try:
            _search(subject, log, batch, request, limit)
        finally:
            log.note()


def _search(subject: Subject, log: Log, batch: Batch, request: Request, limit: float) -> None:
    if not log.get("abilities"):
        with locks.no_timed_run():
            log.note(abilities=probe.abilities(subject.setup, batch.results / store.WORK, batch.results))
    space, asked = subject.space(*log.get("abilities")), subject.study.evaluation
    print("\n".join(_plan(subject, space, limit)), flush=True)
    if log.entries:
        print(f"Going on after {count(len(log.entries), 'run')} and {duration(log.spent)}.", flush=True)
    search = Search(log, space, limit, subject.study.max_seeds, asked.model_dump(exclude_none=True) if asked else None)
    conclusion.conclude(subject, search, space, request)


def _plan(subject: Subject, space: Space, limit: float) -> Iterator[str]:
    aim = "time to the goal" if subject.study.goal else "steps per second, since the study has no goal"
    yield f"Tuning {subject.baseline} for {aim}. Search and confirmation have {duration(limit)}."
    for name, levels in (space.outside | space.inside).items():
        yield f"  {name}: {', '.join(f'[{level}]' if level == space.base[name] else str(level) for level in levels)}"
    if space.can_accelerate:
        yield "  Last, the winner is tried with mlagents-fast."


def _status(log: Log, limit: float, confirming: bool) -> str:
    left = f"{duration(max(0, limit - log.spent))} left"
    if confirming:
        return f"[{left}; confirming, {count(log.get('blocks'), 'block')} done]"
    trials = count(len({entry.trial for entry in log.entries}), "trial")
    if leaders := log.get("leaders"):
        leader = f"trial-{log.of(leaders[-1])[0].trial}, {number(log.get('progress')[-1][1])} s"
    elif measured := [entry for entry in log.entries if entry.result.steady_rate]:
        best = max(measured, key=lambda entry: entry.result.rate)
        leader = f"trial-{best.trial}, {number(best.result.rate)} steps/s"
    else:
        leader = "none yet"
    return f"[{left}; {trials}; leader {leader}]"
