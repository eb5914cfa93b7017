"""Serves a Gymnasium or PettingZoo environment over the ML-Agents protocol.

`source` makes the copies of the environment, and `games` gives each API the same form. `roster` sorts the agents into
behaviors and teams, `spaces` and `masks` convert their values, and `bridge` is the loop that joins all this.
"""


class Refused(Exception):
    """The environment cannot be served as it is declared. The arguments are the cause and the fix."""
