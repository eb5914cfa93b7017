"""Exchanges messages with the players: the gRPC server, the wire format, and each player's process."""
