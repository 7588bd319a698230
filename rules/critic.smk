rule critic:
    """The classifier that judges the harvested dataset's triples, and its record."""
    input:
        critic_record(plan.config.harvest.dataset),


rule fetch_critic:
    output:
        pin=CRITIC_PIN,
    log:
        f"{LOGS}/fetch_critic.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(lambda wildcards: {"name": plan.config.critic.encoder}),
    shell:
        step("fetch_model", outputs="pin")


rule prepare_labels:
    input:
        manifest=f"{DATA}/manifest.json",
    output:
        labels=f"{DATA}/labels.parquet",
    log:
        f"{LOGS}/prepare_labels/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(lambda wildcards: plan.reading(wildcards.dataset)),
        files=untracked(raw_file_arguments),
        code=code_of("prepare_labels"),
    shell:
        step("prepare_labels", outputs="labels", params="settings files")


rule train_critic:
    input:
        **SPLITS,
        labels=f"{DATA}/labels.parquet",
        pretrained=CRITIC_PIN,
    output:
        model=directory(f"{CRITIC}/model"),
        record=f"{CRITIC}/record.json",
    log:
        f"{LOGS}/train_critic/{{dataset}}.log",
    conda:
        ENVIRONMENT
    threads: plan.config.threads
    resources:
        gpu=int(USES_GPU),
        mem_mb=memory(critic_cost),
        runtime=minutes(critic_cost, USES_GPU),
    params:
        settings=tracked(critic_arguments),
        hardware=untracked(hardware),
        checkpoints=kept_in("checkpoints", CRITIC),
    shell:
        step(
            "train_critic",
            "train dev test labels pretrained",
            "model record",
            "settings hardware checkpoints",
        )


rule criticise_run:
    input:
        record=f"{RUN}/record.json",
        queries=f"{RUN}/queries.parquet",
        critic=ancient(f"{CRITIC}/model"),
        training=f"{CRITIC}/record.json",
    output:
        accuracy=f"{RUN}/accuracy.json",
    log:
        f"{LOGS}/criticise_run/{RUN_NAME}.log",
    conda:
        ENVIRONMENT
    resources:
        gpu=int(USES_GPU),
        mem_mb=memory(accuracy_cost),
        runtime=minutes(accuracy_cost, USES_GPU),
    params:
        hardware=untracked(hardware),
        code=code_of("criticise_run"),
    shell:
        step("criticise_run", "record queries critic training", "accuracy", "hardware")
