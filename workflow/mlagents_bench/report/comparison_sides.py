"""What each side of a comparison measured, and what differs between the two, as tables."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from mlagents_bench.analysis import comparison
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.report import differences, verdicts
from mlagents_bench.report.differences import NOT_SET
from mlagents_bench.report.ranking import Table
from mlagents_bench.wording import listing, number

HASHES = {"player": "the player's hash", "stack": "the hash of the stack's pins", "method": "the method's version"}
# As `publish` withholds these, so does a pull request's summary. The hash covers an environment's arguments.
MAY_HOLD_SECRETS = ("player_args", "environment", HASHES["player"])


class Difference(NamedTuple):
    """One thing that differs between A and B, as text."""

    configuration: str | None  # None for the study as a whole
    setting: str
    a: str
    b: str


def sides_table(a: Summary, b: Summary) -> Table:
    """Returns a row for each configuration on each side, with the medians of its runs."""
    rows = []
    for name in list(a.rows | b.rows)[: comparison.MAX_COMPARED]:
        for label, side in (("A", a), ("B", b)):
            if not (name in side.rows and (found := comparison.measured(side, name)).runs):
                continue
            row = {"Configuration": name, "Side": label}
            has_goals = a.manifest.goal or b.manifest.goal
            row["Reached" if has_goals else "Finished"] = f"{found.reached} of {found.runs}"
            if has_goals:
                row |= {"Seconds to goal": number(found.median_seconds), "Steps to goal": number(found.median_steps)}
            row |= {"Steps/s": number(found.steps_per_second), "ms an exchange": number(found.exchange_ms)}
            rows.append(row | {"Crashed": str(found.failed)})
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def find_differences(a: Summary, b: Summary, changed_settings: list[str]) -> Iterator[Difference]:
    """Yields what differs in how the two sides were trained, as far as their runs recorded it."""
    in_a, in_b = _facts(a), _facts(b)
    for fact in in_a:
        if in_a[fact] != in_b[fact]:
            yield Difference(None, fact, in_a[fact] or NOT_SET, in_b[fact] or NOT_SET)
    for name in a.configurations:
        if name in b.configurations:
            pair = [a.configurations[name], b.configurations[name]]
            settings = differences.between(pair)
            if not settings and name in changed_settings:  # such as those of a second behavior
                settings = {"other settings": ["as they were", "changed"]}
            yield from (Difference(name, setting, *levels) for setting, levels in settings.items())


def differences_table(found: list[Difference], is_public: bool) -> Table:
    """Returns a row for each difference. With `is_public`, arguments and paths are not shown."""
    table = [["What differs", "A", "B"]]
    for configuration, setting, *levels in found:
        if is_public and setting in MAY_HOLD_SECRETS:
            levels = ["not shown", "not shown"]
        table.append([f"{configuration}: {setting}" if configuration else setting, *levels])
    return table


def _facts(summary: Summary) -> dict[str, str]:
    manifest = summary.manifest
    goal = ""
    if manifest.goal:
        goal = verdicts.goal_words(manifest.goal)
        goal += "".join(
            f", {key} {manifest.goal[key]}" for key in ("behavior", "hold", "lesson") if key in manifest.goal
        )
    records = [json.loads(text) for text in summary.runs["provenance"].dropna().unique()]
    return {
        **{words: listing(sorted({str(one[key]) for one in records if key in one})) for key, words in HASHES.items()},
        **{column: listing(values) for column, values in comparison.platform(summary).items()},
        "goal": goal,
        "budget": " or ".join(f"{amount:,.10g} {unit}" for unit, amount in sorted(manifest.budget.items())),
        "seeds": listing([str(seed) for seed in sorted(summary.runs["seed"].dropna().unique())], 12),
    }
