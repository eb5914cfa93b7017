"""The work of one job on this host: probing a player, training a run, or evaluating its models."""
