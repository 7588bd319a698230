OWN_SOURCE = by_run(lambda run: plan.settings(run.cell).cases.own_code)


rule fetch_model:
    output:
        pin=paths.model_pin,
    log:
        f"{paths.logs}/fetch_model/{{model}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "fetch_model", track_code=False, source=lambda w: plan.entry("models", w.model).source
        ),
    shell:
        STEP_WITH_HUB


rule train_generator:
    input:
        train=by_run(lambda run: paths.sample_of(run, "train")),
        dev=by_run(lambda run: paths.sample_of(run, "dev")),
        dataset=f"{paths.data}/summary.json",
        pretrained=paths.model_pin,
        retriever=by_run(paths.retriever_of),
        vectors=by_run(lambda run: paths.vectors_of(run, "train", role="cases")),
        train_cases=by_run(lambda run: paths.cases_of(run, "train", base="train")),
        dev_cases=by_run(lambda run: paths.cases_of(run, "dev", base="train")),
    output:
        model=directory(f"{paths.training}/model"),
        summary=f"{paths.training}/training.json",
    log:
        f"{paths.logs}/train_generator/{RUN_NAME}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.training), gpu=True),
    params:
        **step(
            "train_generator",
            own_code=OWN_SOURCE,
            settings=by_run(lambda run: plan.settings(run.cell).for_training()),
            seed=by_run(lambda run: run.seed),
            phrases=by_dataset(lambda dataset: dataset.phrases),
            templates=by_run(lambda run: plan.templates(run.cell)),
        ),
    shell:
        STEP


rule predict_objects:
    input:
        test=by_run(lambda run: paths.sample_of(run, "test")),
        base=by_run(lambda run: paths.sample_of(run, "test_base")),
        cases=by_run(lambda run: paths.cases_of(run, "test", base="test_base")),
        # A folder has no checksum, so touching it would count as a change; the summary has one.
        model=ancient(by_run(lambda run: paths.of_model(run, "model"))),
        training=by_run(lambda run: paths.of_model(run, "training.json")),
    output:
        predictions=f"{paths.run}/predictions.parquet",
        summary=f"{paths.run}/prediction.json",
    log:
        f"{paths.scored_logs}/predict_objects/{RUN_NAME}.log",
    wildcard_constraints:
        model=f"(?!{NO_MODEL}/){NAME_PATTERN}",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.prediction), gpu=True),
    params:
        **step(
            "predict_objects",
            own_code=OWN_SOURCE,
            own_source=by_run(plan.own_source),
            decoding=by_run(lambda run: plan.settings(run.cell).decoding),
            server=untracked(by_run(lambda run: plan.server(run, paths.server_cache))),
        ),
    shell:
        STEP


rule predict_without_model:
    input:
        test=by_run(lambda run: paths.sample_of(run, "test")),
        base=by_run(lambda run: paths.sample_of(run, "test_base")),
        cases=by_run(lambda run: paths.cases_of(run, "test", base="test_base")),
        dev=by_run(lambda run: paths.sample_of(run, "dev")),
        retriever=by_run(paths.retriever_of),
        given=by_run(paths.given_predictions),
    output:
        predictions=f"{paths.run}/predictions.parquet",
        summary=f"{paths.run}/prediction.json",
    log:
        f"{paths.scored_logs}/predict_without_model/{RUN_NAME}.log",
    wildcard_constraints:
        model=NO_MODEL,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "predict_without_model",
            own_code=OWN_SOURCE,
            method=by_run(lambda run: plan.settings(run.cell).decoding.method),
            settings=by_run(lambda run: plan.settings(run.cell).cases),
            seed=by_run(lambda run: run.seed),
        ),
    shell:
        STEP


rule record_run:
    input:
        predictions=f"{paths.run}/predictions.parquet",
        prediction=f"{paths.run}/prediction.json",
        training=by_run(lambda run: paths.of_model(run, "training.json")),
        dataset=f"{paths.data}/summary.json",
        full_train=paths.splits["train"],
        train=by_run(lambda run: paths.sample_of(run, "train")),
        dev=by_run(lambda run: paths.sample_of(run, "dev")),
        test=by_run(lambda run: paths.sample_of(run, "test")),
        base=by_run(lambda run: paths.sample_of(run, "test_base")),
    output:
        record=f"{paths.run}/record.json",
        queries=f"{paths.run}/queries.parquet",
    log:
        f"{paths.scored_logs}/record_run/{RUN_NAME}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "record_run",
            own_code=by_run(
                lambda run: [metric.code for metric in plan.own_metrics(run).values()]
            ),
            own_metrics=by_run(plan.own_metrics),
            identity=by_run(lambda run: run._asdict()),
            settings=by_run(plan.effective_settings),
            official_train_tuples=by_dataset(lambda dataset: dataset.official_train_tuples),
        ),
    shell:
        STEP
