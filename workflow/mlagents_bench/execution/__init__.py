"""The train stage, on the host: starts each job in its runtime and follows it."""
