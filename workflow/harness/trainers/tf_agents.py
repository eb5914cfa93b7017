"""Usage: python3 -m harness.trainers.tf_agents CHANNEL ARGUMENTS

TF-Agents' DqnAgent, on the same players as ML-Agents. TF-Agents is a library, so the training loop is ours.
"""

import os
import socket
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from mlagents_envs.base_env import ActionTuple
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.networks.sequential import Sequential
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import StepType, TimeStep, Trajectory, time_step_spec
from tf_agents.utils.common import element_wise_squared_loss, function

from harness import episodes
from harness.contract import REWARD_TAG, SPEC, Spec, as_json
from harness.job import read
from harness.loopback import listen_on_loopback
from harness.players import Player, behavior_name
from harness.system.channel import join
from harness.system.ports import free_ports
from harness.trainers.arguments import TrainerArguments
from harness.watch import Watch


def refusal(_: dict[str, Any], behaviors: list[dict[str, Any]]) -> str | None:
    if len(behaviors) > 1:
        return f"DQN trains one behavior of one team, and the player has {len(behaviors)}"
    for behavior in behaviors:
        shapes = {action["name"]: action["shape"][0] for action in behavior["actions"]}
        if "continuous" in shapes:
            return f"DQN chooses among discrete actions, and {behavior['name']} has continuous actions"
        if shapes["discrete"] > 1:
            return f"DQN chooses one discrete action, and {behavior['name']} has {shapes['discrete']} branches"
        if any(len(sensor["shape"]) > 2 for sensor in behavior["observations"]):
            return f"this DQN has no convolutions, and {behavior['name']} has a visual observation"
    return None


def load(path: Path) -> episodes.Model:
    policy = tf.saved_model.load(str(path))
    return _as_model(function(lambda seen: _choose(policy, seen)))


def _choose(policy: Any, seen: Any) -> Any:
    unused = tf.zeros(tf.shape(seen["vector"])[:1])  # a Q network reads only the observation
    return policy.action(TimeStep(tf.cast(unused, tf.int32), unused, unused, seen)).action


def _as_model(choose: Any) -> episodes.Model:
    # DqnAgent takes a single action only with the shape (), and the protocol only with (1,).
    return lambda asking, _: ActionTuple(discrete=choose(_seen(asking)).numpy().reshape(-1, 1))


def _vectors(steps: Any) -> Any:
    return np.concatenate([sensor.reshape(len(steps), -1) for sensor in steps.obs], axis=1)


def _seen(asking: Any) -> dict[str, Any]:
    return {"vector": _vectors(asking), "allowed": (~asking.action_mask[0]).astype(np.int32)}


