rule critic:
    """The classifier that judges the harvested dataset's triples, and its record."""
    input:
        expand(f"{paths.critic}/record.json", dataset=plan.config.harvest.dataset),


rule fetch_critic:
    output:
        pin=paths.critic_pin,
    log:
        f"{paths.logs}/fetch_critic.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("fetch_model", track_code=False, source=plan.config.critic.encoder),
    shell:
        STEP_WITH_HUB


rule prepare_labels:
    input:
        manifest=f"{paths.data}/manifest.json",
    output:
        labels=f"{paths.data}/labels.parquet",
    log:
        f"{paths.logs}/prepare_labels/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "prepare_labels",
            **READING,
        ),
    shell:
        STEP


rule train_critic:
    input:
        **paths.splits,
        labels=f"{paths.data}/labels.parquet",
        pretrained=paths.critic_pin,
    output:
        model=directory(f"{paths.critic}/model"),
        record=f"{paths.critic}/record.json",
    log:
        f"{paths.logs}/train_critic/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(lambda w: budget.critic(w.dataset), gpu=True),
    params:
        **step(
            "train_critic",
            dataset=lambda w: w.dataset,
            settings=plan.config.critic,
            **WORDING,
        ),
    shell:
        STEP


rule criticise_run:
    input:
        record=f"{paths.run}/record.json",
        queries=f"{paths.run}/queries.parquet",
        # A folder has no checksum, so touching it would count as a change; its record has one.
        critic=ancient(f"{paths.critic}/model"),
        training=f"{paths.critic}/record.json",
    output:
        accuracy=f"{paths.run}/accuracy.json",
    log:
        f"{paths.scored_logs}/criticise_run/{RUN_NAME}.log",
    conda:
        ENVIRONMENT
    resources:
        **requests(lambda w: budget.embedding(w.dataset, "test"), gpu=True),
    params:
        **step("criticise_run"),
    shell:
        STEP


rule criticise_candidates:
    input:
        candidates=f"{paths.shard}/candidates.parquet",
        critic=ancient(f"{paths.critic}/model"),
        training=f"{paths.critic}/record.json",
    output:
        verdicts=f"{paths.shard}/verdicts.parquet",
    log:
        f"{paths.scored_logs}/criticise_candidates/{HARVEST_NAME}{paths.shard_name}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        **requests(by_run(budget.verdicts), gpu=True),
    params:
        **step("criticise_candidates"),
    shell:
        STEP
