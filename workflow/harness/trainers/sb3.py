"""Usage: python3 -m harness.trainers.sb3 CHANNEL ARGUMENTS

Stable-Baselines3's PPO, SAC and DQN, unmodified, on the same players as ML-Agents. SB3's own `learn` is the training
loop, and a callback follows it. The environment is wrapped, and the hyperparameters are read, as RL Zoo does it.
"""

import inspect
import sys
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from harness import contract, gym
from harness.contract import GROUP_TAG, Settings
from harness.system.channel import join
from harness.trainers import sb3_model
from harness.trainers.arguments import TrainerArguments
from harness.trainers.direct_player import DirectEnvironment
from harness.trainers.library_run import LibraryRun, run_and_exit
from harness.trainers.sb3_env import MASKED, OUT_OF_STEP, PlayerVecEnv
from harness.trainers.sb3_settings import for_agents

LINEAR = "lin_"  # RL Zoo's prefix for a value that falls linearly to 0 over the run
# For each algorithm: what SB3 logs at an update, and the tag that ML-Agents or the other trainers here have for it.
TAGS = {
    "sb3_ppo": {"train/policy_gradient_loss": "Losses/Policy Loss", "train/value_loss": "Losses/Value Loss"},
    "sb3_sac": {
        "train/actor_loss": "Losses/Policy Loss",
        "train/critic_loss": "Losses/Q Loss",
        "train/ent_coef": "Policy/Continuous Entropy Coeff",
    },
    "sb3_dqn": {"train/loss": "Losses/Q Loss", "rollout/exploration_rate": "Policy/Epsilon"},
}


def refusal(settings: Settings, behaviors: list[dict[str, Any]]) -> str | None:
    """Says why Stable-Baselines3 cannot train the probed behaviors with those settings. Returns None if it can."""
    if len(behaviors) > 1:
        return f"Stable-Baselines3 trains one behavior of one team, and the player has {len(behaviors)}"
    for behavior in behaviors:
        name = behavior["name"]
        if any(len(sensor["shape"]) > 2 for sensor in behavior["observations"]):
            return f"Stable-Baselines3 has only its MlpPolicy here, and {name} has a visual observation"
        if behavior.get("out_of_step"):
            return f"{OUT_OF_STEP}, and those of {name} do not"
        if behavior.get("masked"):
            return f"{MASKED}, and {name} masks its actions"
        for own in contract.behaviors(settings, name):
            if problem := _action_problem(own, {action["name"]: action["shape"][0] for action in behavior["actions"]}):
                return problem.format(name)
    return None


def _action_problem(settings: Settings, sizes: dict[str, int]) -> str | None:
    """Checks the numbers of continuous actions and of discrete branches. The text has {} for the behavior's name."""
    kind = settings["trainer_type"]
    if len(sizes) != 1:
        return "Stable-Baselines3 takes either continuous or discrete actions, and {} has both or neither"
    if kind == "sb3_sac" and "discrete" in sizes:
        return "sb3_sac takes only continuous actions, and {} has discrete ones"
    if kind == "sb3_dqn" and "continuous" in sizes:
        return "sb3_dqn takes only discrete actions, and {} has continuous ones"
    if kind == "sb3_dqn" and sizes["discrete"] > 1:
        return f"sb3_dqn chooses one discrete action, and {{}} has {sizes['discrete']} branches"
    if settings["hyperparameters"].get("use_sde") and "discrete" in sizes:
        return "use_sde is for continuous actions, and {} has discrete ones"
    return None


