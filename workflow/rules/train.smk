# Needs the image and the players. Makes one run's folder for each job, in the planner's shuffled order,
# and then lets the saved models play.


rule train:
    input:
        probe=rules.probe.output,
    output:
        ".batches/{batch}/run-{number}.done",
    priority: lambda wildcards: -int(wildcards.number)
    # The cores that a run really gets are leased by the job, whatever Snakemake counts.
    threads: batch.threads(workflow)
    resources:
        **batch.run_resources,
    params:
        job=JOB,
    shell:
        "{params.job} train {output:q} $PPID"


rule evaluate:
    input:
        probe=rules.probe.output,
        trained=batch.run_before,
    output:
        ".batches/{batch}/evaluation-{number}.done",
    priority: lambda wildcards: -len(batch.runs) - int(wildcards.number)
    threads: batch.threads(workflow)
    resources:
        **slurm.FOR_EVALUATION,
    params:
        job=JOB,
    shell:
        "{params.job} evaluate {output:q} $PPID"
