"""The names and paths of GameCI's Docker images, which contain a Unity Editor."""

import os

EDITOR = "/opt/unity/Editor/Unity"
SERVICES_CONFIG = "/usr/share/unity3d/config"


def image(version: str) -> str:
    """Names the image for a Unity version. Its `base` variant builds Linux players with Mono."""
    return os.environ.get("MLAGENTS_BENCH_UNITY_IMAGE") or f"unityci/editor:ubuntu-{version}-base-3"
