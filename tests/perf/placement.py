"""On an NVIDIA GPU: the rate of mlagents-fast on each device and on those that it chooses, beside mlagents-learn's."""

import re
import statistics
from collections import defaultdict

from accelerator_support import finish_trainer, start_trainer
from mlagents_bench.runtimes import local, stack
from mlagents_bench.system import host
from support import TESTS

ROUNDS = 3
CYCLES = 5  # the rate is taken over the last three, after the first update has set the device up
NETWORKS = {  # its settings, its batch, the steps of an update cycle, and the player's arguments
    "2 layers of 128": ({"hidden_units": 128, "num_layers": 2}, 256, 4096, []),
    "3 layers of 512": ({"hidden_units": 512, "num_layers": 3}, 2048, 8192, []),
    "an 84x84 camera": ({"hidden_units": 128, "num_layers": 2}, 256, 2048, ["--camera"]),
}
COMMANDS = {
    "mlagents-learn": ["stock"],
    "mlagents-fast": ["fast"],
    "mlagents-fast on the CPU": ["fast", "--torch-device=cpu"],
    "mlagents-fast on the GPU": ["fast", "--torch-device=cuda"],
}


def measure(folder, network, command):
    """Returns the steps per second of one run over whole update cycles, and what it logged about its devices."""
    sizes, batch, cycle, player_arguments = NETWORKS[network]
    hyperparameters = {"batch_size": batch, "buffer_size": cycle - 1}  # an update starts once it holds more
    settings = {"trainer_type": "ppo", "network_settings": sizes, "hyperparameters": hyperparameters}
    settings["summary_freq"] = cycle
    flags = ["--force", f"--env={TESTS}/players/constant/player", "--env-args", *player_arguments]
    process = start_trainer(
        folder, *COMMANDS[command], *flags, settings=settings, steps=CYCLES * cycle, stack=stack.CUDA
    )
    status, log, _, _ = finish_trainer(process, folder)
    assert status == 0, log
    seconds = [float(elapsed) for elapsed in re.findall(r"Time Elapsed: ([\d.]+) s", log)]
    return (CYCLES - 2) * cycle / (seconds[CYCLES - 1] - seconds[1]), re.findall(r"mlagents-fast: (.* takes \d.*)", log)


def placement(folder):
    if not host.has_gpu():
        yield "The choice of devices", "not measured, since nvidia-smi lists no GPU", "", None
        return
    local.RUNTIME.prepare(stack.CUDA)
    for network in NETWORKS:
        rates = defaultdict(list)
        for number in range(ROUNDS):
            for command in list(COMMANDS)[:: -1 if number % 2 else 1]:
                rate, choices = measure(folder, network, command)
                rates[command].append(rate)
                yield from ((f"{network}, round {number + 1}", choice, "", None) for choice in choices)
        for command, own in rates.items():
            gains = [ours / stock for ours, stock in zip(own, rates["mlagents-learn"], strict=True)]
            each = ", ".join(f"{gain:.2f}" for gain in gains)
            yield (
                f"{network}, {command}",
                f"{statistics.median(own):,.0f} steps/s; gain in each round: {each}",
                "",
                None,
            )
