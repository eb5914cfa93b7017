"""Steps all players from the trainer's own thread, in place of a worker process for each."""

import datetime
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from mlagents.trainers.action_info import ActionInfo
from mlagents.trainers.agent_processor import AgentManager
from mlagents.trainers.env_manager import EnvironmentStep, EnvManager
from mlagents.trainers.settings import RunOptions, TrainerSettings
from mlagents.trainers.subprocess_env_manager import WORKER_SHUTDOWN_TIMEOUT_S, SubprocessEnvManager, logger
from mlagents_envs.exception import UnityException
from mlagents_envs.timers import hierarchical_timer

from mlagents_fast.editor import Editor
from mlagents_fast.layout import Array, Layout
from mlagents_fast.player import Launch, Player
from mlagents_fast.recorder import Recorder
from mlagents_fast.transport import Switchboard

CHECK_SECONDS = 0.1
LONGEST_SILENCE = 1.0  # a longer gap between two checks was an update, during which nobody listened


class Players(SubprocessEnvManager):
    """It keeps that class's rules for restarts, and its names in timers.json."""

    def __init__(self, launch: Launch, options: RunOptions, count: int) -> None:
        EnvManager.__init__(self)
        self._launch, self.run_options, self._board, self._checked = launch, options, Switchboard(), time.monotonic()
        self.env_parameters: dict[str, Any] | None = None
        self.restart_counts, self.recent_restart_timestamps = [0] * count, [list[Any]() for _ in range(count)]
        self._layouts: dict[str, Layout] = {}
        self._players = [self._new_player(number) for number in range(count)]

    def _new_player(self, number: int) -> Player:
        kind = Player if self._launch.env_path else Editor
        return kind(number, self._launch, self.run_options, self._layouts)

    @property
    def training_behaviors(self) -> dict[str, Any]:
        return {name: spec for player in self._players for name, spec in player.behavior_specs.items()}

    def set_agent_manager(self, brain_name: str, manager: AgentManager) -> None:
        if chooser := getattr(manager.policy, "chooser", None):
            manager, self._layouts[brain_name] = Recorder(manager, chooser.layout), chooser.layout
            for player in self._players:
                player.decode_again(brain_name)
        super().set_agent_manager(brain_name, manager)

    def set_env_parameters(self, config: dict[str, Any] | None = None) -> None:
        self.env_parameters = config
        for player in self._players:
            for name, sampler in (config or {}).items():
                sampler.apply(name, player.parameters)

    def on_training_started(self, behavior_name: str, trainer_settings: TrainerSettings) -> None:
        if analytics := self._players[0].analytics:
            analytics.training_started(behavior_name, trainer_settings)

    def _wait(self, enough: Callable[[Iterable[bool]], bool]) -> list[Player]:
        """For `any` or for `all` of those whose turn it is. Returns all that have called or failed by then."""
        busy = [player for player in self._players if player.waited is not None]
        with hierarchical_timer("communicator.exchange"):
            while not enough(player.has_news for player in busy):
                self._board.listen(CHECK_SECONDS)
                self._check(busy)
            while len(busy) > 1 and self._board.listen(0):
                pass
        return [player for player in busy if player.has_news]

    def _check(self, busy: list[Player]) -> None:
        if (silence := time.monotonic() - self._checked) >= CHECK_SECONDS:
            self._checked += silence
            for player in busy:
                if not player.has_news:
                    player.check(silence if silence < LONGEST_SILENCE else CHECK_SECONDS)

    def _reset_env(self, config: dict[str, Any] | None = None) -> list[EnvironmentStep]:
        self._recover({})
        new = [player for player in self._players if not player.connected]
        for player in new:
            player.start(self._board)
        for stage in (Player.greet, Player.end_handshake):
            for player in self._wait(all):
                stage(player)
        self.set_env_parameters(config)
        for player in self._players:
            player.ask_to_reset()
        return [player.receive() for player in self._wait(all)]

    def _step(self) -> list[EnvironmentStep]:
        while True:
            self._answer([player for player in self._players if player.waited is None])
            steps, failures = self._receive(any)
            if not failures:
                return steps
            self._recover(failures)
            self.reset(self.env_parameters)
            self._process_step_infos(self.first_step_infos)
            self.first_step_infos: list[EnvironmentStep] = []

    def step_with(self, choose: Callable[[str, int], tuple[Array, Array]]) -> int:
        """With no policy and no trainer. Returns the number of decisions."""
        decisions = 0
        for player in (player for player in self._players if player.waited is None):
            asking = {name: len(step[0].agent_id) for name, step in player.last.current_all_step_result.items()}
            player.ask_to_step({name: choose(name, agents) for name, agents in asking.items() if agents})
            decisions += sum(asking.values())
            for name in asking.keys() - self._layouts.keys():
                self._layouts[name] = Layout(player.behavior_specs[name])
        for player in self._wait(any):
            player.receive()
        return decisions

    def _receive(
        self, enough: Callable[[Iterable[bool]], bool]
    ) -> tuple[list[EnvironmentStep], dict[int, UnityException]]:
        steps, failures = [], {}
        for player in self._wait(enough):
            try:
                steps.append(player.receive())
            except UnityException as failure:
                failures[player.number] = failure
        return steps, failures

    def _recover(self, failures: dict[int, UnityException]) -> None:
        """Lets the others end their step, which is dropped. Then replaces each that has failed, or raises."""
        for number, failure in (failures | self._receive(all)[1]).items():
            self._assert_worker_can_restart(number, failure)
            logger.warning(f"Restarting worker[{number}] after '{failure}'")
            self.recent_restart_timestamps[number].append(datetime.datetime.now())
            self.restart_counts[number] += 1
            self._dismiss([self._players[number]])
            self._players[number] = self._new_player(number)

    def _answer(self, ready: list[Player]) -> None:
        actions: dict[Player, dict[str, tuple[Array, Array]]] = {player: {} for player in ready}
        with hierarchical_timer("SubprocessEnvManager._take_step"):
            for player in ready:
                player.decided = {}
            for name in {name: None for player in ready for name in player.last.current_all_step_result}:
                steps = ((player, player.last.current_all_step_result.get(name)) for player in ready)
                asking = {player: step[0] for player, step in steps if step and len(step[0].agent_id)}
                if not asking:
                    continue
                if not (policy := self.policies.get(name)):  # it first showed in the reset after a restart
                    for player, agents in asking.items():
                        nothing = player.behavior_specs[name].action_spec.empty_action(len(agents))
                        actions[player][name] = nothing.continuous, nothing.discrete
                    continue
                infos: list[ActionInfo]
                if name in self._layouts:
                    infos = policy.chooser.decide(list(asking.values()))
                else:
                    infos = [policy.get_action(agents, player.number) for player, agents in asking.items()]
                for player, info in zip(asking, infos, strict=True):
                    player.decided[name] = info
                    actions[player][name] = info.env_action.continuous, info.env_action.discrete
        for player, own in actions.items():
            player.ask_to_step(own)

    def _dismiss(self, players: list[Player]) -> None:
        """Tells them to quit. A game may save its own data then, so it gets `--timeout-wait` seconds to do so."""
        try:
            for player in players:
                player.hang_up()
            self._wait_to_quit(players, WORKER_SHUTDOWN_TIMEOUT_S)
            slow = [player for player in players if player.connected and player.is_leaving]
            seconds_left = self._launch.timeout_wait - WORKER_SHUTDOWN_TIMEOUT_S
            if slow and seconds_left > 0:
                logger.info(f"Waiting up to {seconds_left} more seconds for the game to quit. Ctrl-C kills it.")
                self._wait_to_quit(slow, seconds_left)
        finally:
            for player in players:
                player.close()

    def _wait_to_quit(self, players: list[Player], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while any(player.is_leaving for player in players) and time.monotonic() < deadline:
            self._board.listen(CHECK_SECONDS / 10)

    def close(self) -> None:
        with suppress(KeyboardInterrupt):  # ML-Agents has yet to write training_status.json, which --resume needs
            self._dismiss(self._players)
