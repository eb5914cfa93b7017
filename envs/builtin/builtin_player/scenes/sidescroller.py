"""A side-scroller: run from a fixed start, across two gaps, to a fixed goal. The level's layout is this project's."""

import math
from collections.abc import Sequence

from panda3d.core import NodePath, Vec3

from builtin_player.scenes.base import AGENT, GROUND, TARGET, UNIT, Agent, Look, Scene, vector

DANGER = (0.8, 0.2, 0.2)


class Zone:
    """A box that the runner can touch but does not collide with."""

    def __init__(self, scene: Scene, area: NodePath, name: str, colour: tuple[float, float, float]) -> None:
        self.centre, size = vector(scene.constants[name]["centre"]), vector(scene.constants[name]["size"])
        self.reach = (size + UNIT) / 2
        node = area.attach_new_node(name)
        node.set_pos(self.centre)
        scene.looks.append(Look(node, "box", size, colour))

    def touches(self, runner: Vec3) -> bool:
        return bool(abs(runner.x - self.centre.x) < self.reach.x and abs(runner.z - self.centre.z) < self.reach.z)


class RunnerAgent(Agent):
    def __init__(self, scene: Scene, area: NodePath) -> None:
        super().__init__(scene)
        for platform in scene.constants["platforms"]:
            scene.body(area, "box", vector(platform["centre"]), vector(platform["size"]), GROUND)
        self.goal, self.game_over = Zone(scene, area, "goal", TARGET), Zone(scene, area, "gameOver", DANGER)
        self.start = vector(scene.constants["start"])
        self.runner = scene.body(area, "box", self.start, UNIT, AGENT, mass=1)
        self.body = self.runner.node()
        self.body.set_linear_factor(Vec3(1, 0, 1))
        self.body.set_angular_factor(Vec3.zero())

    def begin_episode(self) -> None:
        self.body.set_linear_velocity(Vec3.zero())
        self.runner.set_pos(self.start)
        self.speed = self.scene.parameter("speed")

    def observe(self) -> Sequence[float]:
        goal, runner, velocity = self.goal.centre, self.runner.get_pos(), self.body.get_linear_velocity()
        return (goal.x, goal.z, runner.x, runner.z, velocity.x, velocity.z)

    def act(self) -> bool:
        if self.action[0]:
            falling = self.body.get_linear_velocity().z
            self.body.set_linear_velocity(Vec3(math.copysign(self.speed, self.action[0]), 0, falling))
        self.reward += self.scene.constants["actionReward"]
        position = self.runner.get_pos()
        if (won := self.goal.touches(position)) or self.game_over.touches(position):
            self.reward = float(won)
            return True
        return False


class SideScroller(Scene):
    observations, actions = 6, 1

    def populate(self, area: NodePath) -> Agent:
        return RunnerAgent(self, area)
