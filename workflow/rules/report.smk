# Needs the runs, failed ones too. Makes each study's tables, and the report on the whole results folder.
# update() keeps Snakemake from deleting them first: they may be all that is left of a run.


rule tables:
    input:
        runs=bench.outputs("train"),
        evaluations=bench.outputs("evaluate"),
    output:
        summary=report(update(bench.root / "{study}/summary.csv"), category="{study}"),
        runs=report(update(bench.root / "{study}/runs.csv"), category="{study}"),
        runs_parquet=update(bench.root / "{study}/runs.parquet"),
        scalars=update(bench.root / "{study}/scalars.parquet"),
        manifest=update(bench.root / "{study}/study.json"),
        analysis=update(bench.root / "{study}/analysis.json"),
    wildcard_constraints:
        study=bench.studies,
    localrule: True
    params:
        command=bench.command("tables"),
    shell:
        "{params.command} $PPID {output:q}"


rule report:
    input:
        tables=bench.outputs("tables"),
    output:
        page=report(update(bench.root / "report/index.html"), category="Report"),
        summary=update(bench.root / "report/summary.md"),
    localrule: True
    params:
        command=bench.command("report"),
    shell:
        "{params.command} $PPID {output:q}"
