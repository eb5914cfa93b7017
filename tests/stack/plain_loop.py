"""Usage: plain_loop.py MODEL SEED EPISODES. Plays CartPole with a saved model, with no bridge and no harness."""

import json
import sys

import gymnasium
import numpy as np

path, seed, episodes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
if path.endswith(".onnx"):
    import onnxruntime

    session = onnxruntime.InferenceSession(path)

    def choose(observation):
        feed = {"obs_0": observation[None], "action_masks": np.ones((1, 2), np.float32)}
        return session.run(["deterministic_discrete_actions"], feed)[0].item()
else:
    import tensorflow as tf
    from tf_agents.trajectories import restart

    policy = tf.saved_model.load(path)

    def choose(observation):
        seen = {"vector": tf.constant(observation[None]), "allowed": tf.ones((1, 2), tf.int32)}
        return policy.action(restart(seen, 1)).action.numpy().item()


environment, returns, counts = gymnasium.make("CartPole-v1"), [], [0, 0]
for episode in range(episodes):
    observation, _ = environment.reset(seed=None if episode else seed)
    returns.append(0)
    over = False
    while not over:
        action = choose(observation)
        observation, reward, terminated, truncated, _ = environment.step(action)
        counts[action] += 1
        returns[-1] += reward
        over = terminated or truncated
print(json.dumps({"returns": returns, "counts": counts}))
