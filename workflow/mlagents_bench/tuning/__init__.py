"""The commands that decide on their next runs as they go: `tune`, which starts in search.py, and `seeds: auto`."""
