"""Lists a study's configurations: the named ones, the cells of its matrix, and those that `scaling` adds."""

import itertools
import json
import math
from typing import Any, NamedTuple

from mlagents_bench.errors import choose_from
from mlagents_bench.study import checks
from mlagents_bench.study.dotted import nest, repeated_settings
from mlagents_bench.study.factors import Factors
from mlagents_bench.study.model import MOST_RUNS, Study
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system.host import Core


class ConfigurationEntry(NamedTuple):
    """A configuration as the study file gives it, before defaults and the trainer file are merged in."""

    name: str
    factors: Factors
    keys: checks.Keys  # where the study file sets it


def expand(study: Study, document: Document, cores: list[Core]) -> list[ConfigurationEntry]:
    """Lists every configuration of a study in order. `cores` are this host's, which size a scaling study."""
    if study.scaling and (study.goal or study.matrix or study.configurations):
        cause = "a scaling study compares steps per second, and chooses its own configurations"
        raise document.error(["scaling"], cause, "remove goal, matrix and configurations; put factors in defaults.")
    scaling_cells = scaling_levels(cores) if study.scaling else []
    matrix_size = math.prod(map(len, study.matrix.values())) if study.matrix else 0
    runs = (len(study.configurations) + matrix_size + len(scaling_cells)) * len(study.seed_list)
    if runs > MOST_RUNS:
        cause = f"the study has {runs:,} runs, and the limit is {MOST_RUNS:,}"
        raise document.error(["matrix" if matrix_size else "seeds"], cause, "use fewer levels or seeds.")

    entries = [
        ConfigurationEntry(name, factors, ("configurations", name)) for name, factors in study.configurations.items()
    ]
    if study.matrix:
        for levels in itertools.product(*study.matrix.values()):
            entries.append(_from_cell(dict(zip(study.matrix, levels, strict=True)), "matrix", document))
    entries += [_from_cell(cell, "scaling", document) for cell in scaling_cells]
    if not entries:
        fix = "add one, such as `plain: {}`, or add a matrix."
        raise document.error(["configurations"], "the study has no configuration", fix)
    _check_names(study, entries, document)
    return entries


def _check_names(study: Study, entries: list[ConfigurationEntry], document: Document) -> None:
    """Refuses two configurations with one name, and any mention of a configuration that does not exist."""
    names: dict[str, None] = {}  # an ordered set
    for entry in entries:
        if entry.name in names:
            cause = f"two configurations are named {entry.name!r}"
            raise document.error(entry.keys, cause, "list each level or name once.")
        names[entry.name] = None
    mentions: list[tuple[checks.Keys, str]] = [(("baseline",), study.baseline or entries[0].name)]
    if study.published:
        mentions += [(("published", "figures", name), name) for name in study.published.figures]
    if study.require:
        mentions += [(("require", "configurations"), name) for name in study.require.configurations or ()]
    for keys, name in mentions:
        if name not in names:
            raise document.error(keys, f"unknown configuration {name!r}", choose_from(name, names))


def player_counts(cores: list[Core], beyond: int) -> list[int]:
    """Lists numbers of players to try: the host's core and thread counts, and powers of two.

    The powers of two go up to `beyond` times the number of hardware threads.
    """
    threads = sum(len(core.threads) for core in cores)
    counts = {2**power for power in range((beyond * threads).bit_length())} | {len(cores), threads}
    return sorted(count for count in counts if count <= checks.MOST_PLAYERS)


def scaling_levels(cores: list[Core]) -> list[dict[str, Any]]:
    """Lists a scaling study's factors: each number of players on all cores, without SMT, and on half the cores."""
    groups: list[dict[str, Any]] = [{"cpus": len(cores)}]
    if any(len(core.threads) > 1 for core in cores):
        groups.append({"cpus": len(cores), "smt": False})
    if len(cores) > 1:
        groups.append({"cpus": len(cores) // 2})
    return [{"envs": players, **group} for group in groups for players in player_counts(cores, beyond=2)]


def _from_cell(cell: dict[str, Any], key: str, document: Document) -> ConfigurationEntry:
    """Makes a configuration that is named after its levels, such as `envs=2, areas=9`."""
    for later_key, cause in repeated_settings(cell):  # the name would show a level that is not used
        raise document.error((key, later_key), cause, "remove one of the two.")
    name = ", ".join(f"{factor}={level_text(level)}" for factor, level in cell.items())
    return ConfigurationEntry(name, checks.check(Factors, nest(cell), document, (key,)), (key,))


def level_text(level: object) -> str:
    """Writes a factor's level as it appears in a configuration's name."""
    if isinstance(level, str) and level.isprintable():
        return level
    return json.dumps(level, ensure_ascii=False)
