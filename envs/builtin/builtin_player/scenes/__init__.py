"""The example scenes. Each reads its constants from the file that its Unity twin reads."""

from builtin_player.scenes.base import Scene
from builtin_player.scenes.rollerball import RollerBall
from builtin_player.scenes.sidescroller import SideScroller

SCENES: dict[str, type[Scene]] = {"rollerball": RollerBall, "sidescroller": SideScroller}
