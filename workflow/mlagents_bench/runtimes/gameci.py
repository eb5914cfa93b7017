"""GameCI's Editor images."""

import os

EDITOR = "/opt/unity/Editor/Unity"
SERVICES_CONFIG = "/usr/share/unity3d/config"


def image(version: str) -> str:
    """The `base` module builds Linux players with Mono. MLAGENTS_BENCH_UNITY_IMAGE names another image."""
    return os.environ.get("MLAGENTS_BENCH_UNITY_IMAGE") or f"unityci/editor:ubuntu-{version}-base-3"
