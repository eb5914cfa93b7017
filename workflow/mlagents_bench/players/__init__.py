"""Players: finding the one that a study names, and building it where we have its sources."""
