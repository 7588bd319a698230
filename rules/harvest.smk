rule embed_subjects:
    input:
        **paths.splits,
        pin=paths.retriever_pin,
    output:
        vectors=paths.subjects,
    log:
        f"{paths.logs}/embed_subjects/{{dataset}}/{{retriever}}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(lambda w: budget.embedding(w.dataset, "train"), gpu=True),
    params:
        **step("embed_subjects"),
    shell:
        STEP


rule find_contexts:
    input:
        **paths.splits,
        subjects=paths.subjects,
    output:
        contexts=paths.contexts,
    log:
        f"{paths.logs}/find_contexts/{{dataset}}/{{retriever}}/{{case_count}}.log",
    conda:
        ENVIRONMENT
    resources:
        **requests(lambda w: budget.search(w.dataset, "train", "train")),
    params:
        **step("find_contexts", count=lambda w: w.case_count),
    shell:
        STEP


rule tune_harvester:
    input:
        train=paths.splits["train"],
        dev=paths.splits["dev"],
        dataset=f"{paths.data}/summary.json",
        contexts=by_run(paths.contexts_of),
        pretrained=paths.model_pin,
    output:
        model=directory(f"{paths.tuning}/model"),
        summary=f"{paths.tuning}/tuning.json",
    log:
        f"{paths.logs}/tune_harvester/{HARVEST_NAME}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.tuning), gpu=True),
    params:
        **step(
            "tune_harvester",
            settings=by_run(lambda run: plan.harvest_settings(run).for_tuning()),
            **WORDING,
        ),
    shell:
        STEP


rule generate_candidates:
    input:
        model=ancient(by_run(lambda run: paths.of_model(run, "model"))),
        tuning=by_run(lambda run: paths.of_model(run, "tuning.json")),
        split=paths.splits[plan.harvest_queries.split],
        contexts=by_run(paths.contexts_of),
    output:
        candidates=f"{paths.shard}/candidates.parquet",
        summary=f"{paths.shard}/generation.json",
    log:
        f"{paths.scored_logs}/generate_candidates/{HARVEST_NAME}{paths.shard_name}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.generation), gpu=True),
    params:
        **step(
            "generate_candidates",
            search=by_run(lambda run: plan.harvest_settings(run).search),
            sampling=by_run(lambda run: plan.harvest_variant(run).sampling),
            precision=by_run(lambda run: plan.harvest_variant(run).precision),
            count=plan.harvest_queries.count,
            seed=QUERY_SAMPLE_SEED,
            # The output's path tells which it is.
            shard=untracked(lambda w: (w.get("shard", 1), plan.shards)),
            server=untracked(by_run(lambda run: plan.server(run, paths.server_cache))),
        ),
    shell:
        STEP


if plan.shards > 1:

    rule join_candidates:
        input:
            shards=by_run(lambda run: paths.of_shards(run, "candidates.parquet")),
            summaries=by_run(lambda run: paths.of_shards(run, "generation.json")),
        output:
            joined=f"{paths.harvest}/candidates.parquet",
            summary=f"{paths.harvest}/generation.json",
        log:
            f"{paths.scored_logs}/join_candidates/{HARVEST_NAME}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            **step("join_shards"),
        shell:
            STEP

    rule join_verdicts:
        input:
            shards=by_run(lambda run: paths.of_shards(run, "verdicts.parquet")),
        output:
            joined=f"{paths.harvest}/verdicts.parquet",
        log:
            f"{paths.scored_logs}/join_verdicts/{HARVEST_NAME}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            **step("join_shards", summaries=[], summary=None),
        shell:
            STEP


rule filter_candidates:
    input:
        candidates=by_run(lambda run: paths.of_candidates(run, "candidates.parquet")),
        train=paths.splits["train"],
    output:
        triples=f"{paths.harvest}/triples.parquet",
        summary=f"{paths.harvest}/filter.json",
    log:
        f"{paths.scored_logs}/filter_candidates/{HARVEST_NAME}.log",
    wildcard_constraints:
        variant=rows_without("verified"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("filter_candidates", settings=by_run(lambda run: plan.harvest_settings(run).filter)),
    shell:
        STEP


rule ask_judge:
    input:
        triples=f"{paths.harvest}/triples.parquet",
        dataset=f"{paths.data}/summary.json",
    output:
        summary=f"{paths.harvest}/judge.json",
    log:
        f"{paths.scored_logs}/ask_judge/{HARVEST_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "ask_judge",
            settings=plan.config.judge,
            **WORDING,
            # No output, since Snakemake deletes those before a job.
            judge_cache=untracked(paths.judge_cache),
        ),
    shell:
        STEP


rule record_harvest:
    input:
        candidates=by_run(lambda run: paths.of_candidates(run, "candidates.parquet")),
        verdicts=by_run(lambda run: paths.of_candidates(run, "verdicts.parquet")),
        generation=by_run(lambda run: paths.of_candidates(run, "generation.json")),
        tuning=by_run(lambda run: paths.of_model(run, "tuning.json")),
        retriever=by_run(paths.retriever_of),
        triples=f"{paths.harvest}/triples.parquet",
        filtering=f"{paths.harvest}/filter.json",
        judge=by_run(paths.judge_of),
        critic=f"{paths.critic}/record.json",
        dataset=f"{paths.data}/summary.json",
        train=paths.splits["train"],
        held_out=paths.splits["dev" if plan.harvest_queries.split == "dev" else "test"],
    output:
        record=f"{paths.harvest}/record.json",
        scores=f"{paths.harvest}/scores.parquet",
    log:
        f"{paths.scored_logs}/record_harvest/{HARVEST_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "record_harvest",
            identity=by_run(lambda run: run._asdict()),
            settings=by_run(plan.effective_settings),
            official_train_tuples=by_dataset(lambda dataset: dataset.official_train_tuples),
        ),
    shell:
        STEP


# The filled-in copy is no output, since Snakemake would delete someone's work.
rule labelling:
    """A blind sheet of harvested triples. Its labels give the harvest's table `true_labelled`."""
    input:
        harvests=[paths.of_run(run, "triples.parquet") for run in plan.labelled_runs()],
        dataset=f"{paths.data}/summary.json".format(dataset=plan.config.harvest.dataset),
    output:
        sheet=paths.labelling_sheet,
    log:
        f"{paths.scored_logs}/labelling.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "draw_labelling_sheet",
            settings=plan.config.harvest.labelling,
            phrases=plan.config.datasets[plan.config.harvest.dataset].phrases,
            templates=plan.config.datasets[plan.config.harvest.dataset].templates,
            labels=untracked(paths.labels),
        ),
    shell:
        STEP
