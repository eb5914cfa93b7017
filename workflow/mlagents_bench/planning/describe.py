"""A plan in words, for `--dry-run` and for the start of a command."""

from collections import defaultdict
from collections.abc import Iterator

from mlagents_bench import store
from mlagents_bench.planning.plan import Run, StudyPlan
from mlagents_bench.wording import count, duration, listing


def notices(plans: list[StudyPlan], runtime_notice: str | None) -> Iterator[str]:
    if runtime_notice:
        yield runtime_notice
    for study in plans:
        yield from (f"Note: {notice}" for notice in study.loaded.notices)
        total, pending = len(study.manifest.runs), len(study.to_train)
        yield f"{study.manifest.name}: {count(pending, 'run')} to train, {total - pending:,} finished."


def dry_run(plans: list[StudyPlan], runtime: str) -> Iterator[str]:
    for study in plans:
        yield f"\n{study.manifest.name} ({runtime} runtime)"
        seeds: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in study.to_train:
            seeds[run.spec["configuration"], run.why].append(str(run.spec["seed"]))
        position = {configuration.name: index for index, configuration in enumerate(study.manifest.configurations)}
        for (name, why), listed in sorted(seeds.items(), key=lambda item: position[item[0][0]]):
            yield f"  train {name}, seed{'s' * (len(listed) > 1)} {listing(listed, 10)}: {why}"
        for configuration in study.manifest.configurations:
            if configuration.not_run:
                yield f"  {configuration.name}: not run: {configuration.not_run}"
        yield f"  {_what_ends_a_run(study)}" if study.to_train else "  Nothing to train."
    if runs := [run for study in plans for run in study.to_train]:
        yield f"\n{_longest(runs)}"


def _what_ends_a_run(study: StudyPlan) -> str:
    goal, budget = study.manifest.goal, study.manifest.budget
    ends = [f"when {goal['tag']} reaches {goal['reward']:g}"] if goal else []
    ends += [f"after {amount:,.10g} {unit}" for unit, amount in budget.items()]
    return f"A run ends {', '.join(ends)}{' or ' * bool(ends)}at the trainer's max_steps, whichever comes first."


def _longest(runs: list[Run]) -> str:
    steps = sum(store.most_steps(run.spec) for run in runs)
    if all("seconds" in run.spec["budget"] for run in runs):
        longest = duration(sum(run.spec["budget"]["seconds"] for run in runs))
        return f"Longest: {longest} and {steps:,} steps of training, plus a few seconds to start each run."
    return f"Longest: {steps:,} steps of training, with no limit in time. Set budget.seconds to have one."
