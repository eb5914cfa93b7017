"""The jobs of a command, and the two schedulers that run them: Snakemake, and a pool over core slots."""
