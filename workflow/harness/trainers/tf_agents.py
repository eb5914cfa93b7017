"""Usage: python3 -m harness.trainers.tf_agents CHANNEL ARGUMENTS

TF-Agents' DqnAgent, on the same players as ML-Agents. TF-Agents is a library, so the training loop is ours.
"""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from mlagents_envs.base_env import ActionTuple
from tf_agents.agents.dqn.dqn_agent import DqnAgent
from tf_agents.networks.sequential import Sequential
from tf_agents.policies.policy_saver import PolicySaver
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.specs import BoundedTensorSpec
from tf_agents.trajectories import StepType, TimeStep, Trajectory, time_step_spec
from tf_agents.utils.common import element_wise_squared_loss, function

from harness import episodes
from harness.players import ConfiguredEnvironment
from harness.system.channel import join
from harness.trainers.arguments import TrainerArguments
from harness.trainers.library_run import LibraryRun, flat_observations, run_and_exit


def refusal(_: dict[str, Any], behaviors: list[dict[str, Any]]) -> str | None:
    """Says why this DQN cannot train the probed behaviors. Returns None if it can."""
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
    """Loads a saved policy. The returned function takes its greedy actions."""
    policy = tf.saved_model.load(str(path))
    return _as_model(function(lambda obs: _choose(policy, obs)))


def _choose(policy: Any, obs: Any) -> Any:
    """Returns the policy's action for each of a batch of observations."""
    unused = tf.zeros(tf.shape(obs["vector"])[:1])  # a Q network reads only the observation
    return policy.action(TimeStep(tf.cast(unused, tf.int32), unused, unused, obs)).action


def _as_model(choose: Any) -> episodes.Model:
    # DqnAgent takes a single action only with the shape (), and the protocol only with (1,).
    return lambda decision_steps, _: ActionTuple(discrete=choose(_observations(decision_steps)).numpy().reshape(-1, 1))


def _observations(decision_steps: Any) -> dict[str, Any]:
    """Returns the network's input, and the mask of allowed actions, for the agents that ask for a decision."""
    return {"vector": flat_observations(decision_steps), "allowed": (~decision_steps.action_mask[0]).astype(np.int32)}


class DqnLearner:
    """The DQN agent and its replay buffer. Each item in the buffer is a whole transition, so agents may interleave."""

    def __init__(self, behavior: Any, settings: dict[str, Any]) -> None:
        hyperparameters, network = settings["hyperparameters"], settings["network_settings"]
        (self.num_actions,) = behavior.action_spec.discrete_branches
        size = sum(int(np.prod(sensor.shape)) for sensor in behavior.observation_specs)
        obs = {"vector": tf.TensorSpec([size], name="vector")}
        obs["allowed"] = tf.TensorSpec([self.num_actions], tf.int32, name="allowed")
        layers = [tf.keras.layers.Dense(network["hidden_units"], "relu") for _ in range(network["num_layers"])]
        self._epsilon = tf.Variable(1.0, trainable=False)
        self._batch_size = hyperparameters["batch_size"]
        self.agent = DqnAgent(
            time_step_spec(obs),
            BoundedTensorSpec((), tf.int32, 0, self.num_actions - 1),
            q_network=Sequential([*layers, tf.keras.layers.Dense(self.num_actions)]),
            optimizer=tf.keras.optimizers.legacy.Adam(hyperparameters["learning_rate"]),
            observation_and_action_constraint_splitter=lambda obs: (obs["vector"], obs["allowed"]),
            epsilon_greedy=self._epsilon.read_value,
            td_errors_loss_fn=element_wise_squared_loss,
            target_update_period=hyperparameters["target_update_period"],
            gamma=settings["reward_signals"]["extrinsic"]["gamma"],
        )
        self.agent.initialize()
        # An item is an observation, an action, a reward, a discount and the next observation.
        item = (obs, tf.TensorSpec((), tf.int32), tf.TensorSpec(()), tf.TensorSpec(()), obs)
        self._replay = TFUniformReplayBuffer(item, batch_size=1, max_length=hyperparameters["buffer_size"])
        batch = tf.nest.map_structure(lambda spec: tf.TensorSpec([None, *spec.shape], spec.dtype), obs)
        self.explore = function(self._explore, input_signature=[batch, tf.TensorSpec(())])
        self.exploit = function(lambda obs: _choose(self.agent.policy, obs), input_signature=[batch])
        self.remember = function(self._remember, input_signature=item)
        self.update = function(self._update)

    def _explore(self, obs: Any, epsilon: Any) -> Any:
        self._epsilon.assign(epsilon)
        return _choose(self.agent.collect_policy, obs)

    def _remember(self, obs: Any, action: Any, reward: Any, discount: Any, next_obs: Any) -> None:
        self._replay.add_batch(tf.nest.map_structure(lambda x: x[None], (obs, action, reward, discount, next_obs)))

    def _update(self) -> Any:
        """Takes one gradient step on a sampled batch, and returns the loss."""
        (obs, action, reward, discount, next_obs), _ = self._replay.get_next(self._batch_size)
        middle = tf.fill([self._batch_size], StepType.MID)  # the discount alone says where an episode terminated
        first, second = (Trajectory(middle, s, action, (), middle, reward, discount) for s in (obs, next_obs))
        return self.agent.train(tf.nest.map_structure(lambda *pair: tf.stack(pair, axis=1), first, second)).loss


