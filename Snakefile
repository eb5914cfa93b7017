configfile: "config/config.yaml"


include: "workflow/Snakefile"


# Snakemake takes its default target from this file alone: with only the include, it would do nothing and exit 0.
rule default:
    default_target: True
    input:
        rules.all.output,
    localrule: True
