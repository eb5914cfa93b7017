"""Everything that depends on the operating system: cores, locks, signals and processes."""
