VERIFIER = plan.config.models[plan.config.verify.model]
VERIFIER_PIN = paths.model_pin.format(model=plan.config.verify.model)
# No output, since Snakemake deletes those before a job.
FEATURE_CACHE = untracked(paths.feature_cache)
VERIFIER_SERVER = untracked(plan.config.server_of(VERIFIER, cache=paths.server_cache))


# ---- A harvest's row that is `verified`: filter, verify, select -----------------------------------


use rule filter_candidates as filter_unverified with:
    output:
        triples=f"{paths.harvest}/unverified.parquet",
        summary=f"{paths.harvest}/unverified.json",
    log:
        f"{paths.scored_logs}/filter_unverified/{HARVEST_NAME}.log",
    wildcard_constraints:
        variant=rows_with("verified"),
    localrule: True  # It is not inherited.


rule verify_candidates:
    input:
        unverified=f"{paths.harvest}/unverified.parquet",
        train=paths.splits["train"],
        dataset=f"{paths.data}/summary.json",
        pretrained=VERIFIER_PIN,
    output:
        confidences=f"{paths.shard}/confidences.parquet",
        summary=f"{paths.shard}/verification.json",
    log:
        f"{paths.scored_logs}/verify_candidates/{HARVEST_NAME}{paths.shard_name}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.confidences), gpu=True),
    params:
        **step(
            "verify_candidates",
            settings=plan.config.verify.settings(),
            **WORDING,
            shard=untracked(lambda w: (w.get("shard", 1), plan.shards)),
            server=VERIFIER_SERVER,
            cache=FEATURE_CACHE,
        ),
    shell:
        STEP


if plan.shards > 1:

    rule join_confidences:
        input:
            shards=by_run(lambda run: paths.of_own_shards(run, "confidences.parquet")),
            summaries=by_run(lambda run: paths.of_own_shards(run, "verification.json")),
        output:
            joined=f"{paths.harvest}/confidences.parquet",
            summary=f"{paths.harvest}/verification.json",
        log:
            f"{paths.scored_logs}/join_confidences/{HARVEST_NAME}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            **step("join_shards"),
        shell:
            STEP


rule select_confident:
    input:
        confidences=f"{paths.harvest}/confidences.parquet",
        verification=f"{paths.harvest}/verification.json",
        filtering=f"{paths.harvest}/unverified.json",
    output:
        triples=f"{paths.harvest}/triples.parquet",
        summary=f"{paths.harvest}/filter.json",
    log:
        f"{paths.scored_logs}/select_confident/{HARVEST_NAME}.log",
    wildcard_constraints:
        variant=rows_with("verified"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("select_confident", settings=by_run(lambda run: plan.harvest_variant(run).verified)),
    shell:
        STEP


# ---- The target `verification`: confidences against labels ----------------------------------------


rule prepare_benchmark:
    input:
        unpack(lambda w: paths.benchmark_inputs(w.dataset)),
        manifest=f"{paths.data}/manifest.json",
    output:
        table=f"{paths.benchmark}.parquet",
        summary=f"{paths.benchmark}.json",
    log:
        f"{paths.logs}/prepare_benchmark/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "prepare_benchmark",
            **READING,
            split_column=by_dataset(lambda dataset: dataset.split_column),
            **dict.fromkeys([*paths.splits, "labels"]),  # Unless they are among the inputs.
        ),
    shell:
        STEP


SCORED_ROWS = {
    "split": plan.config.score_on,
    "count": lambda w: plan.benchmark_queries(w.dataset),
    "seed": QUERY_SAMPLE_SEED,
    **WORDING,
}


rule criticise_benchmark:
    input:
        labelled=f"{paths.benchmark}.parquet",
        critic=ancient(by_run(lambda run: paths.of_kb(run, f"{paths.critic}/model"))),
        training=by_run(lambda run: paths.of_kb(run, f"{paths.critic}/record.json")),
    output:
        confidences=f"{paths.verification}/confidences.parquet",
        summary=f"{paths.verification}/verification.json",
    log:
        f"{paths.scored_logs}/criticise_benchmark/{VERIFICATION_NAME}.log",
    wildcard_constraints:
        model=NO_MODEL,
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.verification), gpu=True),
    params:
        **step("criticise_benchmark", **SCORED_ROWS),
    shell:
        STEP


rule verify_benchmark:
    input:
        labelled=f"{paths.benchmark}.parquet",
        kb=by_run(lambda run: paths.of_kb(run, paths.splits["train"])),
        kb_summary=by_run(lambda run: paths.of_kb(run, f"{paths.data}/summary.json")),
        pretrained=VERIFIER_PIN,
        # Side by side, two rows would each compute the features that they share.
        after=by_run(
            lambda run: [
                paths.of_run(row, "verification.json") for row in plan.earlier_verifiers(run)
            ]
        ),
    output:
        confidences=f"{paths.verification}/confidences.parquet",
        summary=f"{paths.verification}/verification.json",
    log:
        f"{paths.scored_logs}/verify_benchmark/{VERIFICATION_NAME}.log",
    wildcard_constraints:
        model=one_of([plan.config.verify.model]),
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.verification), gpu=True),
    params:
        **step(
            "verify_benchmark",
            **SCORED_ROWS,
            settings=plan.config.verify.settings(),
            kb_phrases=by_run(lambda run: plan.entry("datasets", plan.kb_of(run)).phrases),
            kb_templates=by_run(lambda run: plan.entry("datasets", plan.kb_of(run)).templates),
            labels=by_run(lambda run: plan.verification_variant(run).labels),
            server=VERIFIER_SERVER,
            cache=FEATURE_CACHE,
        ),
    shell:
        STEP


rule record_verification:
    input:
        confidences=f"{paths.verification}/confidences.parquet",
        verification=f"{paths.verification}/verification.json",
        dataset=f"{paths.benchmark}.json",
    output:
        record=f"{paths.verification}/record.json",
        scores=f"{paths.verification}/scores.parquet",
    log:
        f"{paths.scored_logs}/record_verification/{VERIFICATION_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "record_verification",
            identity=by_run(lambda run: run._asdict()),
            settings=by_run(plan.effective_settings),
        ),
    shell:
        STEP
