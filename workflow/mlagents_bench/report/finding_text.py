"""The sentence for each finding and each piece of advice of the diagnosis."""

import math
import shlex

from mlagents_bench.analysis.diagnosis import findings
from mlagents_bench.analysis.diagnosis.findings import Advice, Change, Learning, NoTimersCause, TimeUse, Timing
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.wording import duration, listing, number, tag_words

IS_IT_LEARNING = "Is it learning?"
WHERE_TIME_GOES = "Where does the time go?"
WHAT_TO_CHANGE = "What should change first?"
NOTHING_TO_CHANGE = "No single change stands out. To search the settings, use mlagents-bench tune."
WRITTEN_AT_THE_END = (
    "ML-Agents writes configuration.yaml and run_logs/timers.json only when training ends in good order, "
    "so a run that is still going or was killed has neither."
)
MIN_SHARE = 0.05  # a smaller share of the time is not mentioned
MAX_GAIN = 50  # a gain beyond this says nothing, and is not shown

# What the runs with each finding did, in the order in which the overview of a folder lists them.
OUTCOMES = {
    findings.NotLearning: "did not learn",
    findings.Collapsed: "learnt and then collapsed",
    findings.NoEpisode: "never ended an episode",
    findings.Learnt: "learnt",
    findings.NoFurtherGain: "went on from earlier training with no further gain",
    findings.NoUpdate: "ended before any update",
    findings.TooShort: "had too short a record to judge",
    findings.Inference: "only ran inference",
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
    Change.STOP_EARLIER: "Stop earlier",
}


def _reward(value: float) -> str:
    """Formats a reward with enough digits to show a small change, such as from -0.945 to -0.93."""
    return number(value) if abs(value) >= 100 or not math.isfinite(value) else f"{value:.3g}"


def _at(step: int, seconds: float | None) -> str:
    return f"step {step:,}" if seconds is None else f"step {step:,} (after {duration(seconds)})"


def on_learning(learning: list[Learning]) -> str:
    """Words the findings on a run's learning. Its behaviors are named if there are several."""
    names_behavior = len({one.behavior for one in learning}) > 1
    return " ".join(_on_learning(one, names_behavior) for one in learning)


def _on_learning(finding: Learning, names_behavior: bool) -> str:
    of_behavior = f" of {finding.behavior}" if names_behavior and finding.behavior else ""
    curve = f"the {tag_words(finding.tag or REWARD_TAG)}{of_behavior}"
    steps = f"{finding.steps:,} steps"
    match finding:
        case findings.Learnt(start=start, level=level) if math.isnan(start):
            return "Yes: it reached the goal."
        case findings.Learnt(start=start, level=level):
            return f"Yes: {curve} rose from {_reward(start)} to about {_reward(level)} in {steps}."
        case findings.StillLearning():
            return "It was still rising at the end."
        case findings.Plateau(goal=goal, step=step, seconds=seconds):
            option = f"--goal {goal:g}"
            if finding.tag not in (None, REWARD_TAG):
                option += f" --tag {shlex.quote(finding.tag or '')}"
            return f"It had levelled off by {_at(step, seconds)}. To compare runs by that level, use {option}."
        case findings.Collapsed():
            return (
                f"It learnt, and then collapsed: {curve} rose from {_reward(finding.start)} to about "
                f"{_reward(finding.peak)} by {_at(finding.step, finding.seconds)}, and fell to "
                f"{_reward(finding.level)} by step {finding.steps:,}."
            )
        case findings.NotLearning(start=start, level=level):
            course = "barely moved" if math.isclose(start, level, rel_tol=0.1) else "shows no clear and lasting rise"
            return (
                f"No: {curve} {course}. It went from {_reward(start)} to about {_reward(level)} in {steps}, "
                "and may never have learnt."
            )
        case findings.NoFurtherGain(start=start, level=level):
            return (
                f"No further gain: {curve} went from {_reward(start)} to about {_reward(level)}. "
                "That stretch follows earlier training or lessons, which may have taught it all that it can learn."
            )
        case findings.NoUpdate():
            return f"No: the model{of_behavior} was never updated, because the run ended before its buffer was full."
        case findings.NoEpisode():
            return f"Unknown: no episode{of_behavior} ended in {steps}, so there is no reward to judge by."
        case findings.TooShort():
            return f"The record{of_behavior} is too short to say. Train for longer, or lower summary_freq."
        case findings.EarlyLesson():
            return "Its curriculum never came to the last lesson."
        case findings.Inference():
            return "No: it only ran inference."
    raise NotImplementedError(finding.code)


def shares(use: TimeUse, whose: str = "its") -> str:
    """Returns a phrase such as `60% of its time waiting for the game and 20% updating the model`, largest first."""
    parts = {
        "waiting for the game": use.game_share,
        "choosing actions": use.choosing_share,
        "waiting for the trainer's thread to update" if use.thread_share else "updating the model": use.update_share,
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
                text += f" That thread was updating for {finding.thread_share:.0%} of the time."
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
    kinds = {type(one) for one in learning}
    if findings.NoEpisode in kinds:
        return "Give the agent a Max Step, or call EndEpisode(). Until an episode ends, no reward is reported."
    if findings.Collapsed in kinds:
        return (
            "A checkpoint from the peak will play better than the last model. If the game did not change on the way, "
            "try a lower learning_rate or a larger buffer_size. The report shows what happened around the fall."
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
        case Change.TIME_SCALE:
            return (
                f"Raise {setting}, which is ML-Agents' default. A high time scale can change physics that is not in "
                "FixedUpdate, so watch the model play at normal speed afterwards."
            )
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
        case Change.NO_GRAPHICS:
            return "Keep them only if the agents see through cameras."
        case Change.MORE_PLAYERS:
            return f"Go from {advice.now:g} to {advice.advised:g}, if as many cores are free."
        case Change.SMALLER_UPDATES:
            return f"Change {setting}. It may then need more steps, so compare the two runs by their time to a reward."
        case Change.CPU:
            return "Its PyTorch uses a GPU where there is one, and for so small a network a GPU is mostly overhead."
        case Change.GPU:
            return "Its network is large enough to gain from one. This needs a CUDA build of PyTorch."
        case Change.ACCELERATE:
            return "It learns the same, with less of the trainer's own overhead."
        case Change.STOP_EARLIER:
            return f"Set max_steps to {advice.advised:,.0f}: 1.5 times the steps that it needed."