class Learner:
    """The agent and its replay buffer. Each item there is one whole transition, so agents may interleave."""

    def __init__(self, behavior: Any, settings: dict[str, Any]) -> None:
        given, network = settings["hyperparameters"], settings["network_settings"]
        (self.choices,) = behavior.action_spec.discrete_branches
        size = sum(int(np.prod(sensor.shape)) for sensor in behavior.observation_specs)
        seen = {"vector": tf.TensorSpec([size], name="vector")}
        seen["allowed"] = tf.TensorSpec([self.choices], tf.int32, name="allowed")
        layers = [tf.keras.layers.Dense(network["hidden_units"], "relu") for _ in range(network["num_layers"])]
        self._epsilon, self._batch_size = tf.Variable(1.0, trainable=False), given["batch_size"]
        self.agent = DqnAgent(
            time_step_spec(seen),
            BoundedTensorSpec((), tf.int32, 0, self.choices - 1),
            q_network=Sequential([*layers, tf.keras.layers.Dense(self.choices)]),
            optimizer=tf.keras.optimizers.legacy.Adam(given["learning_rate"]),
            observation_and_action_constraint_splitter=lambda seen: (seen["vector"], seen["allowed"]),
            epsilon_greedy=self._epsilon.read_value,
            td_errors_loss_fn=element_wise_squared_loss,
            target_update_period=given["target_update_period"],
            gamma=settings["reward_signals"]["extrinsic"]["gamma"],
        )
        self.agent.initialize()
        item = (seen, tf.TensorSpec((), tf.int32), tf.TensorSpec(()), tf.TensorSpec(()), seen)
        self._replay = TFUniformReplayBuffer(item, batch_size=1, max_length=given["buffer_size"])
        batch = tf.nest.map_structure(lambda spec: tf.TensorSpec([None, *spec.shape], spec.dtype), seen)
        self.explore = function(self._explore, input_signature=[batch, tf.TensorSpec(())])
        self.exploit = function(lambda seen: _choose(self.agent.policy, seen), input_signature=[batch])
        self.remember = function(self._remember, input_signature=item)
        self.update = function(self._update)

    def _explore(self, seen: Any, epsilon: Any) -> Any:
        self._epsilon.assign(epsilon)
        return _choose(self.agent.collect_policy, seen)

    def _remember(self, seen: Any, action: Any, reward: Any, discount: Any, next_seen: Any) -> None:
        self._replay.add_batch(tf.nest.map_structure(lambda x: x[None], (seen, action, reward, discount, next_seen)))

    def _update(self) -> Any:
        (seen, action, reward, discount, next_seen), _ = self._replay.get_next(self._batch_size)
        middle = tf.fill([self._batch_size], StepType.MID)  # the discount alone says where an episode terminated
        first, second = (Trajectory(middle, s, action, (), middle, reward, discount) for s in (seen, next_seen))
        return self.agent.train(tf.nest.map_structure(lambda *pair: tf.stack(pair, axis=1), first, second)).loss


