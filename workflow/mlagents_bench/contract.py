"""The harness's contract. In a wheel, that file itself stands here, so no package called `harness` is installed."""

from harness.contract import *  # noqa: F403
