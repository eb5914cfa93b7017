"""Everything that the report shows of one study."""

import base64
import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlagents_bench import store
from mlagents_bench.analysis import acceleration, differences, recipe, stats
from mlagents_bench.analysis.findings import cell, goal_words, host_of
from mlagents_bench.analysis.quality import average_return
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import schema, stored
from mlagents_bench.contract import ELO_TAG, REWARD_TAG
from mlagents_bench.report import chart, diagnosis_figures, headline, paths
from mlagents_bench.report.data import MOST_ROWS, Data
from mlagents_bench.report.figures import FIGURES
from mlagents_bench.report.headline import Headline
from mlagents_bench.store import animation, named_files
from mlagents_bench.store.analysis import Diagnosis, Place
from mlagents_bench.store.search import BEST, BEST_FAST, FAST, read_account
from mlagents_bench.study import trainers
from mlagents_bench.wording import count, listing, number, tag_words

Table = list[list[str]]  # a header, then rows
MOST_LISTED, MOST_TRACEBACKS = 200, 10
UNITS = ("steps", "seconds")
GAINS = ("rate_ratio", "steps_ratio")


class Way(NamedTuple):
    name: str
    recipe: recipe.Recipe
    file: str
    yaml: str


class Model(NamedTuple):
    run: str
    path: str


