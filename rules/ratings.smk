RATING_TASKS = f"{RESULTS}/ratings/{{target}}.json"
# `ckbc review rate` writes it. As an output, Snakemake would delete people's work.
RATING_STORE = f"{RESULTS}/ratings/{{target}}.sqlite"


rule draw_rating_tasks:
    input:
        needed_records,
    output:
        tasks=RATING_TASKS,
    log:
        f"{LOGS}/draw_rating_tasks/{{target}}.log",
    wildcard_constraints:
        target=one_of(plan.config.ratings),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(output_arguments),
        records=record_files,
        finished=finished_records,
        code=code_of("draw_rating_tasks"),
    shell:
        step("draw_rating_tasks", outputs="tasks") + " --records {params.records:q}"


rule draw_ratings:
    input:
        needed_records,
        tasks=RATING_TASKS,
        store=rating_store,
    output:
        md=f"{TABLE}.md",
        tex=f"{TABLE}.tex",
        csv=f"{TABLE}.csv",
    log:
        f"{LOGS}/draw_ratings/{{target}}.log",
    wildcard_constraints:
        target=one_of(plan.config.ratings),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(output_arguments),
        records=record_files,
        finished=finished_records,
        # A rating given while the table is being drawn is older than the table, and not in it.
        rated=lambda wildcards: list(map(os.path.getmtime, rating_store(wildcards))),
        code=code_of("draw_ratings"),
    shell:
        step("draw_ratings", "tasks store", "md tex csv") + " --records {params.records:q}"
