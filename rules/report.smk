for name in plan.outputs:

    rule:
        name:
            name
        input:
            target_files(name, [name]),


rule draw_table:
    input:
        needed_records,
    output:
        **reported(paths.table_files(), "Tables"),
    log:
        f"{paths.scored_logs}/draw_table/{{target}}.log",
    wildcard_constraints:
        target=outputs_of(Table | Examples | Claims | Completion),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **drawing_step("draw_output"),
    shell:
        STEP


rule draw_figure:
    input:
        needed_records,
    output:
        **reported(paths.figure_files(), "Figures"),
        csv=reported(paths.table_files(), "Figures")["csv"],
    log:
        f"{paths.scored_logs}/draw_figure/{{target}}.log",
    wildcard_constraints:
        target=outputs_of(Figure),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **drawing_step("draw_output"),
    shell:
        STEP


rule draw_harvest:
    input:
        needed_records,
    output:
        **reported(paths.table_files(), "Tables"),
        **reported(paths.figure_files(), "Figures"),
    log:
        f"{paths.scored_logs}/draw_harvest/{{target}}.log",
    wildcard_constraints:
        target=outputs_of(Harvest),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **drawing_step("draw_output", labelled=lambda w: mtimes([paths.labels])),
    shell:
        STEP


use rule draw_harvest as draw_verification with:
    log:
        f"{paths.scored_logs}/draw_verification/{{target}}.log",
    wildcard_constraints:
        target=outputs_of(Verification),
    localrule: True  # It is not inherited.
    params:
        **drawing_step("draw_output"),


rule report:
    """One HTML page with every output. As the only target, it shows the runs finished so far."""
    input:
        lambda w: (
            [file for name in plan.config.outputs for file in paths.output_files(name)]
            if report_trains()
            else []
        ),
    output:
        page=report(paths.report, category="Report"),
    log:
        f"{paths.scored_logs}/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "write_report",
            config=untracked(WHOLE_CONFIG),
            # The report depends only on the settings that its outputs depend on.
            contents=lambda w: digest(
                [(plan.outputs[name], plan.context(name)) for name in plan.config.outputs]
            ),
            finished=lambda w: mtimes([] if report_trains() else paths.report_sources()),
        ),
    shell:
        STEP
