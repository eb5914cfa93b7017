"""Plays a model that ML-Agents has exported. It needs no PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from mlagents_envs.base_env import ActionTuple

from harness.episodes import Model

# The names of the model's outputs.
MOST_LIKELY = ("deterministic_continuous_actions", "deterministic_discrete_actions")
SAMPLED = ("continuous_actions", "discrete_actions")
MEMORY = "recurrent_out"


def load(path: Path, sampling_seed: int | None = None) -> Model:
    """Loads an ONNX model, which is what a game ships with.

    The returned function takes the model's most likely actions. With a `sampling_seed`, it samples them instead.
    """
    continuous, discrete = MOST_LIKELY
    if sampling_seed is not None:
        continuous, discrete = SAMPLED
        onnxruntime.set_seed(sampling_seed)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    inputs = {node.name: node.shape for node in session.get_inputs()}
    outputs = [node.name for node in session.get_outputs() if node.name in (continuous, discrete, MEMORY)]
    memories: dict[int, Any] = {}  # by agent id. An episode starts with a blank memory.

    def act(decision_steps: Any, lengths: list[int]) -> ActionTuple:
        feed = {f"obs_{number}": sensor for number, sensor in enumerate(decision_steps.obs)}
        if "action_masks" in inputs:
            feed["action_masks"] = 1 - np.concatenate(decision_steps.action_mask, axis=1).astype(np.float32)
        if "recurrent_in" in inputs:
            blank = np.zeros(inputs["recurrent_in"][1:], np.float32)
            kept = [
                memories[agent] if length else blank
                for agent, length in zip(decision_steps.agent_id, lengths, strict=True)
            ]
            feed["recurrent_in"] = np.stack(kept)
        answer = dict(zip(outputs, session.run(outputs, {name: feed[name] for name in inputs}), strict=True))
        memories.update(zip(decision_steps.agent_id, answer.get(MEMORY, ()), strict=False))
        return ActionTuple(answer.get(continuous), answer.get(discrete))

    return act
