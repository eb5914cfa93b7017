"""Collects experience: steps the players, chooses their actions, and stores the steps in arrays."""