class Film(NamedTuple):
    run: str
    clips: list[str]  # as URIs
    reason: str | None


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
        self.answer, self._study = (self.search or self.findings).answer, study
        self.builtin = bool((self.summary.runs["engine"] == "builtin").any())
        first = self.summary.by_reward * self.summary.reward_leads
        if self.of_trainers and len(self.summary.rows) <= MOST_ROWS:  # each beside its twin
            first = [name for pair in acceleration.pairs(self.summary) for name in (pair.stock, pair.fast)]
        order = list(dict.fromkeys([*first, *self.summary.ranked, *self.summary.not_ranked]))
        data = Data(
            self.summary, *self._curve(study), order, self.findings.diagnosed, self._signals(study), self.search
        )
        self.chart = chart.curves(data)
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
        return curve, tag_words(tags[0]) if len(tags) == 1 else "reward or ELO" if ELO_TAG in tags else "reward"

    def _signals(self, study: Path) -> pd.DataFrame:
        scalars = schema.scalars_table([], [])
        if runs := self.findings.diagnosed.to_fix[: diagnosis_figures.MOST_RUNS]:
            with suppress(store.Damaged):  # the findings say so
                scalars = stored.read_scalars(study, list(diagnosis_figures.SIGNALS))
        followed = self._rows[self._rows["run"].isin(runs) & ~self._rows["not_ranked"].isin([schema.LEFT_BEHIND])]
        return scalars[~(scalars["seconds"] < 0)].merge(followed[["run", "behavior"]])

    @property
    def first_figure(self) -> str:
        names = ["scaling", "gains", *["common-reward"] * self.summary.reward_leads]
        names += ["signals"] if self.manifest.imported and not self.manifest.goal else []
        names += ["ranking"] * (len(self.summary.ranked) > 1 or not self.manifest.imported)
        return next((name for name in (*names, "reward-seconds", "reward-step", "time") if name in self.figures), "")

    @cached_property
    def headline(self) -> Headline | None:
        return headline.of_trainers(self.summary) if self.of_trainers else headline.of(self.summary, self.leader)

    @property
    def fast_headline(self) -> Headline | None:
        return headline.of(self.summary, FAST) if self.search and self.search.fast_recommended else None

    @property
    def notes(self) -> list[str]:
        return [*filter(None, [headline.on_medians(self.summary)]), *self.findings.notes]

    @property
    def first_diagnosis(self) -> Diagnosis | None:
        """What an import leads with: that of all its runs, or of its only configuration."""
        diagnosed = self.findings.diagnosed
        return diagnosed.overview or next(iter(diagnosed.each), None) if self.manifest.imported else None

    @property
    def other_diagnoses(self) -> list[Diagnosis]:
        return [one for one in self.findings.diagnosed.each if one is not self.first_diagnosis]

    @property
    def ranking_caption(self) -> str:
        if self.of_trainers:
            return "Medians over the runs. Each gain is the median over its pairs, with a 95% interval."
        caption = f"Medians over the runs, with 95% intervals. The speed-up is over {self.manifest.baseline}."
        return caption + " A miss counts as infinite (∞)." * bool(self.manifest.goal)

    @cached_property
    def ways(self) -> list[Way]:
        """To train as the leader does; and with mlagents-fast, after a search or in a study of the two trainers."""
        wanted = {self.leader: BEST} if self.leader and (self.headline or not self.manifest.imported) else {}
        wanted |= {FAST: BEST_FAST} if self.search and self.search.fast_recommended else {}
        wanted |= {acceleration.pairs(self.summary)[0].fast: BEST} if self.of_trainers and self.headline else {}
        found = []
        for name, best in wanted.items() if not (self.manifest.imported and self.findings.confirming) else ():
            file = best if self.search and (self._study / best).exists() else store.trainer_file(name)
            one, place = self.configurations[name], Place(path=f"{self.manifest.name}/{file}")
            run_id = Path(best).stem if file == best else ""  # that file keeps the run_id of the user's own run
            if made := recipe.recipe(one, self.summary.arms[name], place, run_id=run_id):
                shown_as = paths.name_of(self._study.parent) / self.manifest.name
                trainer = named_files.located(one.trainer, self._study, shown_as)
                found.append(Way(name, made, place.path, recipe.trainer_file(trainer)))
        return found

    @cached_property
    def model(self) -> Model | None:
        best = self.summary.with_models(self.leader, self._study.parent)
        return Model(best[0]["run"], best[0]["model"]) if best else None

    @cached_property
    def film(self) -> Film | None:
        """Unless it shows a run that no longer counts."""
        if not (found := animation.read_animation(self._study)):
            return None
        runs = self.summary.counted.dropna(subset="batch").to_dict("records")
        if not (run := next((run for run in runs if animation.mark(run) == found.run), None)):
            return None
        clips = [] if found.reason else [base64.b64encode(path.read_bytes()) for path in animation.clips(self._study)]
        return Film(run["run"], [f"data:image/webp;base64,{clip.decode()}" for clip in clips], found.reason)

    @property
    def changes(self) -> Table:
        changes = self.search.changes if self.search else {}
        return [
            ["Setting", "From", "To"],
            *([differences.short(name), *map(differences.text, levels)] for name, levels in changes.items()),
        ]

    @property
    def ratios(self) -> Table:
        """A speed-up to a goal is about the product of these two."""
        rows = [self.summary.rows[name] for name in self.summary.ranked] if self.manifest.goal else []
        rows = rows if rows[1:] else []
        header = ["Configuration", "Steps to goal", "Steps/s", "Gain from a higher rate", "Gain from fewer steps"]
        cells = [
            [row["configuration"], cell(row, "median_steps"), number(row["steps_per_second"])]
            + [cell(row, name, "×") for name in GAINS]
            for row in rows
        ]
        return [header, *cells]

    @property
    def ratios_caption(self) -> str:
        caption = "A configuration gains on the baseline by taking steps faster, or by needing fewer; "
        rows = [self.summary.rows[name] for name in self.summary.ranked]
        bare = any(pd.notna(row.get(name)) and pd.isna(row[f"{name}_low"]) for row in rows for name in GAINS)
        caption += "the speed-up is about their product."
        return caption + " A gain with no brackets has too few seeds for an interval." * bare

    @property
    def resources(self) -> Table:
        columns = ("trainer_cpu_seconds", "players_cpu_seconds", "trainer_peak_memory_mb", "players_peak_memory_mb")
        rows = [
            [name, *(number(stats.median(self.summary.arms[name].known(column)).value) for column in columns)]
            for name in self.summary.ranked
            if len(self.summary.arms[name].known(columns[0]))
        ]
        return [["Configuration", "Trainer seconds", "Players seconds", "Trainer MB", "Players MB"], *rows]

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
    def differences(self) -> Table:
        """The longer side runs down the page."""
        having = [one for one in self.manifest.configurations if one.factors]
        rows = [[setting, *levels] for setting, levels in differences.between(having).items()]
        if len(rows) >= len(having):
            return [["Setting", *(one.name for one in having)], *rows]
        return list(map(list, zip(["Configuration", *(one.name for one in having)], *rows, strict=True))) * bool(rows)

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
