# Needs the images and the players. Makes one run's folder for each job, in the planner's shuffled order,
# and then lets the saved models play.


rule train:
    """Its receipt holds the name of the run's folder."""
    input:
        probe=bench.probe("train"),
    output:
        bench.root / "{study}/runs/{configuration}/seed{seed}.done",
    wildcard_constraints:
        study=bench.studies,
    priority: bench.priority("train")
    # The cores that a run really gets are leased by the job, whatever Snakemake counts.
    threads: bench.threads
    resources:
        **bench.run_resources,
    params:
        command=bench.command("train"),
    shell:
        "{params.command} $PPID {output:q}"


rule evaluate:
    input:
        probe=bench.probe("evaluate"),
        run=bench.outputs("train"),
    output:
        bench.root / "{study}/runs/{configuration}/seed{seed}.evaluated",
    wildcard_constraints:
        study=bench.studies,
    priority: bench.priority("evaluate")
    threads: bench.threads
    resources:
        **slurm.FOR_EVALUATION,
    params:
        command=bench.command("evaluate"),
    shell:
        "{params.command} $PPID {output:q}"
