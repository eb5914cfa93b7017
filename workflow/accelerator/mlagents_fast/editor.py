"""The Unity Editor: a player that the user starts, pauses and stops."""

from mlagents_envs.environment import logger
from mlagents_envs.exception import UnityEnvironmentException

from mlagents_fast.player import Player


class Editor(Player):
    def _start_game(self) -> None:
        if self.number:
            raise UnityEnvironmentException("The Editor is one player. Give --env to use --num-envs.")
        logger.info(f"Listening on port {self._port}. Start training by pressing the Play button in the Unity Editor.")

    def check(self, seconds: float) -> None:
        """The Pause button or a breakpoint may hold the Editor for hours, so silence is no failure.

        Its connection stays open meanwhile. If that closes, the Editor has crashed or was killed.
        """
        if not self.connected:
            super().check(seconds)
            return
        assert self.port and self.waited is not None
        if not self.port.has_client():
            self.failure = UnityEnvironmentException("The Editor has closed its connection.")
        elif self.waited <= self._launch.timeout_wait < self.waited + seconds:
            logger.info("The Editor seems to be paused. Training waits for it. Ctrl-C saves the model and ends.")
        self.waited += seconds

    @property
    def is_leaving(self) -> bool:
        """Its process is not ours, so we wait only until our last answer has been sent."""
        return bool(self.port and self.port.unsent)
