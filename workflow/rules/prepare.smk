# Needs the pins and the players' sources. Makes the image and the players, and tries each player once.


rule image:
    output:
        ".batches/{batch}/image.done",
    localrule: True
    threads: batch.threads(workflow)
    params:
        job=JOB,
    shell:
        "{params.job} image {output:q} $PPID"


rule player:
    output:
        ".batches/{batch}/player-{digest}.done",
    priority: 1
    localrule: True
    threads: batch.threads(workflow)
    params:
        job=JOB,
    shell:
        "{params.job} player {output:q} $PPID"


rule probe:
    input:
        image=rules.image.output,
        players=expand(rules.player.output, digest=batch.players, allow_missing=True),
    output:
        ".batches/{batch}/probe.done",
    localrule: True
    params:
        job=JOB,
    shell:
        "{params.job} probe {output:q} $PPID"
