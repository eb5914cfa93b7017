"""What users are told of a study that is not refused."""

import itertools

from mlagents_bench import store
from mlagents_bench.contract import REWARD_TAG, behaviors
from mlagents_bench.study import trainers, yamlfile
from mlagents_bench.study.configurations import Entry
from mlagents_bench.study.model import LEAST_SEEDS, Study
from mlagents_bench.system import host


def on_goal(study: Study, configurations: list[store.Configuration], document: yamlfile.Document) -> list[str]:
    if not study.goal:
        return []
    followed = [
        (configuration.name, settings)
        for configuration in configurations
        for settings in behaviors(configuration.trainer, study.goal.behavior)
    ]
    first = {name: settings["summary_freq"] for name, settings in reversed(followed)}
    if len(periods := {period: name for name, period in first.items()}) > 1:
        listed = " and ".join(f"{period:,} in {name}" for period, name in sorted(periods.items())[:2])
        cause = f"times to a goal cannot be compared across unequal summary_freq ({listed})"
        raise document.error(["goal"], cause, "give every configuration the same summary_freq, or remove the goal.")
    notes = []
    if study.goal.tag == REWARD_TAG and any(settings.get("self_play") is not None for _, settings in followed):
        notes.append(
            "Under self-play the opponent improves too, so mean reward says little about skill. "
            "Try goal: {tag: Self-play/ELO, reward: ...}."
        )
    if study.goal.tag == REWARD_TAG and any(settings["trainer_type"] == "poca" for _, settings in followed):
        notes.append(
            "Mean reward leaves out group rewards. "
            "If the game gives them, try goal: {tag: Environment/Group Cumulative Reward, reward: ...}."
        )
    return notes


def on_baseline(baseline: store.Configuration) -> list[str]:
    said = f"The baseline, {baseline.name}, trains with mlagents-fast, so no speed-up here is over mlagents-learn."
    return [said] * bool(baseline.factors.get("accelerate"))


def on_host() -> list[str]:
    said = f"{host.SYSTEM} cannot pin a run to cores. It moves runs between fast and slow ones, so times vary more."
    return [said] * (not host.can_pin())


def on_design(study: Study, entries: list[Entry], configurations: list[store.Configuration]) -> list[str]:
    notices = []
    seeds, players = sorted(study.seed_list), max(configuration.factors["envs"] for configuration in configurations)
    if len(seeds) < LEAST_SEEDS:
        notices.append(f"{len(seeds)} seed(s) are too few for 95% intervals on medians. Use {LEAST_SEEDS}.")
    if any(later - earlier < players for earlier, later in itertools.pairwise(seeds)):
        notices.append(f"Player i gets seed + i, so seeds less than {players} apart share players' random numbers.")
    if study.defaults.heatup_steps and not any("heatup_steps" in c.factors for c in configurations):
        notices.append("heatup_steps changes nothing here: only sac and tf_agents_dqn have a heat-up.")
    for trainer in dict.fromkeys(trainers.named(configuration.framework) for configuration in configurations):
        if study.evaluation and study.evaluation.every and not trainer.can_pause:
            notices.append(f"{trainer.title} cannot pause to evaluate, so its runs are evaluated only at their end.")
    unseen = [
        entry.name
        for entry, resolved in zip(entries, configurations, strict=True)
        if (entry.factors.width or entry.factors.height)
        and (not resolved.factors["graphics"] or resolved.factors["mode"] == "editor")
    ]
    if unseen:
        notices.append(f"width and height change nothing in {unseen[0]}: only a player with graphics has a window.")
    return notices