class TrainingLoop:
    """The training loop, which steps the player and learns."""

    def __init__(self, run: LibraryRun[ConfiguredEnvironment]) -> None:
        self._run = run
        self._hyperparameters = run.settings["hyperparameters"]
        self._learner = DqnLearner(run.player.behavior_specs[run.wire_name], run.settings)
        self._last: dict[int, tuple[dict[str, Any], Any]] = {}  # each agent's last observation and action
        self._episode_rewards: dict[int, list[float]] = defaultdict(list)  # by agent id
        self._agents: set[int] = set()
        self._step = self._updates = 0

    def train(self) -> None:
        """Trains until the monitor ends the run, and then saves the policy."""
        run, monitor = self._run, self._run.monitor
        greedy_model = _as_model(self._learner.exploit)
        monitor.connected()
        while True:
            decision_steps, terminal_steps = run.player.get_steps(run.wire_name)
            obs = _observations(decision_steps) if len(decision_steps) else {}
            self._learn_from(decision_steps, obs, terminal_steps)
            monitor.lap("update_seconds")
            run.evaluate_if_due(greedy_model)
            if not run.should_continue(len(self._agents)):
                break
            self._act(decision_steps, obs)
            monitor.lap("inference_seconds")
            run.player.step()
            monitor.lap("environment_seconds")
        PolicySaver(self._learner.agent.policy).save(run.model_folder)

    @property
    def _epsilon(self) -> float:
        """The probability of a random action. It is 1 during buffer_init_steps, and then follows its schedule."""
        hyperparameters = self._hyperparameters
        since = self._step - hyperparameters["buffer_init_steps"]
        if since < 0:
            return 1.0
        ends = hyperparameters["epsilon_start"], hyperparameters["epsilon_end"]
        return float(np.interp(since, (0, hyperparameters["epsilon_decay_steps"]), ends))

    def _act(self, decision_steps: Any, obs: dict[str, Any]) -> None:
        if len(decision_steps):
            actions = self._learner.explore(obs, np.float32(self._epsilon)).numpy()
            for index, agent in enumerate(decision_steps.agent_id):
                self._last[agent] = {key: values[index] for key, values in obs.items()}, actions[index]
            self._run.player.set_actions(self._run.wire_name, ActionTuple(discrete=actions.reshape(-1, 1)))
            if self._step < 20 * len(decision_steps):  # a game may give each episode's agent a new id
                self._agents.update(decision_steps.agent_id)

    def _learn_from(self, decision_steps: Any, obs: dict[str, Any], terminal_steps: Any) -> None:
        """Completes the last transition of each agent in this step."""
        for index, agent in enumerate(terminal_steps.agent_id):
            if agent in self._last:
                final_obs = {
                    "vector": flat_observations(terminal_steps)[index],
                    "allowed": np.ones(self._learner.num_actions, np.int32),
                }
                self._transition(
                    agent, terminal_steps.reward[index], float(terminal_steps.interrupted[index]), final_obs, last=True
                )
        for index, agent in enumerate(decision_steps.agent_id):
            if agent in self._last:
                next_obs = {key: values[index] for key, values in obs.items()}
                self._transition(agent, decision_steps.reward[index], 1.0, next_obs, last=False)

    def _transition(self, agent: int, reward: Any, discount: float, obs: dict[str, Any], last: bool) -> None:
        """Stores one transition, and makes the updates and the summary that are due.

        A truncated episode has the discount 1, so its last observation is bootstrapped from.
        """
        self._learner.remember(*self._last.pop(agent), reward, np.float32(discount), obs)
        self._step += 1
        self._episode_rewards[agent].append(float(reward))
        if last:
            rewards = self._episode_rewards.pop(agent)
            self._run.episode_ended(sum(rewards), len(rewards))
        while (self._updates + 1) * self._hyperparameters["steps_per_update"] <= self._step - self._hyperparameters[
            "buffer_init_steps"
        ]:
            self._run.add("Losses/Q Loss", self._learner.update())
            self._updates += 1
            self._run.monitor.updated(self._run.name, self._step)
        if self._step % self._run.settings["summary_freq"] == 0:
            self._run.add("Policy/Epsilon", self._epsilon)
        self._run.advance_to(self._step)


def train(run: LibraryRun[ConfiguredEnvironment]) -> None:
    """Trains the run."""
    tf.keras.utils.set_random_seed(run.seed)
    TrainingLoop(run).train()


if __name__ == "__main__":
    channel, arguments = join(sys.argv[1]), TrainerArguments.from_json(sys.argv[2])
    tf.config.threading.set_intra_op_parallelism_threads(arguments.threads)
    tf.config.threading.set_inter_op_parallelism_threads(arguments.threads)
    run_and_exit(train, ConfiguredEnvironment, channel, arguments)
