"""The study that is tuned: its baseline, its candidates as configurations, and the study that confirms one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.contract import MLAGENTS, behaviors, uses_self_play
from mlagents_bench.errors import choose_from
from mlagents_bench.planning.load import Loaded, Loader, checked, load
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.store.manifest import Tune
from mlagents_bench.store.search import FAST
from mlagents_bench.study import checks, trainers, yamlfile
from mlagents_bench.study.configurations import Entry, expand, player_counts
from mlagents_bench.study.dotted import flat, merge, nest
from mlagents_bench.study.factors import Factors
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system import host
from mlagents_bench.tuning import space, yaml_edits
from mlagents_bench.tuning.log import Confirmation, Extent
from mlagents_bench.tuning.space import Changes, Space

WINNER, SEARCH = "tuned", "search"
THE_GOALS_MEANING = ("environment", "environment_parameters", "trainer.reward_signals", "trainer.summary_freq")
OF_OTHER_QUESTIONS = ("matrix", "scaling", "require", "published", "tune", "max_seeds", "seeds", "baseline", "ceiling")


class Subject:
    def __init__(self, document: Document, request: Request) -> None:
        self.document, self._request, self.name = document, request, f"{document.path.stem}-tuned"
        store.check_name(self.name, document.path, "give the file a shorter name.")
        self.study = checked(document, request.slurm)
        entries = expand(self.study, document, host.cores())
        self._entry = next(entry for entry in entries if entry.name == (self.study.baseline or entries[0].name))
        self.baseline = "baseline" if self._entry.name in (WINNER, FAST) else self._entry.name
        self.loader = Loader(self.study, document, request, [self._entry], f"{self.name}/{SEARCH}")
        self.trainer_text = yaml_edits.decoded(yamlfile.content_of(self.loader.trainer.document.path))
        self.configuration, self.setup = self.loader.configure(self._entry)
        if reason := self.configuration.not_run:
            raise document.error(
                self._entry.keys, f"the baseline cannot run here: it {reason}", "name another baseline."
            )
        self._check_keep()
        for name, level in self._levels():
            self.configure({name: level}, keys=("tune", "space", name))

    @property
    def key(self) -> str:
        """Names the search. With another baseline, space or host, its runs so far say nothing."""
        asked = self.study.model_dump(include={"tune", "evaluation"})
        return files.digest([self.setup.digest, asked, self._request.slurm or host.describe().label])

    @property
    def self_play(self) -> bool:
        """Whether the behavior that the goal follows, or with none named any behavior, trains by self-play."""
        return uses_self_play(self.setup.identity.trainer, self.study.goal.behavior if self.study.goal else None)

    def _check_keep(self) -> None:
        ladders = (name.partition(" ")[0] for ladders in space.LADDERS.values() for name in ladders)
        known = [*Factors.model_fields, *dict.fromkeys(ladders), space.NORMALIZE]
        for kept in self.study.tune.keep:
            if not any(space.is_kept(name, [kept]) for name in (*known, *flat({"trainer": self._settings[0]}))):
                fix = choose_from(kept, [name for name in known if name.endswith(f".{kept}")] or known)
                raise self.document.error(["tune", "keep"], f"{kept!r} is no factor", fix)

    def _levels(self) -> Iterator[tuple[str, Any]]:
        for name, levels in self.study.tune.space.items():
            keys, touched = ["tune", "space", name], {key for level in levels for key in flat({name: level})}
            if touched != {name} or name == "trainer.trainer_type":
                raise self.document.error(
                    keys, "is more than one setting", "name each by its dotted key, or use `run`."
                )
            if space.is_kept(name, list(THE_GOALS_MEANING)):
                raise self.document.error(keys, "would change what the goal means", "compare those with `run`.")
            if name == "accelerate":
                raise self.document.error(keys, "is tried anyway, on the winner", "remove it.")
            if space.is_kept(name, self.study.tune.keep):
                raise self.document.error(keys, "is also under keep", "remove one of the two.")
            yield from ((name, level) for level in levels)

    @property
    def _settings(self) -> list[dict[str, Any]]:
        return behaviors(self.setup.identity.trainer)

    def factors(self, changes: Changes) -> dict[str, Any]:
        own = self._entry.factors.model_dump(exclude_unset=True)
        return merge(own, nest(changes))  # type: ignore[arg-type]

    def configure(
        self, changes: Changes, name: str = "", keys: checks.Keys = ("tune",)
    ) -> tuple[store.Configuration, Setup]:
        factors = checks.check(Factors, self.factors(changes), self.document, keys[:2])
        return self.loader.configure(Entry(name or WINNER, factors, keys))

    def space(self, obeys_areas: bool, has_camera: bool) -> Space:
        factors, lacks = self.configuration.factors, trainers.named(self.setup.trainer).lacks
        cores = host.cores()[: factors.get("cpus")]
        threads = sum(1 if factors.get("smt") is False else len(core.threads) for core in cores)
        if self._request.slurm:  # this host says nothing of the nodes
            cores = [host.Core(number, (number,)) for number in range(factors["cpus"])]
            threads = factors["cpus"] * (1 + factors["smt"])
        factors = {"torch_threads": max(1, min(4, threads // 2))} | factors
        one_player = "several players" in lacks or factors["mode"] == "editor"
        can: dict[str, list[Any]] = {
            "graphics": [] if has_camera else [False],
            "areas": space.AREAS.around(factors["areas"]) if obeys_areas else [],
            "envs": [] if one_player else player_counts(cores, beyond=2 if threads <= 2 else 1),
            "torch_threads": [count for count in (1, 2, 4, 8, 16) if count <= threads],
            "threaded": [False, True] * (not trainers.algorithm(self._settings[0]["trainer_type"]).only),
        }
        made = space.space(factors, self._settings, self.study.tune, can, goal=bool(self.study.goal))
        stock = self.setup.trainer == MLAGENTS and not self.setup.identity.accelerator
        stock = stock and not (self.setup.own_stack and not self.setup.own_stack.takes_accelerator)
        if stock and "accelerate" not in self.study.tune.keep:
            made = replace(made, base=made.base | {"accelerate": False})
        return replace(made, outside={k: v for k, v in made.outside.items() if k != "graphics" or not has_camera})

    def confirming(self, asked: Confirmation, blocks: int) -> dict[str, Any]:
        """The content of a study file."""
        data = {key: value for key, value in self.document.data.items() if key not in OF_OTHER_QUESTIONS}
        rivals = {name: self.factors(own) for name, own in ((WINNER, asked.changes), (FAST, asked.fast)) if own}
        data |= {
            "title": f"{self.study.title or self.document.path.stem} (tuned)",
            "seeds": asked.seeds(max(blocks, 1)),
        }
        data |= {"configurations": {self.baseline: self.factors({}), **rivals}}
        data |= {"evaluation": asked.evaluation} if asked.evaluation else {}
        return data | ({"budget": (data.get("budget") or {}) | {"seconds": asked.seconds}} if asked.seconds else {})

    def loaded(self, asked: Confirmation, extent: Extent) -> Loaded:
        document = replace(self.document, data=self.confirming(asked, extent.seeds))
        loaded = load(document, self._request, self.name, self.loader.finder)
        loaded.manifest.tune = Tune(seconds=asked.limit, shortened=bool(asked.seconds))
        return replace(loaded, seeds=asked.seeds(extent.seeds), fewer_seeds={self.baseline: extent.blocks})
