"""What the trainer sets through side channels: engine settings and environment parameters."""

import random
import struct
import uuid
from collections.abc import Callable
from functools import partial

ENGINE_CHANNEL = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
PARAMETER_CHANNEL = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
RESOLUTION, TIME_SCALE, CAPTURE_FRAME_RATE = 0, 2, 4
CONSTANT = 0
UNIFORM, GAUSSIAN = 0, 1


class Settings:
    """Quality level and target frame rate are ignored: there is one quality, and this player never sleeps."""

    def __init__(self) -> None:
        self.size = (84, 84)
        self.time_scale = 1.0
        self.capture_frame_rate = 60
        self._parameters: dict[str, Callable[[], float]] = {}

    def parameter(self, name: str, default: float) -> float:
        return self._parameters[name]() if name in self._parameters else default

    def receive(self, messages: bytes) -> None:
        while messages:
            channel, length = struct.unpack_from("<16si", messages)
            payload, messages = messages[20 : 20 + length], messages[20 + length :]
            if channel == ENGINE_CHANNEL:
                self._set_engine(payload)
            elif channel == PARAMETER_CHANNEL:
                (name_length,) = struct.unpack_from("<i", payload)
                self._parameters[payload[4 : 4 + name_length].decode()] = _sampler(payload[4 + name_length :])

    def _set_engine(self, payload: bytes) -> None:
        (kind,) = struct.unpack_from("<i", payload)
        if kind == RESOLUTION:
            self.size = struct.unpack_from("<ii", payload, 4)
        elif kind == TIME_SCALE:
            self.time_scale = max(1.0, *struct.unpack_from("<f", payload, 4))  # Unity raises it to 1 as well
        elif kind == CAPTURE_FRAME_RATE:
            (self.capture_frame_rate,) = struct.unpack_from("<i", payload, 4)


def _sampler(payload: bytes) -> Callable[[], float]:
    if struct.unpack_from("<i", payload) == (CONSTANT,):
        return partial(float, *struct.unpack_from("<f", payload, 4))
    seed, kind = struct.unpack_from("<ii", payload, 4)
    generator = random.Random(seed)
    if kind in (UNIFORM, GAUSSIAN):
        return partial(generator.uniform if kind == UNIFORM else generator.gauss, *struct.unpack("<ff", payload[12:]))
    ranges = list(struct.iter_unpack("<ff", payload[16:]))
    widths = [high - low for low, high in ranges]
    return lambda: generator.uniform(*generator.choices(ranges, widths)[0])
