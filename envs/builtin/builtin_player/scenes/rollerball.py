"""The RollerBall of the ML-Agents tutorial: roll a ball to a cube without falling off the floor."""

from collections.abc import Sequence

from panda3d.core import NodePath, Vec3

from builtin_player.scenes.base import AGENT, GROUND, TARGET, UNIT, Agent, Scene

START = Vec3(0, 0, 0.5)
FLOOR_DEPTH = 0.2


class RollerAgent(Agent):
    def __init__(self, scene: Scene, area: NodePath) -> None:
        super().__init__(scene)
        width = scene.constants["floorSize"]
        scene.body(area, "box", Vec3(0, 0, -FLOOR_DEPTH / 2), Vec3(width, width, FLOOR_DEPTH), GROUND)
        self.target = scene.body(area, "box", Vec3(3, 3, 0.5), UNIT, TARGET)
        self.ball = scene.body(area, "sphere", START, UNIT, AGENT, mass=1)
        self.body = self.ball.node()
        self.body.set_angular_damping(scene.constants["spinDamping"])
        self.max_spin = scene.constants["maxSpin"]

    def begin_episode(self) -> None:
        if self.ball.get_z() < 0:  # otherwise the ball keeps its place and its momentum
            self.body.set_angular_velocity(Vec3.zero())
            self.body.set_linear_velocity(Vec3.zero())
            self.ball.set_pos(START)
        limit, draw = self.scene.constants["targetRange"], self.scene.random.uniform
        self.target_position = Vec3(draw(-limit, limit), draw(-limit, limit), 0.5)
        self.target.set_pos(self.target_position)
        self.force, self.reach = self.scene.parameter("force"), self.scene.parameter("reach")

    def observe(self) -> Sequence[float]:
        target, ball, velocity = self.target_position, self.ball.get_pos(), self.body.get_linear_velocity()
        return (target.x, target.z, target.y, ball.x, ball.z, ball.y, velocity.x, velocity.y)

    def act(self) -> bool:
        self.body.apply_central_force(Vec3(self.action[0] * self.force, self.action[1] * self.force, 0))
        # Unity caps a body's spin (Rigidbody.maxAngularVelocity) and Bullet does not. The task is not learnt without.
        spin = self.body.get_angular_velocity()
        if (speed := spin.length()) > self.max_spin:
            self.body.set_angular_velocity(spin * (self.max_spin / speed))
        position = self.ball.get_pos()
        if (position - self.target_position).length() < self.reach:
            self.reward = 1.0
            return True
        return bool(position.z < 0)


class RollerBall(Scene):
    observations, actions = 8, 2

    def populate(self, area: NodePath) -> Agent:
        return RollerAgent(self, area)
