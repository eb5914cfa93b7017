"""What mlagents-fast gained, wherever a study has the same settings with both trainers; or what it could gain."""

import statistics
from collections.abc import Iterator

from mlagents_bench import files
from mlagents_bench.analysis import arms
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.contract import Settings, behaviors
from mlagents_bench.study.dotted import flat
from mlagents_bench.wording import estimate, listing, number

BEYOND = ("self_play", "behavioral_cloning", "network_settings.memory", "reward_signals.")
NO_LIMIT = 20  # a bound beyond this says only that the game is light


def twins(summary: Summary) -> dict[str, str]:
    """The stock configuration of each accelerated one that has one. Both have finished runs."""
    trained = [one for one in summary.manifest.configurations if summary.arms[one.name].runs]
    if not (fast := [one.name for one in trained if one.factors.get("accelerate")]):
        return {}
    settings = {one.name: files.digest([one.factors | {"accelerate": None}, one.trainer]) for one in trained}
    stock = {alike: name for name, alike in reversed(settings.items()) if name not in fast}
    return {name: stock[settings[name]] for name in fast if settings[name] in stock}


def _is_covered(settings: Settings) -> bool:
    """By its fast path. mlagents_fast/factory.py has the rule."""
    uses = (key for key in flat(settings) if key.startswith(BEYOND) and not key.startswith("reward_signals.extrinsic"))
    return settings.get("trainer_type", "ppo") in ("ppo", "sac") and not any(uses)


def _prospects(summary: Summary) -> Iterator[str]:
    bounds = []
    for one in summary.manifest.configurations:
        most = summary.arms[one.name].known("accelerator_gain_at_most").max(initial=0)
        if most and all(map(_is_covered, behaviors(one.trainer))):
            bounds.append(
                f"at most {number(most)}× in {one.name}" if most < NO_LIMIT else f"an unknown gain in {one.name}"
            )
    if bounds:
        yield (
            f"mlagents-fast, which needs ML-Agents 1.1.0, could give {listing(bounds)}. "
            "That is if all time but the game's own went away, so expect less."
        )


def notes(summary: Summary) -> Iterator[str]:
    yield from _prospects(summary)
    gains = []
    for fast, stock in twins(summary).items():
        gains.append(gain := arms.rate_ratio(summary.arms[fast], summary.arms[stock]))
        ours, theirs = (number(summary.rows[name]["peak_memory_mb"]) for name in (fast, stock))
        yield (
            f"With mlagents-fast, {stock} takes {estimate(*gain, '×')} as many steps a second ({fast}), "
            f"in {ours} MB against {theirs}."
        )
    if len(gains) > 1 and all(gain.value > 0 for gain in gains):
        mean = statistics.geometric_mean(gain.value for gain in gains)
        yield f"The geometric mean of those {len(gains)} gains is {number(mean)}×."
