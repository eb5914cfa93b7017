# Needs the runs, failed ones too. Makes each study's tables, and the report on the whole results folder.


rule tables:
    input:
        runs=expand(rules.train.output, number=batch.runs, allow_missing=True),
        evaluations=expand(rules.evaluate.output, number=batch.evaluations, allow_missing=True),
    output:
        ".batches/{batch}/tables.done",
    localrule: True
    params:
        job=JOB,
    shell:
        "{params.job} tables {output:q} $PPID"


rule report:
    input:
        tables=rules.tables.output,
    output:
        ".batches/{batch}/report.done",
    localrule: True
    params:
        job=JOB,
    shell:
        "{params.job} report {output:q} $PPID"
