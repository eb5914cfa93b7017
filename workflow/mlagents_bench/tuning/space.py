"""What the search may change. Each factor is a ladder of levels around the user's own value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlagents_bench.study.dotted import flat
from mlagents_bench.study.model import Tune

Changes = dict[str, Any]  # from the baseline, as dotted factors
HYPER, NETWORK = "trainer.hyperparameters.", "trainer.network_settings."
BATCH, BUFFER, RATE, LAMBDA = (f"{HYPER}{key}" for key in ("batch_size", "buffer_size", "learning_rate", "lambd"))
BATCHES = f"{BUFFER} / batch_size"  # these two go together, so the search moves their ratio
NORMALIZE, UNITS, STEPS_PER_UPDATE = f"{NETWORK}normalize", f"{NETWORK}hidden_units", f"{HYPER}steps_per_update"


@dataclass(frozen=True)
class Rungs:
    default: float  # mlagents-learn's own
    ratio: float
    down: int
    up: int
    least: float
    most: float

    def around(self, value: float) -> list[Any]:
        """The bounds give way to a user's value that lies beyond them."""
        levels = (value * self.ratio**rung for rung in range(-self.down, self.up + 1) if rung)
        kept = (level for level in levels if min(self.least, value) <= level <= max(self.most, value))
        whole = isinstance(self.default, int)
        return sorted({value, *(round(level) if whole else float(f"{level:.2g}") for level in kept)})


SHARED = {
    RATE: Rungs(3e-4, 2, 4, 4, 1e-4, 0.02),
    UNITS: Rungs(128, 2, 2, 1, 32, 1024),
    f"{NETWORK}num_layers": Rungs(2, 1.5, 2, 1, 0.6, 4),
}
ON_POLICY = SHARED | {
    BATCH: Rungs(1024, 2, 4, 4, 16, 8192),
    BATCHES: Rungs(10.0, 2, 3, 1, 2, 20),
    f"{HYPER}num_epoch": Rungs(3, 1.6, 2, 2, 1, 16),
    f"{HYPER}beta": Rungs(5e-3, 3, 2, 2, 1e-4, 0.03),
    f"{HYPER}epsilon": Rungs(0.2, 1.5, 1, 1, 0.1, 0.31),
    LAMBDA: Rungs(0.05, 2.2, 2, 4, 0.01, 0.25),  # of 1 - lambd
    "trainer.time_horizon": Rungs(64, 2, 2, 1, 16, 2048),
}
SAC = SHARED | {
    BATCH: Rungs(128, 2, 2, 2, 32, 2048),
    f"{HYPER}tau": Rungs(0.005, 2, 1, 3, 0.002, 0.05),
    STEPS_PER_UPDATE: Rungs(1.0, 2, 2, 5, 0.5, 100),
    f"{HYPER}init_entcoef": Rungs(1.0, 3, 4, 1, 0.005, 1),
    "heatup_steps": Rungs(0, 2, 2, 1, 100, 100_000),
}
LADDERS = {"ppo": ON_POLICY, "poca": ON_POLICY, "sac": SAC}
AREAS = Rungs(1, 2, 2, 6, 1, 256)


@dataclass(frozen=True)
class Space:
    base: dict[str, Any]  # the baseline's level of each factor
    outside: dict[str, list[Any]]  # the algorithm: these are first tried by their rate
    inside: dict[str, list[Any]]
    asked: tuple[str, ...] = ()  # by the user

    @property
    def can_accelerate(self) -> bool:
        """That is no ladder: the search is for the stock trainer, and its winner is then tried with mlagents-fast."""
        return "accelerate" in self.base

    def changes(self, levels: Mapping[str, Any]) -> Changes:
        chosen = self.base | dict(levels)
        ratio = chosen.pop(BATCHES, None)
        if ratio and (ratio, chosen[BATCH]) != (self.base[BATCHES], self.base[BATCH]):
            chosen[BUFFER] = round(ratio * chosen[BATCH])
        elif BUFFER in chosen and chosen[BATCH] != self.base[BATCH]:
            chosen[BATCH] = min(chosen[BATCH], chosen[BUFFER])
        return {name: level for name, level in sorted(chosen.items()) if level != self.base.get(name)}


def space(
    factors: Mapping[str, Any], behaviors: list[dict[str, Any]], tune: Tune, can: Mapping[str, list[Any]], goal: bool
) -> Space:
    """`can` holds the levels that this player, trainer and host allow, for the factors outside the algorithm."""
    own = [flat({"trainer": settings}) for settings in behaviors]
    base = own[0] | flat(dict(factors))
    outside = {name: sorted({base[name], *levels}) for name, levels in can.items()}
    kinds = {settings["trainer.trainer_type"] for settings in own}
    inside = _inside(base, own, LADDERS.get(kinds.pop(), {})) if goal and len(kinds) == 1 else {}
    for name, levels in tune.space.items():
        ladder = [level for number, level in enumerate(levels) if level not in levels[:number]]
        ladder += [base.setdefault(name, None)] * (base.get(name) not in ladder)
        in_order = all(isinstance(level, int | float) for level in ladder)
        learning = goal and name.startswith(("trainer.", "heatup_steps"))
        (inside if learning else outside)[name] = sorted(ladder) if in_order else ladder
    if BUFFER in tune.space:
        inside.pop(BATCHES, None)

    def free(ladders: dict[str, list[Any]]) -> dict[str, list[Any]]:
        return {name: levels for name, levels in ladders.items() if levels[1:] and not is_kept(name, tune.keep)}

    outside, inside = free(outside), free(inside)
    known = [*outside, *inside, *[BATCH, BUFFER] * (BATCHES in base)]
    return Space({name: base[name] for name in known}, outside, inside, tuple(tune.space))


def is_kept(name: str, keep: list[str]) -> bool:
    return any(f"{name.partition(' ')[0]}.".startswith(f"{kept}.") for kept in keep)


def _inside(base: dict[str, Any], own: list[dict[str, Any]], ladders: dict[str, Rungs]) -> dict[str, list[Any]]:
    """Completes `base`. A factor goes to every behavior, so one in which they differ stays as it is."""
    if BATCHES in ladders:
        base[BATCHES] = base.setdefault(BUFFER, 10_240) / base.setdefault(BATCH, ladders[BATCH].default)
        base.setdefault(LAMBDA, 0.95)
    found = {name: rungs.around(base.setdefault(name, rungs.default)) for name, rungs in ladders.items()}
    if LAMBDA in found:
        rests = ladders[LAMBDA].around(round(1 - base[LAMBDA], 6))
        found[LAMBDA] = sorted({base[LAMBDA], *(round(1 - rest, 6) for rest in rests)})
    if ladders:
        base[NORMALIZE], found[NORMALIZE] = bool(base.get(NORMALIZE)), [False, True]
    stay = [name for name in (*found, BUFFER) if len({repr(settings.get(name)) for settings in own}) > 1]
    stay += [BUFFER, BATCH] * bool({BATCH, BUFFER} & set(stay))
    stay += ["trainer.network_settings"] * any("trainer.init_path" in settings for settings in own)  # its weights fit
    if sequence := max(settings.get(f"{NETWORK}memory.sequence_length", 0) for settings in own):
        found |= {BATCH: [size for size in found.get(BATCH, ()) if size >= sequence or size == base[BATCH]]}
    return {name: levels for name, levels in found.items() if not is_kept(name, stay)}
