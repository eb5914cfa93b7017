"""The collect stage. It reads run folders into the table of runs and the table of scalars."""
