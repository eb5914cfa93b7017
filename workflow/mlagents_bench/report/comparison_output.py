"""Puts together all that `compare` says, for the terminal, as Markdown for a pull request, and as JSON."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mlagents_bench import files
from mlagents_bench.analysis import comparison
from mlagents_bench.analysis.ci_gate import Check, CiGate
from mlagents_bench.analysis.study import StudyAnalysis
from mlagents_bench.analysis.summary import Summary
from mlagents_bench.collect import stored
from mlagents_bench.contract import FORMAT
from mlagents_bench.report import caveats, comparison_sides, exports, gate_text, terminal
from mlagents_bench.report.comparison import comparison_lines, comparison_table, drift_line
from mlagents_bench.report.ranking import Table
from mlagents_bench.report.rendering import templates
from mlagents_bench.wording import listing

MAX_DIFFERENCES = 40  # rows; the JSON has them all


class Side(NamedTuple):
    """One side's study."""

    folder: str
    summary: Summary
    warnings: list[str]

    @classmethod
    def load(cls, study: Path) -> "Side":
        """Analyses the tables in a study's folder. Raises `Damaged` if they cannot be read."""
        analysis = StudyAnalysis.load(study)
        with stored.damage_guard(study):
            warnings = list(caveats.warnings(analysis.summary, analysis.conclusions, analysis.tables.losses))
        return cls(files.legible(str(study)), analysis.summary, warnings)

    @property
    def label(self) -> str:
        """The labels of its runs, if they have any."""
        return listing([label or "no label" for label in self.summary.labels])


class StudyPair:
    """The comparison of one study's two sides. `checks` are the gate's, if there is one."""

    def __init__(self, a: Side, b: Side, checks: dict[str, Check], fail_below: float | None) -> None:
        self.sides = {"A": a, "B": b}
        self.title = a.summary.manifest.title
        self._summaries = a.summary, b.summary
        self._checks = checks
        self._comparison = comparison.compare_studies(*self._summaries)
        self._differences = list(comparison_sides.find_differences(*self._summaries, self._comparison.changed_settings))
        self.ranking = comparison_table(*self._summaries)
        self.measured = comparison_sides.sides_table(*self._summaries)
        self.verdicts = list(gate_text.check_lines(*self._summaries, checks, fail_below)) if fail_below else []
        self.lines = list(comparison_lines(*self._summaries, self._comparison, with_speedups=not fail_below))
        if not self._differences:
            self.lines.insert(0, "Nothing that the runs recorded differs: neither the player nor any setting.")
        if self._comparison.speedups:
            self.lines.append(drift_line(self._comparison))
        self.warnings = [f"Warning in {name}: {line}" for name, side in self.sides.items() for line in side.warnings]
        for name, side in self.sides.items():
            summary = side.summary
            if len(summary.failed):
                self.warnings.append(f"Warning in {name}: {len(summary.failed)} of its runs crashed; see runs.csv.")
            if (due := summary.uncounted_runs) > 0:
                self.warnings.append(f"Warning in {name}: {due} of its runs are unfinished or from another host.")

    def differences(self, is_public: bool) -> Table:
        """Returns the table of what differs. With `is_public`, it shows no arguments or paths."""
        table = comparison_sides.differences_table(self._differences[:MAX_DIFFERENCES], is_public)
        if (more := len(self._differences) - MAX_DIFFERENCES) > 0:
            table.append([f"and {more:,} more", "", ""])
        return table

    def as_data(self) -> dict[str, Any]:
        """Returns this study's part of the JSON."""
        a, b = self._summaries
        found = self._comparison
        configurations = [
            {
                "name": name,
                "a": comparison.measured(a, name) if name in a.rows else None,
                "b": comparison.measured(b, name) if name in b.rows else None,
                "speedup": found.speedups.get(name),
                "steps_change": found.steps_changes.get(name),
                "reach_change": found.reach_changes[name].code if name in found.reach_changes else None,
                "gate": self._checks.get(name),
            }
            for name in a.rows | b.rows
        ]
        sides = {
            name.lower(): {"folder": side.folder, "labels": side.summary.labels, "warnings": side.warnings}
            | comparison.platform(side.summary)
            for name, side in self.sides.items()
        }
        return {
            "name": a.manifest.name,
            "metric": a.asked_metric,
            "same_goal": found.same_question,
            "alternated": found.alternated,
            **sides,
            "differences": self._differences,
            "configurations": configurations,
        }


@dataclass(frozen=True)
class ComparisonOutput:
    """The whole comparison. `alone` has the folders of the studies that only one side has."""

    pairs: list[StudyPair]
    alone: list[Path]
    gate: CiGate | None

    def show(self) -> None:
        """Prints it for a person at a terminal."""
        out = terminal.console()
        for pair in self.pairs:
            out.print(f"\n{pair.title}", style="bold", soft_wrap=True)
            for name, side in pair.sides.items():
                out.print(f"{name}: {side.folder}" + (f" ({side.label})" if side.label else ""), soft_wrap=True)
            has_a_ranking = len(pair.ranking) > 2  # for one configuration, the next table says it all
            for table in (pair.ranking if has_a_ranking else [], pair.measured, pair.differences(is_public=False)):
                if table[1:]:
                    out.print(terminal.table(table[0], table[1:]), "")
            out.print("\n".join([*pair.lines, *pair.warnings]), soft_wrap=True)
            if pair.verdicts:
                out.print("\n" + "\n".join(pair.verdicts), soft_wrap=True)
        if self.alone:
            out.print(f"\nOn one side only: {listing([files.legible(str(s)) for s in self.alone])}.", soft_wrap=True)
        if self.gate:
            out.print("\n".join(["", *gate_text.cautions(self.gate)]), soft_wrap=True)
            out.print(gate_text.headline(self.gate), style="bold", soft_wrap=True)

    def markdown(self) -> str:
        """Returns it as a summary for a pull request. That names no folder."""
        page = templates().get_template("comparison.md")
        return page.render(
            pairs=self.pairs,
            alone=listing([files.legible(study.name) for study in self.alone]),
            headline=gate_text.headline(self.gate) if self.gate else "",
            cautions=list(gate_text.cautions(self.gate)) if self.gate else [],
        )

    def json(self) -> str:
        """Returns it as strict JSON. Programs rely on its keys, so add to them and rename none."""
        gate = self.gate
        data = {
            "format": FORMAT,
            "gate": gate and {"status": gate.status, "fail_below": gate.fail_below, "confidence": gate.confidence},
            "studies": [pair.as_data() for pair in self.pairs],
            "on_one_side_only": [files.legible(str(study)) for study in self.alone],
        }
        return json.dumps(exports.as_json(data), indent=2, allow_nan=False)
