# ---- The target `completion`: filled cells against people's answers -------------------------------


rule backtest_cells:
    input:
        unpack(lambda w: paths.filler_pins(filling_model(w))),
        manifest=f"{paths.data}/manifest.json",
    output:
        outcomes=f"{paths.completion}/backtest.parquet",
        summary=f"{paths.completion}/backtest.json",
    log:
        f"{paths.scored_logs}/backtest_cells/{COMPLETION_NAME}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **filling_requests(budget.backtest),
    params:
        **filling_step("backtest_cells"),
    shell:
        STEP


rule fill_cells:
    input:
        unpack(lambda w: paths.filler_pins(filling_model(w))),
        manifest=f"{paths.data}/manifest.json",
        backtest=f"{paths.completion}/backtest.json",
    output:
        candidates=f"{paths.completion}/{paths.fill_shard}/candidates.parquet",
        summary=f"{paths.completion}/{paths.fill_shard}/answering.json",
    log:
        f"{paths.scored_logs}/fill_cells/{COMPLETION_NAME}/{paths.fill_shard}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **filling_requests(budget.filling),
    params:
        **filling_step("fill_cells", shard=SHARD),
    shell:
        STEP


rule join_filled:
    input:
        shards=paths.of_fill_shards(paths.completion, "candidates.parquet"),
        summaries=paths.of_fill_shards(paths.completion, "answering.json"),
    output:
        joined=f"{paths.completion}/candidates.parquet",
        summary=f"{paths.completion}/answering.json",
    log:
        f"{paths.scored_logs}/join_filled/{COMPLETION_NAME}.log",
    wildcard_constraints:
        system=variants_that("fill", "fill_with_docs"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("join_shards"),
    shell:
        STEP


rule audit_cells:
    input:
        unpack(lambda w: paths.filler_pins(w.model)),
        manifest=f"{paths.data}/manifest.json",
    output:
        candidates=f"{paths.completion}/candidates.parquet",
        summary=f"{paths.completion}/answering.json",
    log:
        f"{paths.scored_logs}/audit_cells/{COMPLETION_NAME}.log",
    wildcard_constraints:
        system=variants_that("audit"),
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **filling_requests(budget.audit),
    params:
        **filling_step("audit_cells", errors=plan.config.completion.planted_errors),
    shell:
        STEP


use rule audit_cells as read_best_passage with:
    log:
        f"{paths.scored_logs}/read_best_passage/{COMPLETION_NAME}.log",
    wildcard_constraints:
        system=variants_that("best_passage"),
    resources:
        **filling_requests(budget.filling),
    params:
        **filling_step("read_best_passage"),


rule fill_without_model:
    input:
        manifest=f"{paths.data}/manifest.json",
    output:
        candidates=f"{paths.completion}/candidates.parquet",
        summary=f"{paths.completion}/answering.json",
    log:
        f"{paths.scored_logs}/fill_without_model/{COMPLETION_NAME}.log",
    wildcard_constraints:
        system=variants_that("commonest", "similar_row", "random_forest"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "fill_without_model",
            paths=RAW_FILES,
            task=lambda w: plan.task(w.dataset),
            method=by_run(lambda run: plan.completion_variant(run).method),
        ),
    shell:
        STEP


rule record_completion:
    input:
        unpack(by_run(paths.of_backtest)),
        manifest=f"{paths.data}/manifest.json",
        candidates=f"{paths.completion}/candidates.parquet",
        answering=f"{paths.completion}/answering.json",
    output:
        record=f"{paths.completion}/record.json",
        answers=f"{paths.completion}/answers.parquet",
        scores=f"{paths.completion}/scores.parquet",
    log:
        f"{paths.scored_logs}/record_completion/{COMPLETION_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "record_completion",
            paths=RAW_FILES,
            task=lambda w: plan.task(w.dataset),
            identity=by_run(lambda run: run._asdict()),
            settings=by_run(plan.effective_settings),
            backtest=None,  # Unless these two are among the inputs.
            outcomes=None,
        ),
    shell:
        STEP


# ---- The target `fill`: a dataset's real gaps -----------------------------------------------------


rule fill:
    """Candidates for the real gaps of the datasets that your config adds, or that `only` names."""
    input:
        filled_files,


use rule backtest_cells as backtest_gaps with:
    output:
        outcomes=f"{paths.filled}/backtest.parquet",
        summary=f"{paths.filled}/backtest.json",
    log:
        f"{paths.logs}/backtest_gaps/{{dataset}}.log",
    params:
        **filling_step("backtest_cells", real_gaps=True),


use rule fill_cells as fill_gaps with:
    input:
        unpack(lambda w: paths.filler_pins(filling_model(w))),
        manifest=f"{paths.data}/manifest.json",
        backtest=f"{paths.filled}/backtest.json",
    output:
        candidates=f"{paths.filled}/{paths.fill_shard}/candidates.parquet",
        summary=f"{paths.filled}/{paths.fill_shard}/answering.json",
    log:
        f"{paths.logs}/fill_gaps/{{dataset}}/{paths.fill_shard}.log",
    params:
        **filling_step("fill_cells", real_gaps=True, shard=SHARD),


rule keep_filled:
    input:
        shards=paths.of_fill_shards(paths.filled, "candidates.parquet"),
        summaries=paths.of_fill_shards(paths.filled, "answering.json"),
    output:
        filled=f"{paths.filled}.parquet",
    log:
        f"{paths.logs}/keep_filled/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "keep_filled",
            paths=RAW_FILES,
            task=lambda w: plan.task(w.dataset, real_gaps=True),
            min_confidence=plan.config.fill.min_confidence,
        ),
    shell:
        STEP