class Training:
    def __init__(self, spec: Spec, launcher: str, player: Player, watch: Watch, clock_start: float) -> None:
        self._spec, self._launcher, self._player, self._watch = spec, launcher, player, watch
        self._clock_start = clock_start
        ((self._wire_name, behavior),) = player.behavior_specs.items()
        self._name = behavior_name(self._wire_name)
        self._settings = spec.trainer["behaviors"].get(self._name) or spec.trainer["default_settings"]
        self._given = self._settings["hyperparameters"]
        self._learner = Learner(behavior, self._settings)
        self._events = EventFileWriter(f"trainer/{self._name}")
        self._since_summary: dict[str, list[float]] = defaultdict(list)
        self._last: dict[int, tuple[dict[str, Any], Any]] = {}  # what each agent saw, and then did
        self._episode: dict[int, list[float]] = defaultdict(list)
        self._agents: set[int] = set()
        self._step = self._updates = self._episodes = self._evaluated = 0

    def run(self) -> None:
        self._watch.connected()
        while True:
            asking, ended = self._player.get_steps(self._wire_name)
            seen = _seen(asking) if len(asking) else {}
            with self._watch.timing("update_seconds"):
                self._learn_from(asking, seen, ended)
            self._evaluate_if_due()
            done = self._step >= self._settings["max_steps"]
            if not self._watch.carry_on({self._name: self._step}, len(self._agents), trainer_done=done):
                break
            with self._watch.timing("inference_seconds"):
                self._act(asking, seen)
            with self._watch.timing("environment_seconds"):
                self._player.step()
            for tag, values in self._player.stats.get_and_reset_stats().items():
                self._since_summary[tag] += [value for value, _ in values]
        self._events.close()
        PolicySaver(self._learner.agent.policy).save(f"trainer/{self._name}/policy")

    @property
    def _epsilon(self) -> float:
        """All actions of the heat-up are random. The schedule starts where it ends."""
        given = self._given
        if (since := self._step - given["buffer_init_steps"]) < 0:
            return 1.0
        ends = given["epsilon_start"], given["epsilon_end"]
        return float(np.interp(since, (0, given["epsilon_decay_steps"]), ends))

    def _act(self, asking: Any, seen: dict[str, Any]) -> None:
        if len(asking):
            actions = self._learner.explore(seen, np.float32(self._epsilon)).numpy()
            for index, agent in enumerate(asking.agent_id):
                self._last[agent] = {key: values[index] for key, values in seen.items()}, actions[index]
            self._player.set_actions(self._wire_name, ActionTuple(discrete=actions.reshape(-1, 1)))
            if self._step < 20 * len(asking):  # a game may give each episode's agent a new id
                self._agents.update(asking.agent_id)

    def _learn_from(self, asking: Any, seen: dict[str, Any], ended: Any) -> None:
        for index, agent in enumerate(ended.agent_id):
            if agent in self._last:
                final = {"vector": _vectors(ended)[index], "allowed": np.ones(self._learner.choices, np.int32)}
                self._transition(agent, ended.reward[index], float(ended.interrupted[index]), final, last=True)
        for index, agent in enumerate(asking.agent_id):
            if agent in self._last:
                now = {key: values[index] for key, values in seen.items()}
                self._transition(agent, asking.reward[index], 1.0, now, last=False)

    def _transition(self, agent: int, reward: Any, discount: float, seen: dict[str, Any], last: bool) -> None:
        """One step. A truncated episode keeps the discount 1, so its last state keeps its value."""
        self._learner.remember(*self._last.pop(agent), reward, np.float32(discount), seen)
        self._step += 1
        self._episode[agent].append(float(reward))
        if last:
            rewards = self._episode.pop(agent)
            self._since_summary[REWARD_TAG].append(sum(rewards))
            self._since_summary["Environment/Episode Length"].append(len(rewards))
            self._episodes += 1
            self._watch.episode_ended(self._name)
        while (self._updates + 1) * self._given["steps_per_update"] <= self._step - self._given["buffer_init_steps"]:
            self._since_summary["Losses/Q Loss"].append(float(self._learner.update()))
            self._updates += 1
            self._watch.updated(self._name, self._step)
        if self._step % self._settings["summary_freq"] == 0:
            means = {tag: statistics.fmean(values) for tag, values in self._since_summary.items() if values}
            self._since_summary.clear()
            self._write(means | {"Policy/Epsilon": self._epsilon})
            self._watch.summary(self._name, self._step, means)

    def _evaluate_if_due(self) -> None:
        asked = self._spec.evaluation
        if asked and asked.every and self._episodes // asked.every > self._evaluated:
            self._evaluated = self._episodes // asked.every
            with self._watch.off_the_clock() as heartbeat, free_ports(1) as port:
                model = _as_model(lambda seen: heartbeat() or self._learner.exploit(seen))
                played = episodes.evaluate(self._launcher, port, {self._name: model}, asked)[self._name]
            averages = {"Return": played.returns, "Episode Length": list(map(float, played.lengths))}
            self._write({f"Evaluation/Average {name}": statistics.fmean(each) for name, each in averages.items()})

    def _write(self, values: dict[str, float]) -> None:
        """An event's time is on the run's clock, which stands still during an evaluation."""
        event = Event(wall_time=self._clock_start + self._watch.seconds, step=self._step)
        for tag, value in values.items():
            event.summary.value.add(tag=tag, simple_value=value)
        self._events.add_event(event)
        self._events.flush()


def main(channel: socket.socket, arguments: TrainerArguments) -> None:
    spec = read(SPEC, Spec)
    tf.config.threading.set_intra_op_parallelism_threads(count := arguments.threads)
    tf.config.threading.set_inter_op_parallelism_threads(count)
    tf.keras.utils.set_random_seed(spec.seed)
    listen_on_loopback()
    watch, clock_start = Watch(as_json(spec), channel, model="trainer/{}/policy"), time.time()
    watch.start(clock_start, count)
    try:
        player = Player(arguments.player, arguments.port, spec.seed, spec.trainer)
        player.begin()
        Training(spec, arguments.player, player, watch, clock_start).run()
    except Exception as error:
        watch.fail(f"{type(error).__name__}: {error}")
        raise
    player.close()
    os._exit(0)  # everything is written, and taking TensorFlow down in order is slow


if __name__ == "__main__":
    main(join(sys.argv[1]), TrainerArguments.from_json(sys.argv[2]))
