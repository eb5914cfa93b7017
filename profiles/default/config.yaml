# For plain `snakemake`. With these, the same command carries on after a kill.
# The results folder has a lock of its own, which dies with its holder.
nolock: true
rerun-incomplete: true
scheduler: greedy
