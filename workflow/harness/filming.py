"""Films random actions, and then a run's models: animation-spec.json in, two WebP files or a reason out."""

import os
from collections.abc import Generator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from mlagents_envs.base_env import ActionTuple
from PIL import Image, ImageGrab

from harness import gym, trainers
from harness.contract import ANIMATION_SPEC, CLIPS, NO_ANIMATION, Launch, Play
from harness.episodes import Model, Tally
from harness.job import Failure, read
from harness.loopback import listen_on_loopback
from harness.players import Player, behavior_name
from harness.system.launching import player_launcher, start_display
from harness.system.ports import free_ports

FRAMES, PER_SECOND = 70, 10
MOST_STEPS = 350  # a game may decide several times in a frame, or stand still
SCREEN, SHOWN = (640, 480), (480, 360)


def film(launch: Launch) -> None:
    asked = read(ANIMATION_SPEC, Play)
    folder, player = Path.cwd(), Path(launch.player).parent
    pulse = os.dup(1)  # the launcher reads our output, and gives up on a job that is silent for long
    os.dup2(2, 1)  # what an environment prints goes to the log
    try:
        load = trainers.model_module(launch.trainer).load
        models = {name: load(Path(launch.files[path])) for name, path in (asked.models or {}).items()}
        if not (scene := gym.scene_of(player)):
            listen_on_loopback()
            start_display(*SCREEN)
        for name, playing in zip(CLIPS, ({}, models), strict=True):
            frames = _of_gymnasium(launch, scene, asked, playing) if scene else _of_screen(launch, asked, playing)
            with closing(frames):
                _save(folder / name, [_shrunk(frame, pulse) for frame in islice(frames, FRAMES)])
    except Exception as error:  # a user's own code draws here, and no result depends on it
        own = isinstance(error, Failure)
        (folder / NO_ANIMATION).write_text(str(error) if own else f"{type(error).__name__}: {error}", "utf-8")
        if not own:
            raise


def _at_random(spec: Any) -> Model:
    generator = np.random.default_rng(0)

    def act(asking: Any, _: list[int]) -> ActionTuple:
        masks = asking.action_mask or [np.zeros((len(asking), size), bool) for size in spec.discrete_branches]
        discrete = np.array([np.argmax(generator.random(mask.shape) - mask, axis=1) for mask in masks]).T
        continuous = generator.uniform(-1, 1, (len(asking), spec.continuous_size))
        return ActionTuple(continuous, discrete if masks else None)

    return act


def _of_gymnasium(
    launch: Launch, scene: dict[str, Any], asked: Play, models: Mapping[str, Model]
) -> Generator[Image.Image, None, None]:
    from harness.gym_drawing import Drawn

    with closing(Drawn(launch, scene, asked.seed or 0)) as drawn:
        model = models.get(scene["behavior"]) or _at_random(drawn.action_spec)
        while True:
            yield Image.fromarray(drawn.picture())
            for _ in range(max(1, round(drawn.steps_per_second / PER_SECOND))):
                drawn.step(model)


def _of_screen(launch: Launch, asked: Play, models: Mapping[str, Model]) -> Generator[Image.Image, None, None]:
    """The player waits for our actions, so what the screen shows meanwhile is whole."""
    engine = asked.settings["engine_settings"] | dict(zip(("width", "height"), SCREEN, strict=True))
    engine |= {"no_graphics": False, "capture_frame_rate": PER_SECOND}
    settings, playing, last = asked.settings | {"engine_settings": engine}, dict[str, tuple[Tally, Model]](), b""
    with (
        free_ports(1) as port,
        closing(Player(player_launcher(launch.player), port, asked.seed or 0, settings)) as game,
    ):
        game.begin()
        for _ in range(MOST_STEPS):
            for name, spec in game.behavior_specs.items():
                if name not in playing:
                    model = models.get(behavior_name(name)) or _at_random(spec.action_spec)
                    playing[name] = Tally(MOST_STEPS, MOST_STEPS, spec.action_spec), model
                tally, model = playing[name]
                asking, ended = game.get_steps(name)
                if actions := tally.advance(asking, ended, model)[0]:
                    game.set_actions(name, actions)
            game.step()
            frame = ImageGrab.grab(xdisplay=os.environ["DISPLAY"])
            if last != (last := frame.tobytes()) and frame.getbbox():
                yield frame


def _shrunk(frame: Image.Image, pulse: int) -> Image.Image:
    os.write(pulse, b"\n")
    frame.thumbnail(SHOWN, Image.Resampling.BILINEAR)
    return frame


def _save(path: Path, frames: list[Image.Image]) -> None:
    if not frames:
        raise Failure("the player drew nothing")
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=1000 // PER_SECOND, quality=60, method=1)
