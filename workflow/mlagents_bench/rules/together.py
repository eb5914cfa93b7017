"""Which steps one job does in a row, to save their start. Snakemake's jobs for the others then only leave a receipt."""

import shlex
from itertools import takewhile

from mlagents_bench.execution import standby
from mlagents_bench.execution.batch import Batch
from mlagents_bench.execution.work import Work

PREPARING = ("player", "image", "probe")


def together(batch: Batch, work: Work, name: str) -> list[str]:
    """In their order, with the named step among them."""

    def left(*rules: str) -> list[str]:
        return [step for rule in rules for step in work.due(rule) if step == name or not batch.mark_of(step).exists()]

    if not (work.whole and name in work.steps and work.steps[name].due):
        return [name]
    rule = work.steps[name].rule
    if rule in PREPARING:
        return left(*PREPARING)
    if rule == "train" and (steps := left(rule))[0] == name:
        kinds = [run and standby.kind(run) for run in (batch.task(step).run for step in steps[: standby.width()])]
        return steps[: 1 + len(list(takewhile(lambda kind: kind and kind == kinds[0], kinds[1:])))]
    if rule == "evaluate" and not left("train"):
        return left(rule)
    return left(rule, "report") if rule == "tables" and not left("train", "evaluate") else [name]


def unless_done(batch: Batch, name: str, receipt: str, command: list[str]) -> list[str]:
    """A command that takes the same arguments: the parent's pid, and the outputs."""
    leave = f'shift; for output; do [ -e "$output" ] || echo {shlex.quote(receipt)} > "$output"; done'
    mark = shlex.quote(f"../{batch.mark_of(name).relative_to(batch.results)}")
    return ["sh", "-c", f'if [ -e {mark} ]; then {leave}; else exec {shlex.join(command)} "$@"; fi', "sh"]
