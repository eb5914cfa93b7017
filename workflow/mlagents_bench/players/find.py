"""From a study's `environment` to a player."""

from pathlib import Path

from mlagents_bench.players import builtin, existing, gym
from mlagents_bench.players.player import Player
from mlagents_bench.players.unity import project
from mlagents_bench.study.environment import Environment
from mlagents_bench.study.yamlfile import Document


class Finder:
    """Hashes each environment once, however many configurations use it."""

    def __init__(self, study: Document, runtime: str, engine: str, not_the_player: list[Path]) -> None:
        self._study, self._runtime, self._engine, self._not_the_player = study, runtime, engine, not_the_player
        self._found: dict[str, Player] = {}
        self.notices: list[str] = []

    def find(self, environment: Environment) -> Player:
        if (key := environment.model_dump_json()) not in self._found:
            keys = ["environment", next(iter(environment.model_dump(exclude_none=True)))]
            try:
                self._found[key] = self._find(environment)
            except existing.Unusable as problem:
                raise self._study.error(keys, *problem.args) from problem
            except OSError as error:
                cause = f"{error.filename} cannot be read ({error.strerror})"
                raise self._study.error(keys, cause, "check the path and its permissions.") from error
        return self._found[key]

    def _find(self, environment: Environment) -> Player:
        beside = self._study.path.resolve().parent
        if environment.gymnasium:
            return gym.find(environment.model_dump(exclude_none=True), beside)
        if environment.example and self._engine == "builtin":
            return builtin.find(environment.example)
        if environment.example:
            return project.find_example(environment.example, self._runtime)
        if environment.unity_project:
            folder = (beside / Path(environment.unity_project).expanduser()).resolve()
            return project.find(folder, environment.scene, self._runtime)
        player = existing.find(beside / Path(environment.build or "").expanduser(), self._not_the_player)
        if beside.is_relative_to(player.folder):
            self.notices.append(
                f"The player is all of {player.folder}, so a change to any other file there retrains its runs. "
                "Give it a folder of its own."
            )
        return player
