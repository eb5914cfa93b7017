"""Decides which imported runs are ranked with each other, and which configuration is their baseline."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from mlagents_bench.collect.schema import LEFT_BEHIND
from mlagents_bench.errors import bad_input, choose_from
from mlagents_bench.importing.layouts import Run
from mlagents_bench.importing.rows import EARLY_LESSON, Row
from mlagents_bench.wording import listing

Game = tuple[str, ...]  # the names of its behaviors. Empty where the files do not give them.


@dataclass
class Member:
    run: Run
    configuration: str
    every_row: list[Row]

    def __post_init__(self) -> None:
        self.rows = [row for row in self.every_row if row["not_ranked"] != LEFT_BEHIND]
        pairs = zip(self.run.records.items(), self.every_row, strict=True)
        names = (record.game or name.partition("?team=")[0] for (name, record), row in pairs if row in self.rows)
        self.game: Game = tuple(sorted(filter(None, names))) if self.run.names_its_game else ()

    def obstacle(self, has_goal: bool) -> str | None:
        """Why it gives nothing to compare others with."""
        if reasons := [
            row["not_ranked"] or row["reason"]
            for row in self.rows
            if row["not_ranked"] or row.get("outcome") == "failed"
        ]:
            return str(reasons[0])
        if not (finished := [row for row in self.rows if row.get("outcome")]):
            return str(self.rows[0]["reason"])
        figures = ("seconds_to_goal", "seconds") if has_goal else ("steps_per_second",)
        timed = any(pd.notna(row.get(figure)) for row in finished for figure in figures)
        return None if timed else "there is no time to compare"

    def leave_out(self, reason: str, advice: str | None) -> None:
        for row in (row for row in self.rows if row.get("outcome") in ("reached", "budget") and not row["not_ranked"]):
            row["not_ranked"] = reason
            row["warnings"] = "\n".join(filter(None, [row["warnings"], advice and f"{reason}; {advice}"])) or None


def settle(members: list[Member], has_goal: bool, baseline: str | None, same_game: bool) -> tuple[str, list[str]]:
    """Marks the runs that are not like the baseline's. Returns the baseline, and notes."""
    groups: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        groups[member.configuration].append(member)
    for group in groups.values():  # beside other repeats such a run stays, as a miss: leaving it out would flatter them
        if all(any(row.get("reason") == EARLY_LESSON for row in member.rows) for member in group):
            for member in group:
                member.leave_out(EARLY_LESSON, None)
    sound = [member for member in members if not member.obstacle(has_goal)]
    if baseline is not None:
        _check(baseline, groups, has_goal)
    games = Counter(member.game for member in sound if member.game)
    if same_game or not games:
        return baseline or (sound or members)[0].configuration, list(_notes(sound, same_game))

    chosen = next((member.game for member in sound if member.configuration == baseline), games.most_common(1)[0][0])
    # A run that does not name its game is taken for the one that all the others name, if there is only one.
    alike = {chosen} | ({(), *games} if len(games) == 1 else set())
    for member in (member for member in members if member.game not in alike):
        its = (
            f"it is of another game ({listing(list(member.game))})" if member.game else "its files do not name its game"
        )
        member.leave_out(its, "choose the game to rank with --baseline, or add --same-game if they are all one")
    sound = [member for member in sound if member.game in alike]
    return baseline or sound[0].configuration, list(_notes(sound, same_game))


def _check(baseline: str, groups: dict[str, list[Member]], has_goal: bool) -> None:
    if baseline not in groups:
        raise bad_input("--baseline", "", f"no configuration is called {baseline!r}", choose_from(baseline, groups))
    if all(obstacles := [member.obstacle(has_goal) for member in groups[baseline]]):
        cause = f"nothing can be compared with {baseline}, since {obstacles[0]}"
        raise bad_input("--baseline", "", cause, "name another, or leave the option out.")


def _notes(ranked: list[Member], same_game: bool) -> Iterator[str]:
    unnamed = [member.run.name for member in ranked if not member.game]
    if unnamed and len(ranked) > 1 and not same_game:
        yield f"The files of {listing(unnamed)} do not name their game. The ranking holds only if all had the same."
    builds = sorted({name for member in ranked if (name := member.rows[0].get("environment"))})
    if len(builds) > 1 and not same_game:
        yield f"The runs used different builds ({listing(builds)}). The ranking holds only if those are one game."
    copies: dict[object, list[str]] = defaultdict(list)
    for member in ranked:
        record = next(iter(member.run.records.values()))
        marks = (record.scalars.seconds.tobytes(), record.scalars.value.tobytes(), *(p.began for p in record.parts))
        copies[hash(marks) if record.tags else member.run.name].append(member.run.name)
    for names in [names for names in copies.values() if names[1:]][:3]:
        yield f"{listing(names)} hold the very same record. A copy of a run is no further evidence."
