"""The game loop, in Unity's order: a frame holds the physics ticks that fit its game time, and is then drawn."""

import time
from contextlib import suppress

from builtin_player.protocol import Closed, Step, Trainer
from builtin_player.scenes.base import Scene
from builtin_player.settings import Settings
from builtin_player.window import Window

LONGEST_FRAME_SECONDS = 1 / 3  # Unity's Time.maximumDeltaTime


class Engine:
    def __init__(self, trainer: Trainer, scene: Scene, settings: Settings, graphics: bool) -> None:
        self.trainer, self.scene, self.settings, self.graphics = trainer, scene, settings, graphics
        self.window: Window | None = None
        self.ticks = 0
        self._last_frame = time.monotonic()
        # Episodes that ended since the last decision. Unity sends these at the next tick; here they ride with the
        # next decision, which gives the trainer the same steps in fewer exchanges.
        self._ended: list[Step] = []

    def run(self) -> None:
        with suppress(Closed):
            self.settings.receive(self.trainer.await_reset())
            if self.graphics:
                self.window = Window(self.scene, self.settings.size)
            self._reset()
            owed = 0.0
            while True:
                owed += self._frame_seconds()
                while owed >= self.scene.tick:
                    owed -= self.scene.tick
                    self._tick()
                if self.window:
                    self.window.draw()

    def _frame_seconds(self) -> float:
        if self.settings.capture_frame_rate > 0:
            return self.settings.time_scale / self.settings.capture_frame_rate
        previous, self._last_frame = self._last_frame, time.monotonic()
        return self.settings.time_scale * min(self._last_frame - previous, LONGEST_FRAME_SECONDS)

    def _reset(self) -> None:
        self._ended = []
        for agent in self.scene.agents:
            agent.restart()

    def _tick(self) -> None:
        if self.ticks % self.scene.decision_period == 0:
            self._decide()
        for number, agent in enumerate(self.scene.agents):
            if agent.act():
                if agent.decided:  # as in Unity, an episode that ends before its first decision is never reported
                    self._ended.append(Step(number, agent.observe(), agent.reward, done=True))
                agent.restart()
        self.scene.simulate()
        self.ticks += 1

    def _decide(self) -> None:
        agents = self.scene.agents
        while True:
            asking = [Step(number, agent.observe(), agent.reward, done=False) for number, agent in enumerate(agents)]
            reply = self.trainer.exchange({self.scene.behavior: self._ended + asking})
            self.settings.receive(reply.side_channel)
            if not reply.reset:
                break
            self._reset()
        self._ended = []
        for agent, action in zip(agents, reply.actions[self.scene.behavior], strict=True):
            agent.action, agent.reward, agent.decided = action, 0.0, True
