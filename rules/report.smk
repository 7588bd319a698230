for name in [*plan.outputs, "harvest"]:

    rule:
        name:
            name
        input:
            output_files(name),
            lambda wildcards, name=name: evidence(name),


rule draw_table:
    input:
        needed_records,
    output:
        md=f"{TABLE}.md",
        tex=f"{TABLE}.tex",
        csv=f"{TABLE}.csv",
    log:
        f"{LOGS}/draw_table/{{target}}.log",
    wildcard_constraints:
        target=one_of([*plan.config.tables, *plan.config.examples, *plan.config.claims]),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(output_arguments),
        records=record_files,
        finished=finished_records,
        code=code_of("draw_table"),
    shell:
        step("draw_table", outputs="md tex csv") + " --records {params.records:q}"


rule draw_figure:
    input:
        needed_records,
    output:
        pdf=f"{FIGURE}.pdf",
        png=f"{FIGURE}.png",
        csv=f"{TABLE}.csv",
    log:
        f"{LOGS}/draw_figure/{{target}}.log",
    wildcard_constraints:
        target=one_of(plan.config.figures),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(output_arguments),
        records=record_files,
        finished=finished_records,
        code=code_of("draw_figure"),
    shell:
        step("draw_figure", outputs="pdf png csv") + " --records {params.records:q}"


rule report:
    """One HTML page with every output. As the only target, it shows the runs finished so far."""
    input:
        report_inputs,
    output:
        page=REPORT,
    log:
        f"{LOGS}/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        contents=tracked(report_contents),
        settings=untracked(report_arguments),
        finished=report_sources,
        code=code_of("write_report"),
    shell:
        step("write_report", outputs="page")