def make_algorithm(settings: Settings, env: Any, seed: int) -> Any:
    """Returns SB3's algorithm for one behavior's settings, with `env` inside the wrappers that they ask for."""
    algorithm_class = sb3_model.ALGORITHMS[settings["trainer_type"]]
    given = _without_nulls(settings["hyperparameters"])
    n_envs, normalize, frames = given.pop("n_envs", 1), given.pop("normalize", False), given.pop("frame_stack", 1)
    defaults = {name: parameter.default for name, parameter in inspect.signature(algorithm_class).parameters.items()}
    changes = for_agents(defaults | given, n_envs, env.num_envs)
    print(f"Tuned for n_envs={n_envs}. For {env.num_envs} agent(s), that gives {changes}.")

    arguments = given | changes
    for name, value in given.items():
        if isinstance(value, str) and value.startswith(LINEAR):
            arguments[name] = LinearSchedule(float(value.removeprefix(LINEAR)), end=0.0, end_fraction=1.0)
    if activation := given.get("policy_kwargs", {}).get("activation_fn"):
        arguments["policy_kwargs"]["activation_fn"] = getattr(torch.nn, activation)
    if normalize is not False:
        env = VecNormalize(env, gamma=(defaults | given)["gamma"], **({} if normalize is True else normalize))
    if frames > 1:
        env = VecFrameStack(env, frames)
    algorithm = algorithm_class("MlpPolicy", env, seed=seed, device="cpu", **arguments)
    algorithm.set_logger(Logger(folder=None, output_formats=[]))
    return algorithm


def _without_nulls(settings: Settings) -> Settings:
    """Returns a deep copy without the nulls, by which a behavior cancels what default_settings gives."""
    return {
        key: _without_nulls(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value is not None
    }


class RunCallback(BaseCallback):
    """Passes SB3's steps, episodes and updates on to the run, and stops `learn` when the run is over."""

    def __init__(self, run: LibraryRun[DirectEnvironment]) -> None:
        super().__init__()
        self._run = run
        self._tags = TAGS[run.settings["trainer_type"]] | {"train/learning_rate": "Policy/Learning Rate"}

    def _on_training_start(self) -> None:
        self._current_model = sb3_model.as_model(self.model.policy, self.model.get_vec_normalize_env())
        self._run.monitor.connected()

    def _on_step(self) -> bool:
        """Counts the agents' steps in turn, so that a summary holds the episodes that ended up to its very step."""
        run, infos = self._run, self.locals["infos"]
        for step, info in enumerate(infos, self.num_timesteps - len(infos)):
            if episode := info.get("episode"):
                run.advance_to(step)
                run.episode_ended(episode["r"], episode["l"])
                if "group_return" in episode:
                    run.add(GROUP_TAG, episode["group_return"])
        run.advance_to(self.num_timesteps)
        run.evaluate_if_due(self._current_model)
        return run.should_continue(agents=len(infos))

    def _on_rollout_end(self) -> None:
        self._run.monitor.lap("inference_seconds")

    def _on_rollout_start(self) -> None:
        """SB3 updates between two rollouts, and has no callback for that. Its log shows whether it has."""
        run, logged = self._run, self.logger.name_to_value
        run.monitor.lap("update_seconds")
        if "train/n_updates" in logged:
            run.monitor.updated(run.name, self.num_timesteps)
            for key, tag in self._tags.items():
                run.add(tag, logged[key])
            if "train/entropy_loss" in logged:
                run.add("Policy/Entropy", -logged["train/entropy_loss"])
            self.logger.dump()


def train(run: LibraryRun[DirectEnvironment]) -> None:
    """Trains until the monitor ends the run, and then saves the model."""
    reported = gym.read(gym.SPECS)  # only a Gymnasium or PettingZoo player reports its spaces
    declared_actions = reported["behaviors"][run.wire_name]["declared"]["actions"] if reported else []
    env = PlayerVecEnv(run.player, declared_actions, run.monitor.lap)
    algorithm = make_algorithm(run.settings, env, run.seed)
    algorithm.learn(run.settings["max_steps"], RunCallback(run), log_interval=None)
    sb3_model.save(algorithm, run.settings["trainer_type"], Path(run.model_folder))


if __name__ == "__main__":
    channel, arguments = join(sys.argv[1]), TrainerArguments.from_json(sys.argv[2])
    torch.set_num_threads(arguments.threads)
    # PyTorch would check the parameters of each distribution that SB3 makes, at a cost that ML-Agents does not have.
    torch.distributions.Distribution.set_default_validate_args(False)
    run_and_exit(train, DirectEnvironment, channel, arguments)
