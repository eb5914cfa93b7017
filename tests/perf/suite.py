"""The adaptive learner against its targets, from the suite's tables in results/reference."""

import pandas as pd
import yaml

from mlagents_bench import assets, store
from mlagents_bench.analysis import arms, stratified
from mlagents_bench.analysis.study import StudyAnalysis
from support import cli, write

REFERENCE = assets.ROOT / "results" / "reference"
GROUPS = ("single-agent", "single-agent-held-out")
# The part of the suite, the rivals, of which the better one counts on each task, what is compared, and the target.
TARGETS = [
    ("suite-steps", ["defaults"], "steps", 10),
    ("suite", ["defaults"], "seconds", 12),
    ("suite-steps", ["cleanrl"], "steps", 2),
    ("suite", ["published"], "seconds", 3),
    ("suite", ["sb3-ppo", "sb3-off-policy"], "seconds", 2),
]
LONGER = 3  # times the steps to the goal
EPISODES = 30


def summaries(part, tag):
    loaded = (StudyAnalysis.load(study).summary for study in store.studies(REFERENCE / part))
    return [summary for summary in loaded if tag in summary.manifest.tags]


def suite_targets(_):
    for group in GROUPS:
        for part, rivals, measure, target in TARGETS:
            if not (studies := summaries(part, group)):
                continue
            ratios = [
                min(
                    (arms.study_ratio(one.arms["adaptive"], one.arms[rival], measure) for rival in rivals),
                    key=lambda ratio: ratio.capped,
                )
                for one in studies
            ]
            mean = stratified.geometric_mean(ratios)
            figure = f"{group}, {len(studies)} tasks, {measure} against {' or '.join(rivals)}"
            measured = "{:.2f} ({:.2f} to {:.2f})".format(*mean.capped) + f" within the budgets; bound: {mean.bound}"
            yield figure, measured, target, mean.capped.value >= target
        for part in ("suite-steps", "suite"):
            own = [summary.arms["adaptive"] for summary in summaries(part, group)]
            runs, misses = sum(len(arm.runs) for arm in own), sum(arm.misses for arm in own)
            figure = f"{group}, {len(own)} tasks of {part}, seeds that reach the goal"
            yield figure, f"{runs - misses} of {runs}", "95%", misses <= 0.05 * runs


def retention(folder):
    """Trains each adaptive run of `make suite-steps` again, and evaluates its ONNX model.

    A run gets three times its steps to the goal, but ends at the trainer file's `max_steps` of a million.
    """
    for summary in summaries("suite-steps", "single-agent"):
        name, goal = summary.manifest.name, summary.manifest.goal["reward"]
        task = yaml.safe_load((assets.CONFIG / "suite" / "steps" / f"{name}.yaml").read_text())
        shared = {key: task[key] for key in ("environment", "defaults")}
        shared |= {"trainer": str(assets.CONFIG / "trainers" / "defaults.yaml"), "evaluation": {"episodes": EPISODES}}
        shared["configurations"] = {"adaptive": {"adaptive": True}}
        studies = [
            write(
                folder / f"{name}-{run['seed']}.yaml",
                shared | {"seeds": [run["seed"]], "budget": {"steps": LONGER * run["steps_to_goal"]}},
            )
            for run in summary.arms["adaptive"].runs
            if run["outcome"] == "reached"
        ]
        if not studies:
            continue
        cli(folder, "run", *studies, "--results", name, seconds=4 * 3600)
        runs = pd.concat(pd.read_csv(folder / name / study.stem / "runs.csv") for study in studies)
        listed = ", ".join(f"{run.eval_return:,.0f} (at least {run.eval_return_low:,.0f})" for run in runs.itertuples())
        yield f"{name}: each model's return", listed, goal, bool((runs["eval_return_low"] >= goal).all())
