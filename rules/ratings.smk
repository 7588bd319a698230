rule draw_rating_tasks:
    input:
        needed_records,
    output:
        tasks=paths.rating_tasks,
    log:
        f"{paths.scored_logs}/draw_rating_tasks/{{target}}.log",
    wildcard_constraints:
        target=outputs_of(Rated),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **drawing_step("draw_rating_tasks"),
    shell:
        STEP


rule draw_ratings:
    input:
        needed_records,
        tasks=paths.rating_tasks,
        # `ckbc review rate` writes it. As an output, Snakemake would delete people's work.
        store=lambda w: list(filter(os.path.exists, [paths.rating_store.format(**w)])),
    output:
        **reported(paths.table_files(), "Tables"),
    log:
        f"{paths.scored_logs}/draw_ratings/{{target}}.log",
    wildcard_constraints:
        target=outputs_of(Rated),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **drawing_step(
            "draw_output",
            # A rating given while the table is being drawn is older than the table, and not in it.
            rated=lambda w: mtimes([paths.rating_store.format(**w)]),
        ),
    shell:
        STEP
