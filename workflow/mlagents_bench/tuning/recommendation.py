"""A configuration as the user can train it: its trainer file, a study of it, and the commands for both."""

import itertools
from pathlib import Path
from typing import Any

from mlagents_bench import files
from mlagents_bench.analysis import recipe
from mlagents_bench.analysis.arms import Arm
from mlagents_bench.planning.request import Request
from mlagents_bench.runtimes import own_stack
from mlagents_bench.store.analysis import Command, Place, spelt
from mlagents_bench.study import yamlfile
from mlagents_bench.tuning import best_settings, yaml_edits
from mlagents_bench.tuning.space import Changes
from mlagents_bench.tuning.subject import Subject


class Recommendation:
    def __init__(self, subject: Subject, request: Request, name: str, changes: Changes, file: str) -> None:
        """`name` is the configuration's, and `file` is that of its trainer file in the search's folder."""
        self._subject, self._request, self._changes = subject, request, changes
        self.name, self.file, self.study_file = name, file, f"{subject.document.path.stem}-{file}"
        self._configuration, self._setup = subject.configure(changes)
        self._settings = best_settings.settings(subject.loader.trainer, self._setup, request.folder)
        self.text = yaml_edits.edited(subject.trainer_text, self._settings)

    def diff(self) -> str:
        """From the user's trainer file, as it was when the command began."""
        theirs = self._subject.loader.trainer.document.path.name
        return yaml_edits.diff(self._subject.trainer_text, self.text, theirs, self.file)

    def commands(self, arm: Arm) -> list[str]:
        """mlagents-learn's, unless only we can start the player, and then ours. `arm` has the cores that it ran on."""
        commands = [self._own_command(arm), self._study_command()]
        return [spelt(command, self._request.results) for command in commands if command]

    def _own_command(self, arm: Arm) -> Command:
        player = self._setup.player
        if player.engine == "builtin":
            return []
        file, build = Place(path=f"{self._subject.name}/{self.file}"), str(player.folder / player.executable)
        made = recipe.recipe(self._configuration, arm, file, build, self._unused_run_id())
        return made.command if made else []

    def _unused_run_id(self) -> str:
        """The file's own names a run that the user has trained, which mlagents-learn would refuse or overwrite."""
        results = best_settings.results_folder(self._settings.get("checkpoint_settings") or {}, self._request.folder)
        names = (f"{Path(self.file).stem}-{number}" for number in itertools.count(1))
        return next(name for name in names if not (results / name).exists())

    def _study_command(self) -> Command:
        request = self._request
        command: Command = ["mlagents-bench", "run", Place(path=f"{self._subject.name}/{self.study_file}")]
        command += ["--runtime", self._setup.identity.runtime]
        if request.engine != "builtin":
            command += ["--engine", request.engine]
        if request.results != Path("results"):
            command += ["--results", Place(path=".")]
        if request.slurm:
            command.append("--slurm")
        return command

    def study(self) -> str:
        """A study of this one configuration, to lie in the search's folder."""
        given = self._subject.study
        study = given.model_dump(exclude_unset=True, include={"environment", "goal", "budget", "evaluation"})
        study = self._relocated(study) | {"trainer": self._moved(given.trainer), "seeds": 1}
        study["working_folder"] = self._moved(given.working_folder or ".")
        if defaults := given.defaults.model_dump(exclude_unset=True):
            study["defaults"] = self._relocated(defaults)
        study["configurations"] = {self.name: self._relocated(self._subject.factors(self._changes))}
        return yamlfile.dump(study)

    def _moved(self, path: str) -> str:
        """A path from the user's study, as a path from the search's folder."""
        target = self._subject.document.path.parent / Path(path).expanduser()
        return files.way(target.resolve(), (self._request.results / self._subject.name).resolve())

    def _relocated(self, factors: dict[str, Any]) -> dict[str, Any]:
        """With each path among them leading to the same file from the search's folder."""
        named: dict[str, Path] = {}
        by_content = self._subject.loader.files.by_content(factors, named)
        moved = dict(best_settings.with_paths(by_content, {name: str(path) for name, path in named.items()}))
        environment = moved.get("environment") or {}
        for key in ("build", "unity_project"):
            if environment.get(key):
                environment[key] = self._moved(environment[key])
        file, _, kind = (environment.get("gymnasium") or "").rpartition(":")
        if file.endswith(".py"):
            environment["gymnasium"] = f"{self._moved(file)}:{kind}"
        if isinstance(moved.get("stack"), dict):  # a virtual environment's Python is a link, which must stay one
            python = own_stack.python_at(self._subject.document.path.parent, moved["stack"]["python"])
            moved["stack"] = {"python": str(python)}
        return moved
