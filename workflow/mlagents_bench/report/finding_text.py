"""The sentence for each finding and each piece of advice of the diagnosis."""

import math
import shlex

from mlagents_bench.analysis.diagnosis import findings
from mlagents_bench.analysis.diagnosis.findings import Advice, Change, Learning, NoTimersCause, TimeUse, Timing, codes
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.wording import duration, listing, number, reward_text, tag_words

IS_IT_LEARNING = "Is it learning?"
WHERE_TIME_GOES = "Where does the time go?"
WHAT_TO_CHANGE = "What should change first?"
NOTHING_TO_CHANGE = "No single change stands out. To search the settings, use mlagents-bench tune."
WRITTEN_AT_THE_END = (
    "mlagents-learn writes configuration.yaml and run_logs/timers.json only when training ends in good order, "
    "so a run that is still going or was killed has neither."
)
MIN_SHARE = 0.05  # a smaller share of the time is not mentioned
MAX_GAIN = 50  # a gain beyond this says nothing, and is not shown

# What the runs with each finding did, in the order in which the overview of a folder lists them.
OUTCOMES = {
    "not-learning": "did not learn",
    "collapsed": "learnt and then collapsed",
    "no-episode": "never ended an episode",
    "learnt": "learnt",
    "no-further-gain": "went on from earlier training with no further gain",
    "no-rise-to-goal": "reached the goal with no rise to it",
    "no-update": "ended before any update",
    "too-short": "had too short a record to judge",
    "inference": "only ran inference",
}
# The sentence for each finding on learning. `_on_learning` fills in the fields.
LEARNING = {
    "learnt": "Yes: {curve} rose from {start} to about {level} in {steps} steps.",
    "still-learning": "It was still rising at the end.",
    "plateau": "It had levelled off by {arrival}. To compare runs by that level, use {options}.",
    "collapsed": "It learnt, and then collapsed: {curve} rose from {start} to about {peak} by {arrival}, "
    "and fell to {level} by step {steps}.",
    "not-learning": "No: {curve} shows no clear and lasting rise. "
    "It went from {start} to about {level} in {steps} steps, and may never have learnt.",
    "no-further-gain": "No further gain: {curve} went from {start} to about {level}. "
    "That stretch follows earlier training or lessons, which may have taught it all that it can learn.",
    "no-rise-to-goal": "Unknown: the run reached its goal, but {curve} was already {start} at its start. "
    "It may have learnt before its first summary, the goal may be too low, or only its best episodes may have ended.",
    "no-update": "No: the model{of_behavior} was never updated, because the run ended before its buffer was full.",
    "no-episode": "Unknown: no episode{of_behavior} ended in {steps} steps, so there is no reward to judge by.",
    "too-short": "The record{of_behavior} is too short to say. Train for longer, or lower summary_freq.",
    "early-lesson": "Its curriculum never came to the last lesson.",
    "inference": "No: it only ran inference.",
}
TITLES = {
    Change.FIX_LEARNING: "Get it to learn",
    Change.TRAIN_LONGER: "Train for longer",
    Change.TIME_SCALE: "Raise the time scale",
    Change.MORE_AREAS: "Use more training areas",
    Change.BUILD: "Train a build in place of the Editor",
    Change.NO_GRAPHICS: "Turn graphics off",
    Change.MORE_PLAYERS: "Use more players",
    Change.SMALLER_UPDATES: "Make the updates cheaper",
    Change.CPU: "Train on the CPU",
    Change.GPU: "Train on a GPU",
    Change.ACCELERATE: "Train with mlagents-fast",
    Change.THREADED: "Learn while the game runs",
    Change.ADAPTIVE: "Learn from fewer steps",
    Change.STOP_EARLIER: "Stop earlier",
}
# What follows the title, for each change whose advice is the same for every run. `on_advice` has the others.
ADVICE = {
    Change.TIME_SCALE: "Raise {setting}, which is ML-Agents' default. A high time scale can change physics that is "
    "not in FixedUpdate, so watch the model play at normal speed afterwards.",
    Change.NO_GRAPHICS: "Keep them only if the agents see through cameras.",
    Change.MORE_PLAYERS: "Go from {now:g} to {advised:g}, if as many cores are free.",
    Change.SMALLER_UPDATES: "Change {setting}. "
    "It may then need more steps, so compare the two runs by their time to a reward.",
    Change.CPU: "Its PyTorch uses a GPU where there is one, and for so small a network a GPU is mostly overhead.",
    Change.GPU: "Its network is large enough to gain from one. This needs a CUDA build of PyTorch.",
    Change.ACCELERATE: "It learns the same, with less of the trainer's own overhead.",
    Change.THREADED: "With threaded: true, mlagents-fast updates in a second process, which needs a free core. "
    "Some steps are then played with older weights, so compare the two runs by their time to a reward.",
    Change.ADAPTIVE: "With --adaptive, mlagents-fast reuses each step many times on a free core, and ignores the "
    "hyperparameters. This may gain the most: on tasks with few actions it usually needs several times fewer steps "
    "than PPO. In benchmarks it failed on a body with eight joints, and on a sparse reward where acting has a cost. "
    "So compare the two runs by their time to a reward.",
    Change.STOP_EARLIER: "Set max_steps to {advised:,.0f}: 1.5 times the steps that it needed.",
}


