"""Which stack each configuration trains on."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from mlagents_bench import runtimes
from mlagents_bench.errors import BadInput
from mlagents_bench.runtimes import own_stack, stack
from mlagents_bench.runtimes.own_stack import OwnStack
from mlagents_bench.study import factors, yamlfile
from mlagents_bench.study.configurations import Entry
from mlagents_bench.study.model import Study
from mlagents_bench.study.trainers import Trainer
from mlagents_bench.study.yamlfile import Document


def choose_runtime(wanted: str, studies: list[Path], may_pull: bool, slurm: bool = False) -> tuple[str, str | None]:
    """With a notice, if `auto` did not get a container."""
    if wanted == "auto" and any(map(_names_own_stack, studies)):
        return "local", "Using the local runtime, because a stack of your own cannot run in a container."
    return runtimes.choose(wanted, may_pull, slurm)


def _names_own_stack(study: Path) -> bool:
    with suppress(BadInput):  # planning will say so
        document = yamlfile.read(study)
        return any(f".{'.'.join(keys)}".endswith(".stack.python") for keys, _ in document.scalars())
    return False


def shipped(resolved: dict[str, Any], trainer: Trainer) -> str:
    """Beside a user's own stack, the trainer's usual one still runs the players and all but the trainer."""
    if isinstance(given := resolved.get("stack"), dict):
        return trainer.stack
    return given or (stack.CUDA if resolved.get("device") == "cuda" else trainer.stack)


class OwnStacks:
    """Asks each of a study's own stacks once what it holds."""

    def __init__(self, study: Study, document: Document, entries: list[Entry]) -> None:
        self._document, self._found = document, dict[str, OwnStack]()
        for keys, given in [(("defaults",), study.defaults), *((entry.keys, entry.factors) for entry in entries)]:
            if isinstance(given.stack, factors.OwnStack):
                self.of({"stack": given.stack.model_dump()}, keys)

    @property
    def have_plugins(self) -> bool:
        return any(own.has_plugins for own in self._found.values())

    def of(self, resolved: dict[str, Any], keys: tuple[str | int, ...]) -> OwnStack | None:
        if not isinstance(given := resolved.get("stack"), dict):
            return None
        if (path := given["python"]) not in self._found:
            try:
                self._found[path] = own_stack.describe(own_stack.python_at(self._document.path.parent, path))
            except own_stack.Unfit as problem:
                raise self._document.error([*keys, "stack"], *problem.args) from problem
        return self._found[path]
