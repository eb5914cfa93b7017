# Needs the pins and the players' sources. Makes the images and the players, and tries each study's players once.


rule image:
    output:
        bench.root / ".workflow/.batches" / bench.batch / "image-{stack}.done",
    localrule: True
    threads: bench.threads
    params:
        command=bench.command("image"),
    shell:
        "{params.command} $PPID {output:q}"


rule player:
    output:
        bench.root / ".workflow/.batches" / bench.batch / "player-{digest}.done",
    priority: 1
    localrule: True
    threads: bench.threads
    params:
        command=bench.command("player"),
    shell:
        "{params.command} $PPID {output:q}"


rule probe:
    input:
        images=bench.outputs("image"),
        players=bench.outputs("player"),
    output:
        bench.root / ".workflow/probes" / bench.batch / "{study}.done",
    localrule: True
    threads: bench.threads
    params:
        command=bench.command("probe"),
    shell:
        "{params.command} $PPID {output:q}"
