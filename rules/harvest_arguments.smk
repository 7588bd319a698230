# The inputs, arguments and cost of the critic's and the harvest's rules.


def critic_arguments(wildcards):
    return plan.harvests.wording(wildcards.dataset) | {
        "dataset": wildcards.dataset,
        "settings": plan.config.critic,
        "code": code_digest("train_critic"),
    }


def harvest_settings(wildcards):
    return plan.harvests.settings(HarvestRun.named(wildcards))


def contexts_file(wildcards):
    contexts = harvest_settings(wildcards).contexts
    return CONTEXTS.format(
        dataset=wildcards.dataset, retriever=contexts.retriever, case_count=contexts.most
    )


def tuned(wildcards, name):
    return harvest_file(plan.harvests.tuned_as(HarvestRun.named(wildcards)), name)


def generated(name):
    return lambda wildcards: harvest_file(
        plan.harvests.generated_as(HarvestRun.named(wildcards)), name
    )


def tuning_arguments(wildcards):
    return plan.harvests.wording(wildcards.dataset) | {
        "settings": harvest_settings(wildcards).for_tuning(),
        "code": code_digest("tune_harvester"),
    }


def generation_inputs(wildcards):
    return {
        "model": ancient(tuned(wildcards, "model")),
        "tuning": tuned(wildcards, "tuning.json"),
        "split": SPLITS[plan.config.harvest.queries.split].format(**wildcards),
    }


def generation_arguments(wildcards):
    return {
        "search": harvest_settings(wildcards).search,
        "count": plan.config.harvest.queries.count,
        "seed": QUERY_SAMPLE_SEED,
        "code": code_digest("generate_candidates"),
    }


def judge_arguments(wildcards):
    return plan.harvests.wording(wildcards.dataset) | {"settings": plan.config.judge}


def harvest_record_inputs(wildcards):
    held_out = "dev" if plan.config.harvest.queries.split == "dev" else "test"
    return {
        "held_out": SPLITS[held_out].format(**wildcards),
        "tuning": tuned(wildcards, "tuning.json"),
        "retriever": RETRIEVER_PIN.format(retriever=harvest_settings(wildcards).contexts.retriever),
        "judge": [f"{HARVEST}/judge.json".format(**wildcards)] if plan.config.judge.url else [],
    }


def harvest_record_arguments(wildcards):
    run = HarvestRun.named(wildcards)
    return {
        "identity": run._asdict(),
        "settings": plan.harvests.effective_settings(run),
        "official_train_tuples": plan.config.datasets[run.dataset].official_train_tuples,
    }


def harvest_evidence():
    files = []
    for row in plan.harvests.rows():
        contexts = plan.harvests.settings(row).contexts
        names = {"retriever": contexts.retriever, "case_count": contexts.most, **row._asdict()}
        shared = [f"{DATA}/manifest.json", f"{DATA}/summary.json", SUBJECTS, CONTEXTS]
        own = ["filter.json", "record.json"] + ["judge.json"] * bool(plan.config.judge.url)
        files += [pattern.format(**names) for pattern in shared]
        files.append(harvest_file(plan.harvests.tuned_as(row), "tuning.json"))
        for name in ("generation.json", "verdicts.parquet"):
            files.append(harvest_file(plan.harvests.generated_as(row), name))
        files += [harvest_file(row, name) for name in own]
    return files


def critic_cost(wildcards):
    return budget.critic(wildcards.dataset)


def accuracy_cost(wildcards):
    return budget.embedding(wildcards.dataset, "test")


def subjects_cost(wildcards):
    return budget.embedding(wildcards.dataset, "train")


def contexts_cost(wildcards):
    return budget.search(wildcards.dataset, "train", "train")


def tuning_cost(wildcards):
    return budget.tuning(HarvestRun.named(wildcards))


def generation_cost(wildcards):
    return budget.generation(HarvestRun.named(wildcards))


def verdicts_cost(wildcards):
    return budget.verdicts(HarvestRun.named(wildcards))
