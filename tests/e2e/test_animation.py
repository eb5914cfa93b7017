"""The trained agent is filmed beside random actions, and nothing depends on that."""

import numpy as np
import pytest
from PIL import Image, ImageSequence

from linux_support import left_running
from mlagents_bench import store
from mlagents_bench.store import animation
from support import OWN, cli, gymnasium, table

KEYS = {"goal": {"reward": 9}, "budget": {"steps": 20_000}, "defaults": {"areas": 8, "accelerate": True}}


def brightness(clip):
    """Over its length: alike frames are stored as one."""
    with Image.open(clip) as image:
        pairs = [(np.mean(frame.convert("L")) / 255, frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    values, durations = zip(*pairs, strict=True)
    assert sum(durations) == 7000
    return np.average(values, weights=durations)


def test_the_trained_clip_shows_the_model_and_is_published(tmp_path, local_stack):
    gymnasium(tmp_path, {"gymnasium": f"{OWN}:Lamps"}, **KEYS)
    output = cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    assert output.index("reached the goal") < output.index("Filming")
    untrained, trained = map(brightness, animation.clips(tmp_path / "results" / "study"))
    assert 0.3 < untrained < 0.7 and trained > 0.95
    assert not left_running(tmp_path / "results", "local")
    cli(tmp_path, "publish", "--to", "site", "--with-footage")
    for page in (tmp_path / "results" / store.REPORT, tmp_path / "site" / "study" / "index.html"):
        assert page.read_text().count("data:image/webp") == 2
    assert {path.suffix for path in (tmp_path / "site" / "study" / "animation").iterdir()} == {".webp", ".json"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"gymnasium": f"{OWN}:Guess"}, "the environment has no rgb_array among its render_modes"),
        ({"gymnasium": f"{OWN}:Lamps", "arguments": {"fault": True}}, "AssertionError: no &lt;brush&gt;"),
    ],
)
def test_an_environment_that_cannot_draw_costs_only_the_animation(tmp_path, local_stack, environment, reason):
    gymnasium(tmp_path, environment, **KEYS)
    cli(tmp_path, "run", "study.yaml", "--runtime", "local")
    assert table(tmp_path)["outcome"].tolist() == ["reached"]
    assert f"There is no animation: {reason}." in (tmp_path / "results" / store.REPORT).read_text()
