"""ML-Agents' own trainer, with another path for the data. It imports nothing from mlagents-bench."""
