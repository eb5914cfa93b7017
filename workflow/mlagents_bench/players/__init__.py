"""Finds the player that a study names, and builds it if the study gives its sources."""
