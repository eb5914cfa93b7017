usage:
  mandatory-flags:
    desc: >-
      None. The workflow starts its own containers and reads the mlagents-bench package,
      so install that beside Snakemake; a checkout's `make setup` does both.
  software-stack-deployment:
    conda: false
    apptainer: false
    apptainer+conda: false
  report: true
