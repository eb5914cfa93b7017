"""The collect stage: from run folders to the table of runs and the table of scalars."""
