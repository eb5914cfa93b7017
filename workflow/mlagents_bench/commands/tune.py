"""`mlagents-bench tune`: searches from a study's baseline, confirms the winner, and says what to change."""

import time
from contextlib import closing, suppress
from functools import partial

from mlagents_bench import store
from mlagents_bench.commands.run import choose_runtime, refuse_snakemake
from mlagents_bench.errors import bad_input
from mlagents_bench.execution import probe
from mlagents_bench.execution.batch import Batch
from mlagents_bench.planning.request import Request
from mlagents_bench.scheduling.pool import Pool
from mlagents_bench.scheduling.scheduler import Scheduler
from mlagents_bench.scheduling.snakemake_scheduler import SnakemakeScheduler
from mlagents_bench.store import ownership
from mlagents_bench.study import durations, yamlfile
from mlagents_bench.system import locks, processes
from mlagents_bench.tuning import conclusion, outlook, storage
from mlagents_bench.tuning.confirmation import Challenger
from mlagents_bench.tuning.history import SearchHistory
from mlagents_bench.tuning.problem import SEARCH_FOLDER, TuningProblem
from mlagents_bench.tuning.runner import ScheduledRunner
from mlagents_bench.tuning.search import Search
from mlagents_bench.tuning.space import SearchSpace
from mlagents_bench.wording import count, duration, number, span

MAX_SECONDS = 366 * 24 * 3600


def seconds_in(text: str) -> float:
    """Parses the value of --time, such as 90, 30m or 1.5h."""
    with suppress(ValueError):
        if 0 < (seconds := durations.seconds_in(text)) <= MAX_SECONDS:
            return seconds
    cause = f"{text!r:.40} is not a duration between a second and a year"
    raise bad_input("--time", "", cause, f"give {durations.HOW}.")


def tune(request: Request, limit: float, dry_run: bool, snakemake_args: list[str]) -> None:
    """Tunes the request's one study within `limit` seconds, or with `dry_run` only prints the search space."""
    began = time.monotonic()
    notice = choose_runtime(request, dry_run, snakemake_args)
    problem = TuningProblem(yamlfile.read(request.studies[0]), request)
    store.check_room(request.results, [problem.name])
    ownership.check_search_room(request.results / problem.name, problem.document.path.stem)
    if notice:
        print(notice)
    for note in problem.loader.notices:
        print(f"Note: {note}")
    is_attached = problem.setup.player.is_attached
    if is_attached:
        refuse_snakemake(snakemake_args)
    if dry_run:
        space = problem.search_space(obeys_areas=True, has_camera=False)
        _print_space(problem, space, limit)
        print(
            "Areas are tried only if the player obeys them. With a camera, graphics stay on and --adaptive is left out."
        )
        print(f"\nWhat {duration(limit)} can settle:")
        for line in outlook.lines(limit, space, bool(problem.study.goal), problem.study.tune.baseline_seconds):
            print(f"  {line}")
        return
    already_spent = time.monotonic() - began  # The builds that follow do not count towards --time.
    processes.stop_on_sigterm()
    with Batch(request.results, request.batch) as batch:
        scheduler: Scheduler = Pool(batch, request)
        if request.slurm or snakemake_args:
            scheduler = SnakemakeScheduler(batch, request, snakemake_args)
        batch.reset(request.runtime)
        scheduler.build([problem.setup])
        runner = ScheduledRunner(problem, scheduler)
        study = storage.open_study(request.results / problem.name / SEARCH_FOLDER, problem.key)
        history = SearchHistory(runner, study, already_spent)
        try:
            with closing(scheduler):
                search = _prepare_search(problem, history, scheduler, limit)
                runner.status = partial(_status, search, limit)
                conclusion.conclude(problem, search)
        finally:
            history.save()


def _prepare_search(problem: TuningProblem, history: SearchHistory, scheduler: Scheduler, limit: float) -> Search:
    state, study, batch = history.state, problem.study, scheduler.batch
    if state.player_abilities is None:
        with locks.no_timed_run():
            state.player_abilities = list(probe.abilities(problem.setup, batch.folder, batch.results))
    space = problem.search_space(*state.player_abilities)
    _print_space(problem, space, limit)
    if "device" in space.system:  # The other device's stack is installed now, and off the clock.
        with history.clock_stopped():
            scheduler.build(problem.configure(space.changes({"device": one}))[1] for one in space.system["device"])
    if state.runs:
        print(f"Continuing after {count(len(state.runs), 'run')} and {duration(history.spent)}.", flush=True)
    if history.runner.slots > 1:
        print(f"Up to {history.runner.slots} trials train at once.", flush=True)
    evaluation = study.evaluation.model_dump(exclude_none=True) if study.evaluation else None
    return Search(history, space, limit, study.max_seeds, evaluation)


def _print_space(problem: TuningProblem, space: SearchSpace, limit: float) -> None:
    aim = "time to the goal" if problem.study.goal else "steps per second, since the study has no goal"
    print(f"Tuning {problem.baseline} for {aim}. The search and its confirmation have {duration(limit)}.")
    for name, levels in (space.system | space.hyperparameters).items():
        shown = [f"[{level}]" if level == space.baseline[name] else str(level) for level in levels]
        print(f"  {name}: {', '.join(shown)}", flush=True)
    if space.can_accelerate:
        print("  accelerate: [False], True", flush=True)
    if space.can_adapt:
        print("  adaptive: [False], True", flush=True)


def _status(search: Search, limit: float) -> str:
    """Returns the start of a line of progress: the time left, and how far the search has come."""
    history = search.history
    state, left = history.state, f"{duration(max(0, limit - history.spent))} left"
    if state.confirmation:
        return f"[{left}; confirming, {count(state.blocks, 'seed')} done]"
    changes, seconds = search.best or Challenger({})
    if seconds:
        best = f"trial-{history.runs_of(changes)[0].trial}, {span(seconds)}"
    elif rate := search.rate_of(changes):
        best = f"trial-{history.runs_of(changes)[0].trial}, {number(rate)} steps/s"
    else:
        best = "none yet"
    return f"[{left}; {count(len({run.trial for run in state.runs}), 'trial')}; best {best}]"
