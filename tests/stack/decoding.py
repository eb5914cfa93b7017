"""Usage: decoding.py. Gives seeded random messages, many with faulty sensors, to both trainers' decoders.

Prints how often each verdict came up, as "stock's verdict, mlagents-fast's verdict".
"""

import json
import math
import random
from collections import Counter

import numpy as np
from mlagents_envs.base_env import ActionSpec, BehaviorSpec, ObservationSpec
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.exception import UnityObservationException
from mlagents_envs.rpc_utils import steps_from_proto

from mlagents_fast import wire
from mlagents_fast.layout import Layout

SHAPES = [(0,), (3,), (8,), (12,), (3, 4), (4, 3), (1, 3, 4), (1, 4, 3), (3, 2, 2)]


def sensors_of_another_prefab(shapes):
    changed = list(shapes)
    how = random.choice(["reorder", "replace", "drop"])
    if how == "reorder":
        random.shuffle(changed)
    elif how == "replace":
        changed[random.randrange(len(changed))] = random.choice(SHAPES)
    else:
        changed.pop(random.randrange(len(changed)))
    return changed


def verdicts():
    shapes = random.sample(SHAPES[1:], 1) + random.choices(SHAPES, k=random.randrange(3))
    spec = BehaviorSpec([ObservationSpec(shape, (), None, "") for shape in shapes], ActionSpec(1, ()))
    message = UnityMessageProto()
    infos = message.unity_output.rl_output.agentInfos["A"].value
    for agent in range(random.randint(1, 4)):
        info = infos.add(id=agent, done=random.random() < 0.3)
        for shape in sensors_of_another_prefab(shapes) if random.random() < 0.3 else shapes:
            info.observations.add(shape=shape).float_data.data.extend(random.random() for _ in range(math.prod(shape)))
    try:
        stock = steps_from_proto(infos, spec)
    except (UnityObservationException, IndexError):
        stock = None
    try:
        retyped = wire.Message.FromString(message.SerializeToString())
        fast = wire.decode(retyped.unity_output.rl_output.agentInfos["A"].value, Layout(spec))
    except wire.Odd:
        fast = None
    if stock and fast:
        for theirs, ours in zip(stock, fast, strict=True):
            if len(theirs):
                assert all(map(np.array_equal, theirs.obs, Layout(spec).observations(ours.observations)))
    return ", ".join("read" if result else "refused" for result in (stock, fast))


random.seed(1)
print(json.dumps(Counter(verdicts() for _ in range(2000))))
