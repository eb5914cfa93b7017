"""Describes a plan in words, for `--dry-run` and for the first lines of a command."""

from collections import defaultdict
from collections.abc import Iterator

from mlagents_bench.planning.plan import Run, StudyPlan
from mlagents_bench.players.player import Player
from mlagents_bench.wording import count, duration, evaluation_episodes, listing, requirement


def notices(plans: list[StudyPlan], runtime_notice: str | None) -> Iterator[str]:
    """Yields the lines that open a command: each study's notices, and how many of its runs are still to train."""
    if runtime_notice:
        yield runtime_notice
    for study in plans:
        for notice in study.loaded.notices:
            yield f"Note: {notice}"
        finished = len(study.manifest.runs) - len(study.to_train)
        line = f"{study.manifest.name}: {count(len(study.to_train), 'run')} to train, {finished:,} finished"
        if reused := sum(bool(slot.reuses) for slot in study.manifest.runs):
            line += f" ({reused:,} under another goal or budget)"
        if study.to_evaluate:
            line += f", {len(study.to_evaluate):,} to evaluate"
        yield f"{line}."


def dry_run(plans: list[StudyPlan], runtime: str) -> Iterator[str]:
    """Yields the lines of `--dry-run`: which runs would train and why, what ends them, and how long that can take."""
    for study in plans:
        yield f"\n{study.manifest.name} ({runtime} runtime)"
        for line in (*_runs_to_train(study), *_stopping_rules(study)):
            yield f"  {line}"
    if runs := [run for study in plans for run in study.to_train]:
        yield f"\n{_longest(runs)}"
        yield "That is an upper limit. `run` estimates the real time once it has started the players."


def most_steps(run: Run) -> int:
    """Returns the most steps that a run can take. A budget of episodes counts too, if their length is limited."""
    gym = run.setup.player.gym
    has_one_agent_in_an_area = not run.setup.player.is_pettingzoo
    if not (gym and has_one_agent_in_an_area and gym.scene["max_episode_steps"] and run.spec.budget.episodes):
        return run.most_steps
    env = run.spec.trainer["env_settings"]
    unfinished_episodes = env["num_envs"] * env["num_areas"] - 1  # of the other agents, when the last one ends
    return int(min(run.most_steps, (run.spec.budget.episodes + unfinished_episodes) * gym.scene["max_episode_steps"]))


def _runs_to_train(study: StudyPlan) -> Iterator[str]:
    for configuration in study.manifest.configurations:
        if configuration.not_run:
            yield f"{configuration.name}: not run: {configuration.not_run}"
        seeds_by_reason = defaultdict(list)
        for run in study.to_train:
            if run.spec.configuration == configuration.name:
                seeds_by_reason[run.why].append(str(run.spec.seed))
        for why, seeds in seeds_by_reason.items():
            noun = "seeds" if len(seeds) > 1 else "seed"
            yield f"train {configuration.name}, {noun} {listing(seeds, 10)}: {why}"


def _stopping_rules(study: StudyPlan) -> Iterator[str]:
    manifest = study.manifest
    yield from dict.fromkeys(_what_ends_an_episode(setup.player) for setup in study.loaded.setups.values())
    yield _what_ends_a_run(study) if study.to_train else "Nothing to train."
    for configuration in manifest.configurations:
        if steps := configuration.factors.get("heatup_steps"):
            yield f"The first {steps:,} steps of {configuration.name} are heat-up, and count towards the budget."
    if study.to_evaluate and manifest.evaluation:
        runs = count(len(study.to_evaluate), "run")
        episodes = evaluation_episodes(manifest.evaluation)
        yield f"The models of {runs} are then evaluated for {episodes} each. That is not counted as training time."
    if manifest.max_seeds:
        yield f"More seeds are added until each comparison is decided, up to {manifest.max_seeds}."
    if manifest.require:
        yield f"The exit status is 1 unless most runs of each configuration reach {requirement(manifest.require)}."


def _what_ends_an_episode(player: Player) -> str:
    if not player.gym:
        return "An episode ends when the game ends it, or at the agent's Max Step."
    start = "An episode ends when the environment terminates or truncates it"
    if limit := player.gym.scene["max_episode_steps"]:
        return f"{start}, or after {count(limit, 'step')}{' of each agent' if player.is_pettingzoo else ''}."
    if "id" in player.gym.scene and not player.is_pettingzoo:
        return f"{start}, or at the step limit that its id is registered with."
    return f"{start}, and at no other time. If it never does, set environment.max_episode_steps."


def _what_ends_a_run(study: StudyPlan) -> str:
    goal = study.manifest.goal
    ends = [f"when {goal['tag']} reaches {goal['reward']:g}"] if goal else []
    ends += [f"after {amount:,.10g} {unit}" for unit, amount in study.manifest.budget.items()]
    if not ends:
        return "A run ends at the trainer's max_steps."
    return f"A run ends {', '.join(ends)} or at the trainer's max_steps, whichever comes first."


def _longest(runs: list[Run]) -> str:
    steps = sum(map(most_steps, runs))
    if not all(run.spec.budget.seconds for run in runs):
        return f"Longest: {steps:,} steps of training, with no time limit. Set budget.seconds to add one."
    seconds = sum(run.spec.budget.seconds or 0 for run in runs)
    return f"Longest: {duration(seconds)} and {steps:,} steps of training, plus a few seconds to start each run."
