"""Plays a model that ML-Agents has exported. It needs no PyTorch."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from mlagents_envs.base_env import ActionTuple

from harness.episodes import Model


def load(path: Path) -> Model:
    """The exported model, which is what a game ships with, taking its most likely action."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    inputs = {node.name: node.shape for node in session.get_inputs()}
    wanted = ("deterministic_continuous_actions", "deterministic_discrete_actions", "recurrent_out")
    outputs = [node.name for node in session.get_outputs() if node.name in wanted]
    memories: dict[int, Any] = {}

    def act(asking: Any, lengths: list[int]) -> ActionTuple:
        feed = {f"obs_{number}": sensor for number, sensor in enumerate(asking.obs)}
        if "action_masks" in inputs:
            feed["action_masks"] = 1 - np.concatenate(asking.action_mask, axis=1).astype(np.float32)
        if "recurrent_in" in inputs:
            blank = np.zeros(inputs["recurrent_in"][1:], np.float32)
            kept = [
                memories[agent] if length else blank for agent, length in zip(asking.agent_id, lengths, strict=True)
            ]
            feed["recurrent_in"] = np.stack(kept)
        answer = dict(zip(outputs, session.run(outputs, {name: feed[name] for name in inputs}), strict=True))
        memories.update(zip(asking.agent_id, answer.get("recurrent_out", ()), strict=False))
        return ActionTuple(answer.get(wanted[0]), answer.get(wanted[1]))

    return act
