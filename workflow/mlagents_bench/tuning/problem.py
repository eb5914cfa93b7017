"""The study that is tuned: its baseline, its search space, and each candidate as a configuration."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from mlagents_bench import files, store
from mlagents_bench.analysis.diagnosis import adaptive_rule, speed_rules
from mlagents_bench.contract import ELO_TAG, GROUP_TAG, MLAGENTS, REWARD_TAG, behaviors
from mlagents_bench.errors import BadInput, choose_from
from mlagents_bench.planning.load import LoadedStudy, StudyLoader, check_study, load
from mlagents_bench.planning.request import Request
from mlagents_bench.planning.setup import Setup
from mlagents_bench.store.manifest import Tune
from mlagents_bench.store.search import FAST, WINNER
from mlagents_bench.store.search_state import Changes, ConfirmationPlan
from mlagents_bench.study import checks, trainers, yamlfile
from mlagents_bench.study.configurations import ConfigurationEntry, expand, player_counts
from mlagents_bench.study.dotted import flat, merge, nest
from mlagents_bench.study.factors import Factors
from mlagents_bench.study.yamlfile import Document
from mlagents_bench.system import host
from mlagents_bench.tuning import confirmation, space, yaml_edits
from mlagents_bench.tuning.space import SearchSpace
from mlagents_bench.tuning.trials import SeedCounts

SEARCH_FOLDER = "search"
DEFINE_THE_GOAL = [
    *("environment", "environment_parameters", "trainer.summary_freq"),
    *("trainer.reward_signals.extrinsic", f"{space.SELF_PLAY}.initial_elo"),
]
IGNORED_BY_ADAPTIVE = [space.HYPERPARAMETERS, space.NORMALIZE, "trainer.time_horizon", "threaded", "heatup_steps"]
NOT_IN_CONFIRMATION = ("matrix", "scaling", "require", "published", "tune", "max_seeds", "seeds", "baseline", "ceiling")


class TuningProblem:
    """Checks a study file for `tune`, and turns candidates into configurations that can run."""

    def __init__(self, document: Document, request: Request) -> None:
        self.document = document
        self.request = request
        self.name = f"{document.path.stem}-tuned"
        store.check_name(self.name, document.path, "give the file a shorter name.")
        self.study = check_study(document, request.slurm)
        entries = expand(self.study, document, host.cores())
        self._entry = next(entry for entry in entries if entry.name == (self.study.baseline or entries[0].name))
        self.baseline = "baseline" if self._entry.name in (WINNER, FAST) else self._entry.name
        self.loader = StudyLoader(self.study, document, request, [self._entry], f"{self.name}/{SEARCH_FOLDER}")
        self.trainer_text = yaml_edits.decode(yamlfile.content_of(self.loader.trainer.document.path))
        self.configuration, self.setup = self.loader.configure(self._entry)
        if self.configuration.not_run:
            cause = f"the baseline cannot run here: it {self.configuration.not_run}"
            raise document.error(self._entry.keys, cause, "name another baseline.")
        self._behaviors = behaviors(self.setup.identity.trainer)
        self._check_keep()
        for name, levels in self.study.tune.space.items():
            self._check_listed_factor(name, levels)

    @property
    def key(self) -> str:
        """The search's name in Optuna's storage. Another baseline, space, opponent or host starts a new search."""
        not_in_key = {"evaluation": {"opponent"}, "tune": {"baseline_seconds"}}
        sections = self.study.model_dump(include={"tune", "evaluation"}, exclude=not_in_key)
        if self.setup.opponent:
            sections["opponent"] = self.setup.opponent.name
        return files.digest([self.setup.digest, sections, self.request.slurm or host.describe().label])

    def _check_keep(self) -> None:
        hyperparameters = (
            name.partition(" ")[0] for grids in (*space.GRIDS.values(), space.SECTION_GRIDS) for name in grids
        )
        searched = [*Factors.model_fields, *dict.fromkeys(hyperparameters), space.NORMALIZE]
        known = [*searched, *flat({"trainer": self._behaviors[0]})]
        for kept in self.study.tune.keep:
            if not any(space.is_kept(name, [kept]) for name in known):
                fix = choose_from(kept, [name for name in searched if name.endswith(f".{kept}")] or searched)
                raise self.document.error(["tune", "keep"], f"{kept!r} is no factor", fix)

    def _check_listed_factor(self, name: str, levels: list[Any]) -> None:
        keys = ("tune", "space", name)
        if name == "trainer.trainer_type" or {key for level in levels for key in flat({name: level})} != {name}:
            raise self.document.error(keys, "is more than one setting", "name each by its dotted key, or use `run`.")
        if space.is_kept(name, DEFINE_THE_GOAL):
            raise self.document.error(keys, "would change what the goal means", "compare those levels with `run`.")
        if name == "step_cost_ms":
            raise self.document.error(keys, "is an assumption about the game, and no setting", "move it to defaults.")
        if name in ("accelerate", "adaptive"):
            raise self.document.error(keys, "is tried anyway", "remove it.")
        if space.is_kept(name, self.study.tune.keep):
            raise self.document.error(keys, "is also under keep", "remove one of the two.")
        for level in levels:
            self.configure({name: level}, keys=keys)

    def factors(self, changes: Changes) -> dict[str, Any]:
        """Returns a candidate's factors, as a study file would give them."""
        own = self._entry.factors.model_dump(exclude_unset=True)
        if changes.get("adaptive"):
            changes = changes | {"accelerate": True}
        return merge(own, nest(changes))  # type: ignore[arg-type]

    def configure(
        self, changes: Changes, name: str = WINNER, keys: checks.Keys = ("tune",)
    ) -> tuple[store.Configuration, Setup]:
        """Resolves a candidate under that name. If it is bad input, the error points to `keys` in the study file."""
        factors = checks.check(Factors, self.factors(changes), self.document, keys[:2])
        return self.loader.configure(ConfigurationEntry(name, factors, keys))

    def search_space(self, obeys_areas: bool, has_camera: bool) -> SearchSpace:
        """Returns the space that this trainer and host allow, for a player with those two properties."""
        cores, threads = self._cores_of_a_run()
        torch_threads = trainers.named(self.setup.trainer).default_threads(threads, len(cores))
        factors = {"torch_threads": torch_threads} | self.configuration.factors
        factors.setdefault("device", "cpu")
        is_attached = factors["mode"] == "attached"
        has_one_player = "several players" in trainers.named(self.setup.trainer).lacks or is_attached
        is_mlagents_algorithm = not trainers.algorithm(self._behaviors[0]["trainer_type"]).supported
        is_in_slow_motion = factors["time_scale"] < speed_rules.DEFAULT_TIME_SCALE and not self.setup.player.gym
        allowed: space.Grids = {
            "mode": ["player"] if factors["mode"] == "editor" else [],
            "graphics": [] if is_attached or has_camera else [False],  # A camera would see nothing without them.
            "time_scale": [speed_rules.DEFAULT_TIME_SCALE] if is_in_slow_motion else [],
            "areas": space.AREAS.around(factors["areas"]) if obeys_areas and not is_attached else [],
            "envs": [] if has_one_player else player_counts(cores, beyond=2 if threads <= 2 else 1),
            "torch_threads": [count for count in (1, 2, 4, 8, 16) if count <= threads],
            "threaded": [False, True] if is_mlagents_algorithm and not factors.get("adaptive") else [],
            "device": ["cpu", "cuda"] if self.may_gain_from_a_gpu(has_camera) else ["cpu"],
        }
        tune = self.study.tune.model_copy(update={"keep": [*self.study.tune.keep, *self._fixed_settings()]})
        built = space.build_space(factors, self._behaviors, tune, allowed, bool(self.study.goal))
        setting, _, advised = speed_rules.cheaper_updates(self._behaviors[0])
        return replace(
            built,
            can_accelerate=self._can_accelerate(),
            can_adapt=self._can_adapt() and not has_camera,
            cheaper_updates={f"{space.HYPERPARAMETERS}.{setting}": advised},
        )

    def may_gain_from_a_gpu(self, has_camera: bool) -> bool:
        """Says whether a GPU can be used here, by a network that is large enough to gain from one."""
        is_large = has_camera or max(map(speed_rules.network_size, self._behaviors)) > speed_rules.SMALL_NETWORK
        if not is_large or "device" in self.study.tune.keep or self.request.slurm:
            return False
        with suppress(BadInput):  # This trainer or this stack cannot use one.
            return not self.configure({"device": "cuda"})[0].not_run
        return False

    def _fixed_settings(self) -> list[str]:
        """Returns the settings that would have no effect here, or would change what this study's goal means."""
        fixed = list(IGNORED_BY_ADAPTIVE) if self.configuration.factors.get("adaptive") else []
        tag = self.study.goal.tag if self.study.goal else ""
        if tag in (ELO_TAG, REWARD_TAG, GROUP_TAG):
            fixed += space.OPPONENT_POOL
        if tag.startswith(("Policy/", "Losses/")):  # These hold the intrinsic rewards.
            fixed += [space.CURIOSITY, space.RND]
        return [name for name in fixed if not any(space.is_kept(listed, [name]) for listed in self.study.tune.space)]

    def _cores_of_a_run(self) -> tuple[list[host.Core], int]:
        """Returns the cores that a run will get, and its number of hardware threads."""
        factors = self.configuration.factors
        if self.request.slurm:  # This host says nothing of the nodes.
            cores = [host.Core(number, (number,)) for number in range(factors["cpus"])]
            return cores, len(cores) * (2 if factors["smt"] else 1)
        cores = host.cores()[: factors.get("cpus")]
        return cores, len(host.hardware_threads(cores, factors.get("smt")))

    def _can_accelerate(self) -> bool:
        setup = self.setup
        return setup.trainer == MLAGENTS and not setup.identity.accelerator and "accelerate" not in self.study.tune.keep

    def _can_adapt(self) -> bool:
        """The adaptive learner is not tried if the study keeps a setting that it would ignore."""
        keep = self.study.tune.keep
        is_kept = any(space.is_kept(kept, IGNORED_BY_ADAPTIVE) or kept in ("trainer", space.NETWORK) for kept in keep)
        if is_kept or "adaptive" in keep or self.configuration.factors.get("adaptive") or not self.study.goal:
            return False
        has_fast_trainer = self._can_accelerate() or bool(self.setup.identity.accelerator)
        return has_fast_trainer and all(map(adaptive_rule.learns_adaptively, self._behaviors))

    def confirmation_study(self, plan: ConfirmationPlan, counts: SeedCounts) -> LoadedStudy:
        """Returns the confirmation as an ordinary study, with so many seeds."""
        data = {key: value for key, value in self.document.data.items() if key not in NOT_IN_CONFIRMATION}
        data["title"] = f"{self.study.title or self.document.path.stem} (tuned)"
        data["seeds"] = confirmation.seeds(plan, max(counts.challengers, 1))
        data["configurations"] = {self.baseline: self.factors({})}
        for name, changes in ((WINNER, plan.changes), (FAST, plan.fast)):
            if changes:
                data["configurations"][name] = self.factors(changes)
        if plan.ignores_goal:
            del data["goal"]
        if plan.evaluation:
            data["evaluation"] = plan.evaluation
        if plan.seconds:
            data["budget"] = (data.get("budget") or {}) | {"seconds": plan.seconds}
        loaded = load(replace(self.document, data=data), self.request, self.name, self.loader.finder)
        loaded.manifest.tune = Tune(seconds=plan.total_time, shortened=bool(plan.seconds))
        seeds = confirmation.seeds(plan, counts.challengers)
        return replace(loaded, seeds=seeds, fewer_seeds={self.baseline: counts.baseline})
