# What `mlagents-bench run` and plain `snakemake --cores all` train when no study is named.
studies:
  - config/studies/quick.yaml
