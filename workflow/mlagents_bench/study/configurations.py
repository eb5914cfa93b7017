"""Lists a study's configurations: the named ones, those of its matrix, and those of a scaling study."""

import itertools
import json
import math
from typing import Any, NamedTuple

from mlagents_bench.errors import choose_from
from mlagents_bench.study import checks
from mlagents_bench.study.dotted import nest, refuse_clashing_levels
from mlagents_bench.study.factors import Factors
from mlagents_bench.study.model import MOST_RUNS, Study
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system.host import Core


class Entry(NamedTuple):
    name: str
    factors: Factors
    keys: checks.Keys  # where the study file sets it


def expand(study: Study, document: Document, cores: list[Core]) -> list[Entry]:
    if study.scaling and (study.goal or study.matrix or study.configurations):
        cause = "a scaling study compares steps per second, and chooses its own configurations"
        raise document.error(["scaling"], cause, "remove goal, matrix and configurations; put factors in defaults.")
    sized = scaling_levels(cores) if study.scaling else []
    cells = math.prod(map(len, study.matrix.values())) if study.matrix else 0
    if (runs := (len(study.configurations) + cells + len(sized)) * len(study.seed_list)) > MOST_RUNS:
        cause = f"the plan has {runs:,} runs, above the limit of {MOST_RUNS:,}"
        raise document.error(["matrix" if cells else "seeds"], cause, "use fewer levels or seeds.")
    refuse_clashing_levels(document)
    entries = [Entry(name, factors, ("configurations", name)) for name, factors in study.configurations.items()]
    for levels in itertools.product(*study.matrix.values()) if cells else ():
        entries.append(_named_by_factors(dict(zip(study.matrix, levels, strict=True)), "matrix", document))
    entries += [_named_by_factors(cell, "scaling", document) for cell in sized]
    if not entries:
        raise document.error(["configurations"], "the study has none", "add one, such as `plain: {}`, or a matrix.")

    names: dict[str, None] = {}
    for entry in entries:
        if entry.name in names:
            raise document.error(entry.keys, f"duplicate name {entry.name!r}", "list each level or name once.")
        names[entry.name] = None
    mentions = [(("published", "figures", name), name) for name in (study.published.figures if study.published else ())]
    for keys, name in [*mentions, (("baseline",), study.baseline or entries[0].name)]:
        if name not in names:
            raise document.error(keys, f"unknown configuration {name!r}", choose_from(name, names))
    return entries


def player_counts(cores: list[Core], beyond: int) -> list[int]:
    """Powers of two up to `beyond` times the host's threads, and its numbers of cores and of threads."""
    threads = sum(len(core.threads) for core in cores)
    counts = {2**power for power in range((beyond * threads).bit_length())} | {len(cores), threads}
    return sorted(count for count in counts if count <= checks.MOST_PLAYERS)


def scaling_levels(cores: list[Core]) -> list[dict[str, Any]]:
    """Every count of players on all cores, on all cores without SMT, and on half of the cores."""
    has_smt = any(len(core.threads) > 1 for core in cores)
    groups: list[dict[str, Any]] = [{"cpus": len(cores)}]
    groups += [{"cpus": len(cores), "smt": False}] if has_smt else []
    groups += [{"cpus": len(cores) // 2}] if len(cores) > 1 else []
    return [{"envs": players, **group} for group in groups for players in player_counts(cores, beyond=2)]


def _named_by_factors(cell: dict[str, Any], key: str, document: Document) -> Entry:
    name = ", ".join(f"{factor}={level_text(level)}" for factor, level in cell.items())
    return Entry(name, checks.check(Factors, nest(cell), document, (key,)), (key,))


def level_text(level: object) -> str:
    return level if isinstance(level, str) and level.isprintable() else json.dumps(level, ensure_ascii=False)