def _reward(value: float) -> str:
    """Formats a reward with enough digits to show a small change, such as from -0.945 to -0.93."""
    return reward_text(value, 3) if math.isfinite(value) else number(value)


def on_learning(learning: list[Learning]) -> str:
    """Words the findings on a run's learning. Its behaviors are named if there are several."""
    names_behavior = len({one.behavior for one in learning}) > 1
    return " ".join(_on_learning(one, names_behavior) for one in learning)


def _on_learning(finding: Learning, names_behavior: bool) -> str:
    if finding.code == "learnt" and math.isnan(finding.start):
        return "Yes: it reached the goal."
    tag = finding.tag or REWARD_TAG
    of_behavior = f" of {finding.behavior}" if names_behavior and finding.behavior else ""
    after = "" if finding.seconds is None else f" (after {duration(finding.seconds)})"
    tag_option = "" if tag == REWARD_TAG else f" --tag {shlex.quote(tag)}"
    return LEARNING[finding.code].format(
        curve=f"the {tag_words(tag)}{of_behavior}",
        of_behavior=of_behavior,
        start=_reward(finding.start),
        peak=_reward(finding.peak),
        level=_reward(finding.level),
        steps=f"{finding.steps:,}",
        arrival=f"step {finding.step or 0:,}{after}",
        options=f"--goal {finding.goal:g}{tag_option}",
    )


def shares(use: TimeUse, whose: str = "its") -> str:
    """Returns a phrase such as `60% of its time waiting for the game and 20% updating the model`, largest first."""
    parts = {
        "waiting for the game": use.game_share,
        "choosing actions": use.choosing_share,
        "waiting for an update to end" if use.thread_share else "updating the model": use.update_share,
        "preparing experience": use.experience_share,
    }
    ordered = sorted(parts.items(), key=lambda part: -part[1])
    (first, largest), *others = ordered
    rest = [f"{share:.0%} {doing}" for doing, share in others if share >= MIN_SHARE]
    return listing([f"{largest:.0%} of {whose} time {first}", *rest])


