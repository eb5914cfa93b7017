"""What every scene has: a Bullet world, a grid of areas, and one agent in each.

Panda3D's z axis points up, Unity's y axis does. Constants and observations are in Unity's axes.
"""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from panda3d import bullet, core

from builtin_player.protocol import Behavior
from builtin_player.settings import Settings

# Panda3D keeps every position that a body ever had, until a task of its own main loop, which we do not run, frees them.
core.load_prc_file_data("", "garbage-collect-states false\ntransform-cache false")

Colour = tuple[float, float, float]
GROUND, AGENT, TARGET = (0.75, 0.75, 0.75), (0.1, 0.45, 0.9), (0.95, 0.65, 0.1)
UNIT = core.Vec3(1, 1, 1)


def vector(unity: dict[str, float]) -> core.Vec3:
    return core.Vec3(unity["x"], unity["z"], unity["y"])


class Look(NamedTuple):
    node: core.NodePath
    shape: str
    size: core.Vec3
    colour: Colour


class Agent(ABC):
    action: Sequence[float]
    reward: float  # since the last decision
    decided: bool  # whether this episode has had a decision

    def __init__(self, scene: "Scene") -> None:
        self.scene = scene

    def restart(self) -> None:
        self.action, self.reward, self.decided = (0.0,) * self.scene.actions, 0.0, False
        self.begin_episode()

    @abstractmethod
    def begin_episode(self) -> None: ...

    @abstractmethod
    def observe(self) -> Sequence[float]: ...

    @abstractmethod
    def act(self) -> bool:
        """Applies the action for one tick. True ends the episode."""


class Scene(ABC):
    observations: int
    actions: int

    def __init__(self, constants: dict[str, Any], areas: int, seed: int, settings: Settings) -> None:
        self.constants, self._settings = constants, settings
        sensor = f"VectorSensor_size{self.observations}", self.observations
        self.behavior = Behavior(constants["behavior"], [sensor], self.actions)
        self.tick: float = constants["tick"]
        self.decision_period: int = constants["decisionPeriod"]
        self.random = random.Random(seed)
        self.root = core.NodePath("scene")
        self.looks: list[Look] = []
        self._world = bullet.BulletWorld()
        self._world.set_gravity(0, 0, -constants["gravity"])
        self.agents = []
        side = math.ceil(math.sqrt(areas))
        for number in range(areas):
            area = self.root.attach_new_node("area")
            area.set_pos(core.Vec3(number % side, number // side, 0) * constants["areaSpacing"])
            self.agents.append(self.populate(area))

    @abstractmethod
    def populate(self, area: core.NodePath) -> Agent: ...

    def parameter(self, name: str) -> float:
        return self._settings.parameter(name, self.constants[name])

    def simulate(self) -> None:
        self._world.do_physics(self.tick, 0)

    def body(
        self, area: core.NodePath, shape: str, centre: core.Vec3, size: core.Vec3, colour: Colour, mass: float = 0
    ) -> core.NodePath:
        body = bullet.BulletRigidBodyNode(shape)
        body.add_shape(bullet.BulletBoxShape(size / 2) if shape == "box" else bullet.BulletSphereShape(size.x / 2))
        body.set_friction(math.sqrt(self.constants["friction"]))  # Bullet multiplies the two bodies' values
        if mass:
            body.set_mass(mass)
            body.set_deactivation_enabled(False)
        node = area.attach_new_node(body)
        node.set_pos(centre)
        self._world.attach(body)
        self.looks.append(Look(node, shape, size, colour))
        return node
