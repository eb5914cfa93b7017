"""Saved models against a fixed opponent."""

import json
import shutil

import pytest

from linux_support import in_stack
from support import MATCH, cli, matching, table, write

ALONE, PAIR = [[1, 0]], [[1, 7], [2, 7]]


def test_a_game_ends_as_it_does_for_the_elo(local_stack):
    cases = {
        "win, loss, draw": [(ALONE, []), (ALONE, [[1, 1, 0, 0]]), (ALONE, [[1, -1, 0, 0]]), ([], [[1, 0, 0, 0]])],
        "interrupted": [(ALONE, []), ([], [[1, 1, 0, 1]])],
        "a group has one game": [
            (PAIR, []),
            (PAIR, [[1, 0, 1, 0], [2, 0, 1, 0]]),
            ([], [[1, 0, -1, 0], [2, 0, -1, 0]]),
        ],
        "a death decides nothing": [(PAIR, []), ([[2, 7]], [[1, -1, 0, 0]]), ([], [[2, 0, 1, 0]])],
        "a birth starts no game": [(PAIR[:1], []), (PAIR, []), ([[2, 7]], [[1, -1, 0, 0]]), ([], [[2, 0, 1, 0]])],
    }
    cases = {name: {"steps": steps} for name, steps in cases.items()}
    cases["cut"] = {"steps": [(ALONE, [])] * 3 + [([], [[1, 1, 0, 0]])], "max_steps": 2}
    cases["the first to start counts"] = {"steps": [([[1, 0], [2, 0]], []), (ALONE, [[2, 1, 0, 0]])], "wanted": 1}
    assert in_stack("matches.py", json.dumps(cases)) == {
        "win, loss, draw": [1, -1, 0],
        "interrupted": [0],
        "a group has one game": [1, -1],
        "a death decides nothing": [1],
        "a birth starts no game": [1],
        "cut": [0],
        "the first to start counts": [None],
    }


@pytest.mark.slow
def test_each_kind_of_opponent_in_docker(tmp_path, docker_image):
    def run(opponent, status=0):
        keys = {"evaluation": {"episodes": 10, "opponent": opponent}, "require": {"win_rate": 0.9}}
        keys |= {"defaults": {"areas": 8, "player_args": ["--teams", "2"]}, "budget": {"steps": 3000}}
        matching(tmp_path, settings={"behaviors": {"Match": MATCH | {"self_play": {}}}}, **keys)
        cli(tmp_path, "run", "study.yaml", status=status)
        return table(tmp_path).iloc[0]

    first = run("untrained")
    assert (first["eval_wins"], first["requirement_met"]) == (10, True)
    shutil.copy(tmp_path / "results" / first["model"], tmp_path / "rival.onnx")
    second = run("rival.onnx")
    assert (second["eval_wins"], second["batch"]) == (10, first["batch"])
    write(tmp_path / "rival.onnx", "not a model")
    assert "the opponent" in run("rival.onnx", status=1)["eval_failure"]
