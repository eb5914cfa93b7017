"""Usage: as_if_from_gpu.py CHECKPOINT. Saves it again, with its tensors marked as a GPU's. Prints its modules."""

import json
import sys

import torch

state = torch.load(sys.argv[1])
torch.serialization.register_package(0, lambda storage: "cuda:0", lambda storage, location: None)
torch.save(state, sys.argv[1])
print(json.dumps(list(state)))
