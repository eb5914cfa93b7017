# Each run and each evaluation is one Slurm job. `mlagents-bench run --slurm` uses this profile; see docs/clusters.md.
executor: slurm
jobs: 16
# A cancelled job is one failed run, and the others go on.
keep-going: true
# A receipt may take this long to show on a shared file system.
latency-wait: 60
# A second try would find the first one's folder. The next command tries a failed run again.
slurm-no-requeue: true
# Tells the planner that runs will not use this host's cores.
config:
  - slurm=true
