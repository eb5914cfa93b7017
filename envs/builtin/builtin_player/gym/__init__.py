"""Serves a Gymnasium environment over the ML-Agents protocol."""


class Refused(Exception):
    """The environment cannot be served as it is declared. The arguments are the cause and the fix."""
