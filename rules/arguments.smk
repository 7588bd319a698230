# Each rule's inputs, arguments and cost, as functions of its wildcards.


def raw_file_arguments(wildcards):
    return {"paths": raw_paths(plan.entry("datasets", wildcards.dataset), plan.config.raw_dir)}


def download_arguments(wildcards):
    return raw_file_arguments(wildcards) | {
        "downloads": plan.entry("datasets", wildcards.dataset).downloads,
        "verify_checksums": plan.config.verify_checksums,
    }


def raw_content(wildcards):
    manifest = Path(f"{DATA}/manifest.json".format(**wildcards))
    dataset = plan.entry("datasets", wildcards.dataset)
    return {"marks": content_marks(dataset, plan.config.raw_dir, manifest)}


def phrases_of(wildcards):
    return {"phrases": plan.entry("datasets", wildcards.dataset).phrases}


def hardware(wildcards):
    return {"hardware": plan.hardware}


def training_inputs(wildcards):
    run = Run.named(wildcards)
    samples = plan.samples(run)
    return {
        "train": sample_file(run, "train"),
        "dev": sample_file(run, "dev"),
        "retriever": retrieval_files(run, RETRIEVER_PIN),
        "vectors": retrieval_files(run, VECTORS, sample=samples.train, role="cases"),
        "cases": [
            *retrieval_files(run, CASES, base=samples.train, sample=samples.train),
            *retrieval_files(run, CASES, base=samples.train, sample=samples.dev),
        ],
    }


def training_arguments(wildcards):
    run = Run.named(wildcards)
    return phrases_of(wildcards) | {
        "settings": plan.settings(run.cell).for_training(),
        "templates": plan.templates(run.cell),
        "seed": run.seed,
        "code": code_digest("train_generator"),
    }


def test_inputs(run):
    samples = plan.samples(run)
    return {
        "test": sample_file(run, "test"),
        "base": sample_file(run, "test_base"),
        "cases": retrieval_files(run, CASES, base=samples.test_base, sample=samples.test),
    }


def prediction_inputs(wildcards):
    run = Run.named(wildcards)
    return test_inputs(run) | {
        # A folder has no checksum, so touching it would count as a change; the summary has one.
        "model": ancient(run_file(plan.trained_as(run), "model")),
        "training": training_summary(run),
    }


def training_summary(run):
    return [] if run.model == NO_MODEL else [run_file(plan.trained_as(run), "training.json")]


def control_inputs(wildcards):
    run = Run.named(wildcards)
    retriever = retrieval_files(run, RETRIEVER_PIN)
    return test_inputs(run) | {"dev": sample_file(run, "dev"), "retriever": retriever}


def control_arguments(wildcards):
    run = Run.named(wildcards)
    settings = plan.settings(run.cell)
    return {"method": settings.decoding.method, "settings": settings.cases, "seed": run.seed}


def record_inputs(wildcards):
    run = Run.named(wildcards)
    return {
        "training": training_summary(run),
        "base": sample_file(run, "test_base"),
        **{use: sample_file(run, use) for use in ("train", "dev", "test")},
    }


def record_arguments(wildcards):
    run = Run.named(wildcards)
    return {
        "identity": run._asdict(),
        "settings": plan.effective_settings(run.cell),
        "official_train_tuples": plan.config.datasets[run.dataset].official_train_tuples,
    }


def evidence(name):
    """Files that a failed job deletes. Without them an old output would pass for a current one."""
    if plan.config.finished_only:
        return []
    files = harvest_evidence() if name == "harvest" else accuracy_files(name)
    for run in plan.runs(name):
        train, dev, test, test_base = plan.samples(run)
        for stem in ("manifest", "summary"):
            files.append(f"{DATA}/{stem}.json".format(dataset=run.dataset))
        trained_on = [] if run.model == NO_MODEL else [(train, train), (train, dev)]
        for base, sample in (*trained_on, (test_base, test)):
            files += retrieval_files(run, VECTORS, sample=base, role="cases")
            files += retrieval_files(run, VECTORS, sample=sample, role="queries")
            files += retrieval_files(run, INDEX, sample=base)
            files += retrieval_files(run, CASES, base=base, sample=sample)
        files += training_summary(run)
        files += [run_file(run, "prediction.json"), run_file(run, "record.json")]
    for dataset in sorted(plan.critics(name)):
        files += [f"{DATA}/labels.parquet".format(dataset=dataset), critic_record(dataset)]
    return list(dict.fromkeys(files))


def critic_record(dataset):
    return f"{CRITIC}/record.json".format(dataset=dataset)


def accuracy_files(name):
    return [run_file(run, "accuracy.json") for run in plan.criticised_runs(name)]


def record_files(wildcards):
    if wildcards.target == "harvest":
        return [harvest_file(row, "record.json") for row in plan.harvests.rows()]
    return [run_file(run, "record.json") for run in plan.runs(wildcards.target)]


def drawn_from(wildcards):
    return record_files(wildcards) + accuracy_files(wildcards.target)


def needed_records(wildcards):
    return [] if plan.config.finished_only else drawn_from(wildcards)


def finished_records(wildcards):
    """Records that are no input, so that none is made: their times stand in for that."""
    found = filter(os.path.exists, drawn_from(wildcards)) if plan.config.finished_only else []
    return [os.path.getmtime(path) for path in found]


def rating_store(wildcards):
    return list(filter(os.path.exists, [RATING_STORE.format(**wildcards)]))


def output_arguments(wildcards):
    return {
        "definition": plan.outputs[wildcards.target],
        "context": plan.context(wildcards.target),
    }


def trains_for_report():
    return not plan.config.finished_only and set(workflow.dag_settings.targets) != {"report"}


def report_inputs(wildcards):
    return [
        file for name in plan.config.outputs for file in output_files(name)
    ] * trains_for_report()


def report_sources(wildcards):
    """Where the outputs are no input, the times of the records and ratings stand in for that."""
    runs = [f"runs/*/*/*/*/*/{name}.json" for name in ("record", "accuracy")]
    patterns = [] if trains_for_report() else [*runs, "harvests/*/*/*/record.json", "ratings/*"]
    return sorted(
        path.stat().st_mtime for pattern in patterns for path in Path(RESULTS).glob(pattern)
    )


def report_contents(wildcards):
    """Only for tracking: of the config, the report rests on what its outputs rest on."""
    return {name: (plan.outputs.get(name), plan.context(name)) for name in plan.config.outputs}


def report_arguments(wildcards):
    return {
        "config": plan.config.model_dump(exclude_unset=True),
        "results": RESULTS,
        "ratings": {
            name: [pattern.format(target=name) for pattern in (RATING_TASKS, RATING_STORE)]
            for name in plan.config.ratings
        },
    }


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


def embedding_cost(wildcards):
    return budget.embedding(wildcards.dataset, wildcards.sample)


def retrieval_threads(wildcards):
    """A small sample takes less time to embed or search for than its job takes to start."""
    large = budget.triples(wildcards.dataset, wildcards.sample) > 10_000
    return plan.config.threads if large else 1


def indexing_cost(wildcards):
    return budget.search(wildcards.dataset, wildcards.sample, "test")


def search_cost(wildcards):
    return budget.search(wildcards.dataset, wildcards.base, wildcards.sample)


def training_cost(wildcards):
    return budget.training(Run.named(wildcards))


def prediction_cost(wildcards):
    return budget.prediction(Run.named(wildcards))
