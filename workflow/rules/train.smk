# Needs the image and the players. Makes one run's folder for each job, in the planner's shuffled order.


rule train:
    input:
        probe=rules.probe.output,
    output:
        ".batches/{batch}/run-{number}.done",
    priority: lambda wildcards: -int(wildcards.number)
    # One run at a time. The cores that a run really gets are leased by the job, whatever Snakemake counts.
    threads: workflow.cores
    shell:
        "{JOB} train {output:q} $PPID"
