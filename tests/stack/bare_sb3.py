"""Usage: bare_sb3.py RUNS_JSON. Trains Stable-Baselines3 on Gymnasium as RL Zoo does, with no player and no harness.

Each run has a `task`, a `seed`, a behavior's `settings`, a budget of `steps`, and perhaps a `goal`. With `twin`, the
folder of a model that the harness saved, its environments get the seeds that the player gives its areas.
"""

import json
import statistics
import sys
from pathlib import Path

import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

ALGORITHMS = {"sb3_ppo": PPO, "sb3_sac": SAC, "sb3_dqn": DQN}
AREA_SEEDS = 1_000_003
EVALUATION_SEED = 500


def make(task, seed, settings):
    arguments = dict(settings["hyperparameters"])
    env = make_vec_env(task, arguments.pop("n_envs", 1))
    if arguments.pop("normalize", False):
        env = VecNormalize(env, gamma=arguments.get("gamma", 0.99))
    if frames := arguments.pop("frame_stack", None):
        env = VecFrameStack(env, frames)
    for key, value in arguments.items():
        if str(value).startswith("lin_"):
            arguments[key] = lambda remaining, start=float(value[4:]): remaining * start
    if "activation_fn" in (policy := arguments.get("policy_kwargs", {})):
        policy["activation_fn"] = getattr(torch.nn, policy["activation_fn"])
    return ALGORITHMS[settings["trainer_type"]]("MlpPolicy", env, seed=seed, **arguments)


def train(model, settings, steps, goal):
    """Returns the mean return of each summary that has one, by step, and the step at which it met the goal."""
    period, episodes, means = settings["summary_freq"], {}, {}

    def follow(variables, _):
        for step, info in enumerate(variables["infos"], model.num_timesteps - model.n_envs + 1):
            if "episode" in info:
                episodes.setdefault(-(-step // period) * period, []).append(info["episode"]["r"])
        for step in [step for step in episodes if step <= model.num_timesteps]:
            means[step] = statistics.fmean(episodes.pop(step))
        return model.num_timesteps < steps and not any(mean >= goal for mean in means.values())

    model.learn(settings["max_steps"], follow)
    return means, next((step for step, mean in means.items() if mean >= goal), None)


def evaluate(model, task, seed, settings, episodes):
    env = make_vec_env(task, seed=seed + EVALUATION_SEED)
    if normalizer := model.get_vec_normalize_env():
        env = VecNormalize(env, training=False)
        env.obs_rms = normalizer.obs_rms
    if frames := settings["hyperparameters"].get("frame_stack"):
        env = VecFrameStack(env, frames)
    return evaluate_policy(model, env, episodes)[0]


def run(task, seed, settings, steps, goal=float("inf"), twin=None, episodes=0):
    model = make(task, seed, settings)
    if twin:
        model.env.unwrapped._seeds = [seed + area * AREA_SEEDS for area in range(model.n_envs)]
    means, steps_to_goal = train(model, settings, steps, goal)
    result = {"rewards": list(means.items()), "steps_to_goal": steps_to_goal, "updates": model._n_updates}
    if twin:
        saved = type(model).load(Path(twin, settings["trainer_type"]))
        pairs = zip(model.policy.parameters(), saved.policy.parameters(), strict=True)
        result["weight_difference"] = max((bare - ours).abs().max().item() for bare, ours in pairs)
    if episodes:
        result["eval_return"] = float(evaluate(model, task, seed, settings, episodes))
    return result


torch.set_num_threads(1)
print(json.dumps([run(**one) for one in json.loads(sys.argv[1])]))
