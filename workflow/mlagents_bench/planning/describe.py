"""A plan in words, for `--dry-run` and for the start of a command."""

import math
from collections import defaultdict
from collections.abc import Iterator

from mlagents_bench.planning.plan import Run, StudyPlan
from mlagents_bench.players.player import Player
from mlagents_bench.wording import count, duration, listing, requirement


def notices(plans: list[StudyPlan], runtime_notice: str | None) -> Iterator[str]:
    if runtime_notice:
        yield runtime_notice
    for study in plans:
        yield from (f"Note: {notice}" for notice in study.loaded.notices)
        total, pending = len(study.manifest.runs), len(study.to_train)
        plays = f", {len(study.to_evaluate):,} to evaluate" * bool(study.to_evaluate)
        reused = sum(bool(slot.reuses) for slot in study.manifest.runs)
        finished = f"{total - pending:,} finished" + f" ({reused:,} under another goal or budget)" * bool(reused)
        yield f"{study.manifest.name}: {count(pending, 'run')} to train, {finished}{plays}."


def dry_run(plans: list[StudyPlan], runtime: str) -> Iterator[str]:
    for study in plans:
        yield f"\n{study.manifest.name} ({runtime} runtime)"
        seeds: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in study.to_train:
            seeds[run.spec.configuration, run.why].append(str(run.spec.seed))
        position = {configuration.name: index for index, configuration in enumerate(study.manifest.configurations)}
        for (name, why), listed in sorted(seeds.items(), key=lambda item: position[item[0][0]]):
            yield f"  train {name}, seed{'s' * (len(listed) > 1)} {listing(listed, 10)}: {why}"
        for configuration in study.manifest.configurations:
            if configuration.not_run:
                yield f"  {configuration.name}: not run: {configuration.not_run}"
        yield from (f"  {sentence}" for sentence in _schedule(study))
    if runs := [run for study in plans for run in study.to_train]:
        yield f"\n{_longest(runs)}"
        yield "That is a limit. `run` estimates the real time once it has tried the players."


def _schedule(study: StudyPlan) -> Iterator[str]:
    manifest = study.manifest
    yield from dict.fromkeys(_what_ends_an_episode(setup.player) for setup in study.loaded.setups.values())
    yield _what_ends_a_run(study) if study.to_train else "Nothing to train."
    for configuration in manifest.configurations:
        if steps := configuration.factors.get("heatup_steps"):
            yield f"The first {steps:,} steps of {configuration.name} are heat-up, and count towards the budget."
    if study.to_evaluate and manifest.evaluation:
        episodes = count(manifest.evaluation["episodes"], "episode")
        yield f"The models of {count(len(study.to_evaluate), 'run')} then play {episodes} each, off the clock."
    if manifest.max_seeds:
        yield f"More seeds follow until each comparison is decided, up to {manifest.max_seeds}."
    if manifest.require:
        yield f"The exit status is 1 unless most runs of a configuration reach {requirement(manifest.require)}."


def _what_ends_an_episode(player: Player) -> str:
    if not player.gym:
        return "An episode ends when the game ends it, or at the agent's Max Step."
    own = "An episode ends when the environment terminates or truncates it"
    if limit := player.gym.scene["max_episode_steps"]:
        return f"{own}, or after {count(limit, 'step')}."
    if "id" in player.gym.scene:
        return f"{own}, or at the step limit that its id is registered with."
    return f"{own}, and at no other time. If it never does, set environment.max_episode_steps."


def most_steps(run: Run) -> int:
    """Episodes of a limited length bound the steps too."""
    gym, env = run.setup.player.gym, run.spec.trainer["env_settings"]
    episodes = (run.spec.budget.episodes or math.inf) + env["num_envs"] * env["num_areas"] - 1
    return int(min(run.most_steps, episodes * ((gym and gym.scene["max_episode_steps"]) or math.inf)))


def _what_ends_a_run(study: StudyPlan) -> str:
    goal, budget = study.manifest.goal, study.manifest.budget
    ends = [f"when {goal['tag']} reaches {goal['reward']:g}"] if goal else []
    ends += [f"after {amount:,.10g} {unit}" for unit, amount in budget.items()]
    return f"A run ends {', '.join(ends)}{' or ' * bool(ends)}at the trainer's max_steps, whichever comes first."


def _longest(runs: list[Run]) -> str:
    steps = sum(map(most_steps, runs))
    if all(run.spec.budget.seconds for run in runs):
        longest = duration(sum(run.spec.budget.seconds or 0 for run in runs))
        return f"Longest: {longest} and {steps:,} steps of training, plus a few seconds to start each run."
    return f"Longest: {steps:,} steps of training, with no limit in time. Set budget.seconds to have one."
