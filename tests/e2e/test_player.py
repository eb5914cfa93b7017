"""The built-in player, from outside, through mlagents_envs.UnityEnvironment."""

import json

import numpy as np
import pytest

from linux_support import in_stack
from mlagents_bench import assets

pytestmark = pytest.mark.usefixtures("local_stack")


def play(scene, policy, steps, **options):
    where = {"player": str(assets.BUILTIN_PLAYER / "player"), "scene": str(assets.SCENES / f"{scene}.json")}
    return in_stack("play.py", json.dumps(where | {"policy": policy, "steps": steps} | options))


def test_rollerball_is_won_in_every_area_in_local_coordinates():
    game = play("rollerball", "seek", 100, areas=9)
    seen = np.array(game["seen"])
    assert (game["name"], game["shape"], seen.shape) == ("RollerBall?team=0", [8, 2], (100, 9, 8))
    assert np.abs(seen[:, :, [0, 2]]).max() <= 4
    assert np.abs(seen[:, :, [3, 5]]).max() < 6
    assert len(game["ends"]) > 50
    assert {reward for reward, _ in game["ends"]} == {1}
    assert all(np.linalg.norm(np.subtract(last[:3], last[3:6])) < 1.42 for _, last in game["ends"])
    assert game["after_reset"] == [9, 0]


def test_the_ball_rolls_like_a_solid_sphere_and_falls_off():
    game = play("rollerball", "push", 30, parameters={"reach": 0})
    assert game["seen"][1][0][6] == pytest.approx(5 / 7 * 10 * 0.2, rel=0.05)
    assert {reward for reward, _ in game["ends"]} == {0}
    assert all(last[4] < 0 for _, last in game["ends"])


def test_the_seed_decides_the_game_and_the_time_scale_does_not():
    first, again, other = (play("rollerball", "seek", 30, **o)["seen"] for o in ({}, {"time_scale": 1}, {"seed": 2}))
    assert first == again != other


def test_the_side_scroller_is_won_to_the_right_and_lost_to_the_left():
    right, left = (
        play("sidescroller", "right", 80, areas=2),
        play("sidescroller", "left", 40, uniform={"speed": [7, 8]}),
    )
    assert (right["name"], right["shape"]) == ("YousanSideGame?team=0", [6, 1])
    assert right["seen"][0] == [[12, 0.5, 0, 2.5, 0, 0]] * 2
    assert {reward for reward, _ in right["ends"]} == {1}
    assert {reward for reward, _ in left["ends"]} == {0}
    speeds = {round(last[4], 3) for _, last in left["ends"]}
    assert len(speeds) > 1
    assert all(-8 <= speed <= -7 for speed in speeds)


def test_a_long_game_keeps_no_old_positions():
    assert in_stack("positions.py", str(assets.BUILTIN_PLAYER), str(assets.SCENES / "rollerball.json")) < 50