def on_time(finding: Timing, covers_all: bool = True) -> str:
    """Words a finding on a run's time. `covers_all` is false if the timers cover only the end of a resumed run."""
    match finding:
        case findings.TimeUse():
            stretch = "its" if covers_all else "its last"
            text = f"In {stretch} {duration(finding.seconds)} of training, it spent {shares(finding)}."
            if finding.thread_share and finding.thread_share - finding.update_share >= MIN_SHARE:
                text += f" Updates ran beside the game for {finding.thread_share:.0%} of the time."
            if finding.exchange_ms and finding.steps_per_exchange:
                steps = f"{finding.steps_per_exchange:.1f}"
                milliseconds = number(finding.exchange_ms)
                text += f" Each exchange with the game took {milliseconds} ms, and gave {steps} steps."
            return text
        case findings.NoTimers(cause=cause, steps_per_second=rate):
            why = {
                NoTimersCause.NOT_WRITTEN: f"It has no timers. {WRITTEN_AT_THE_END}",
                NoTimersCause.NOT_OF_TRAINING: "Its timers.json is from a start that did next to no training.",
                NoTimersCause.EARLIER_RELEASE: "Its stored timers include idle time. Import it again to take that out.",
            }
            return why[cause] + (f" It took {number(rate)} steps a second." if rate else "")
        case findings.Standstill(seconds=seconds, step=None):
            return f"It then sat idle for {duration(seconds)}, as when Play is stopped. That time is left out."
        case findings.Standstill(seconds=seconds, step=step):
            return (
                f"It stood still for {duration(seconds)}, most of it just before step {step:,}: likely a pause, "
                "or the machine slept. That time is left out."
            )
        case findings.Slowing(first_steps_per_second=first, last_steps_per_second=last):
            return (
                f"Its rate fell {first / last:.1f}-fold, from {number(first)} to {number(last)} steps a second. "
                "Look for objects, listeners or log lines that pile up in the game, or for another load on the machine."
            )


def gains(advice: Advice) -> str:
    """Returns what a change may gain, such as `about 2.7x, at most 3.5x`."""
    expected = advice.gain_expected
    at_most = advice.gain_at_most
    parts = []
    if expected is not None and expected < MAX_GAIN and f"{expected:.1f}" != f"{at_most or 0:.1f}":
        parts.append(f"about {expected:.1f}×")
    if at_most is not None and at_most < MAX_GAIN:
        parts.append(f"at most {at_most:.1f}×")
    return ", ".join(parts)


def _what_to_check(learning: list[Learning]) -> str:
    if "no-episode" in codes(learning):
        return "Give the agent a Max Step, or call EndEpisode(). Until an episode ends, no reward is reported."
    if "collapsed" in codes(learning):
        return (
            "A checkpoint from the peak, if the trainer kept one, will play better than the last model. If the game "
            "did not change on the way, try a lower learning_rate, or with ML-Agents a larger buffer_size. "
            "The report shows what happened around the fall."
        )
    return (
        "A faster run would only fail sooner. Check that the agent can see what it needs, and that random play earns "
        "some reward. The report shows the entropy, the losses and the episode length."
    )


def on_advice(advice: Advice, learning: list[Learning]) -> str:
    """Returns what to do and what to beware of, which follows the advice's title. `learning` are the run's findings."""
    setting = f"{advice.setting} from {advice.now or 0:,.10g} to {advice.advised or 0:,.10g}"
    match advice.code:
        case Change.FIX_LEARNING:
            return _what_to_check(learning)
        case Change.TRAIN_LONGER:
            how = f"Raise {setting}" if advice.setting else "Let it run for many times buffer_size steps"
            return f"{how}, or lower buffer_size."
        case Change.MORE_AREAS:
            why = "All agents of one player share each exchange and each forward pass."
            if advice.factors:
                return f"Raise {setting}. {why}"
            times = (advice.advised or 0) / (advice.now or 1)
            return f"Copy the training area in your scene, to {times:g} times as many agents, and train again. {why}"
        case Change.BUILD:
            players = " A build can also run as several players at once." if advice.advised != advice.now else ""
            if advice.factors["graphics"]:
                return f"Keep graphics on, since its agents see through cameras.{players}"
            return f"It needs no graphics, unless its agents see through cameras.{players}"
    return ADVICE[advice.code].format(setting=setting, now=advice.now, advised=advice.advised)
