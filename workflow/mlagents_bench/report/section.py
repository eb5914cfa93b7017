"""Everything that the report shows of one study."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis import acceleration, stats
from mlagents_bench.analysis.findings import cell, goal_words, host_of
from mlagents_bench.analysis.quality import average_return
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema, stored
from mlagents_bench.contract import REWARD_TAG
from mlagents_bench.report import advice
from mlagents_bench.report.data import Data
from mlagents_bench.report.figures import FIGURES
from mlagents_bench.report.search import short
from mlagents_bench.store.search import BEST, BEST_FAST, FAST, read_account
from mlagents_bench.study import trainers
from mlagents_bench.wording import count, listing, number

Table = list[list[str]]  # a header, then rows
MOST_LISTED, MOST_TRACEBACKS = 200, 10
UNITS = ("steps", "seconds")


class Section:
    def __init__(self, study: Path) -> None:
        manifest = store.read_manifest(study)
        self.manifest, self.anchor = manifest, store.slug(study.name)
        self.findings = store.read_analysis(study)
        self._rows = stored.read_runs(study)
        self.summary = Summary(manifest, self._rows)
        self.configurations = {configuration.name: configuration for configuration in manifest.configurations}
        self.search = read_account(study, manifest)
        self.leader = self.search.recommended if self.search else self.summary.recommended
        self.of_trainers = acceleration.is_all_pairs(self.summary)
        self.leader = None if self.of_trainers else self.leader
        self.trainer_file = BEST if self.search else "trainer.yaml"
        self.builtin = bool((self.summary.runs["engine"] == "builtin").any())
        first = self.summary.by_reward * self.summary.reward_leads
        order = list(dict.fromkeys([*first, *self.summary.ranked, *self.summary.not_ranked]))
        data = Data(self.summary, *self._curve(study), order, self.search)
        drawn = (draw(data) for draw in FIGURES)
        self.figures = {figure.name: figure for figure in drawn if figure}

    def _curve(self, study: Path) -> tuple[pd.DataFrame, str]:
        goal = self.manifest.goal or {}
        rows = self._rows[self._rows["run"].isin(self.summary.counted["run"])]
        followed = rows.loc[~rows["not_ranked"].isin([schema.LEFT_BEHIND]), ["run", "behavior", "tag"]]
        followed = followed[followed["behavior"].isin([goal["behavior"]])] if "behavior" in goal else followed
        tags = list(followed["tag"].dropna().unique()) or [REWARD_TAG]
        curve = schema.scalars_table([], [])
        with suppress(store.Damaged):  # the findings say so
            curve = stored.read_scalars(study, tags)
        curve = curve[~(curve["seconds"] < 0)].merge(followed)  # before 0 lie the attempts that were thrown away
        return curve, tags[0] if len(tags) == 1 and tags[0] != REWARD_TAG else "mean reward"

    @property
    def leading_figures(self) -> list[str]:
        names = ["common-reward", "speedups", "ranking"]
        if self.of_trainers:
            return ["gains", "ranking"]
        return names if self.summary.reward_leads else names[::-1]

    @property
    def ranking_caption(self) -> str:
        if self.of_trainers:
            return "Medians over the runs. Each gain is the median over its pairs, with a 95% interval."
        caption = f"Medians over the runs, with 95% intervals. The speed-up is over {self.manifest.baseline}."
        return caption + " A miss counts as infinite (∞)." * bool(self.manifest.goal)

    @cached_property
    def recipe(self) -> advice.Recipe | None:
        if not self.leader:
            return None
        return advice.recipe(self.configurations[self.leader], self.summary.arms[self.leader], self.trainer_file)

    @cached_property
    def fast_recipe(self) -> advice.Recipe | None:
        """Of a search, beside that for the stock trainer."""
        if not (self.search and self.search.fast_recommended):
            return None
        return advice.recipe(self.configurations[FAST], self.summary.arms[FAST], BEST_FAST)

    @property
    def shows_changes_first(self) -> bool:
        return bool(self.search and (self.leader != self.manifest.baseline or self.search.fast_recommended))

    @property
    def next_steps(self) -> list[str]:
        if self.of_trainers:
            return []
        names = dict.fromkeys([*([self.leader] if self.leader else self.summary.ranked[:1]), self.manifest.baseline])
        found = (advice.bottleneck(self.configurations[name], self.summary.arms[name]) for name in names)
        return list(filter(None, found))

    @property
    def changes(self) -> Table:
        changes = self.search.changes if self.search else {}
        return [["Setting", "From", "To"], *([short(name), *map(_text, levels)] for name, levels in changes.items())]

    @property
    def ratios(self) -> Table:
        """A speed-up to a goal is about the product of these two."""
        rows = [self.summary.rows[name] for name in self.summary.ranked] if self.manifest.goal else []
        header = ["Configuration", "Steps to goal", "Steps/s", "Gain from a higher rate", "Gain from fewer steps"]
        cells = [
            [row["configuration"], cell(row, "median_steps"), number(row["steps_per_second"])]
            + [cell(row, name, "×") for name in ("rate_ratio", "steps_ratio")]
            for row in rows
        ]
        return [header, *cells]

    @property
    def resources(self) -> Table:
        columns = ("trainer_cpu_seconds", "players_cpu_seconds", "trainer_peak_memory_mb", "players_peak_memory_mb")
        rows = [
            [name, *(number(stats.median(self.summary.arms[name].known(column)).value) for column in columns)]
            for name in self.summary.ranked
            if len(self.summary.arms[name].known(columns[0]))
        ]
        return [["Configuration", "Trainer CPU s", "Players CPU s", "Trainer MB", "Players MB"], *rows]

    @property
    def evaluation(self) -> Table:
        rows = [
            [name, average_return(self.summary, name), number(row["eval_episode_length"])]
            for name in self.summary.ranked
            if pd.notna((row := self.summary.rows[name])["eval_return"])
        ]
        return [["Configuration", "Average return (95%)", "Average episode length"], *rows]

    @property
    def evaluated_behaviors(self) -> str:
        return listing(sorted(self.summary.counted["behavior"].dropna().unique()))

    @property
    def tracebacks(self) -> dict[str, str]:
        """Each distinct one of a user's environment, with the first run that had it."""
        failed = self.summary.failed.dropna(subset="provenance")
        found: dict[str, str] = {}
        for run, provenance in zip(failed["run"], failed["provenance"], strict=True):
            if text := json.loads(provenance).get("traceback"):
                found.setdefault(text, run)
        return dict(list(found.items())[:MOST_TRACEBACKS])

    @property
    def published(self) -> Table:
        rows = []
        for name, configuration in self.configurations.items():
            if theirs := configuration.published:
                ours = self.summary.rows[name]
                steps, seconds = (number(ours.get(f"median_{u}")) if ours["runs"] else "not run" for u in UNITS)
                rows.append([name, number(theirs["steps"]), steps, f"{theirs['seconds']:g}", seconds])
        return [["Configuration", "Published steps", "Our steps", "Published seconds", "Our seconds"], *rows]

    @property
    def shortfalls(self) -> Table:
        """The failed runs, and under a goal the misses."""
        runs = self.summary.runs
        short = runs[runs["outcome"].isin(["failed", "budget"] if self.manifest.goal else ["failed"])]
        rows = [
            [
                run["run"],
                "failed" if run["outcome"] == "failed" else "missed",
                run["reason"] or "",
                number(run["best_reward"]),
                run["path"] or "",
            ]
            for run in short.sort_values("outcome", ascending=False, kind="stable").head(MOST_LISTED).to_dict("records")
        ]
        rows += [[f"and {len(short) - MOST_LISTED:,} more", "", "see runs.csv", "", ""]] * (len(short) > MOST_LISTED)
        return [["Run", "Outcome", "Reason", "Best reward", "Folder"], *rows]

    @property
    def factors(self) -> Table:
        """Only the factors in which the configurations differ."""
        shown = [{key: _text(value) for key, value in c.factors.items()} for c in self.manifest.configurations]
        keys = [
            key for key in dict.fromkeys(key for row in shown for key in row) if len({r.get(key) for r in shown}) > 1
        ]
        rows = [
            [name, *(row.get(key, "") for key in keys)] for name, row in zip(self.configurations, shown, strict=True)
        ]
        return [["Configuration", *keys], *rows] if keys else []

    @property
    def packages(self) -> dict[str, str]:
        """Those of each stack of the user's own, under the configurations that trained on it."""
        users: dict[str, list[str]] = {}
        for name, text in self.summary.counted[["configuration", "provenance"]].dropna().drop_duplicates().to_numpy():
            if listed := json.loads(text).get("packages"):
                users.setdefault("\n".join(listed), []).append(name)
        return {listing(list(dict.fromkeys(names))): listed for listed, names in users.items()}

    @property
    def provenance(self) -> dict[str, str]:
        runs, manifest = self.summary.counted, self.manifest
        recorded = [json.loads(text) for text in runs["provenance"].dropna().unique()]

        def all_of(key: str) -> str:
            return listing(sorted({str(entry[key]) for entry in recorded if entry.get(key)}))

        def column(name: str) -> str:
            return listing([str(value) for value in sorted(runs[name].dropna().unique())], 12)

        host = host_of(self.summary)
        facts = {
            "Host": host
            and f"{host['label']}, {host['memory_gb']:g} GB, {host['kernel']}{', a virtual machine' * host['virtual']}",
            "GPU": column("gpu"),
            "Runtime": column("runtime"),
            "Stack": column("stack"),
            "Engine": column("engine").replace("builtin", "the built-in player (not Unity)"),
            "Trainer": listing([trainers.named(name).title for name in sorted(runs["framework"].dropna().unique())]),
            "With mlagents-fast": listing(manifest.accelerated),
            "Environment": column("environment"),
            "Renderer": all_of("renderer"),
            "Goal": manifest.goal and goal_words(manifest.goal),
            "Budget": " or ".join(f"{amount:,.10g} {unit}" for unit, amount in manifest.budget.items()),
            "Runs": f"{count(len(runs), 'run')} counted, {len(self.summary.failed)} failed",
            "Seeds": column("seed"),
            "Batches (UTC)": column("batch"),
            "Image": all_of("image"),
            "Pins": all_of("stack"),
            "Player": all_of("player"),
            "Method version": all_of("method"),
        }
        return {name: str(fact) for name, fact in facts.items() if fact}


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (json.dumps(value, ensure_ascii=False) if value else "") if isinstance(value, dict | list) else str(value)
