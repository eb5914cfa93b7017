# Needs the image and the players. Makes one run's folder for each job, in the planner's shuffled order,
# and then lets the saved models play.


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


rule evaluate:
    input:
        probe=rules.probe.output,
        trained=batch.run_before,
    output:
        ".batches/{batch}/evaluation-{number}.done",
    priority: lambda wildcards: -len(batch.runs) - int(wildcards.number)
    threads: workflow.cores
    shell:
        "{JOB} evaluate {output:q} $PPID"
