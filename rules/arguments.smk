# The inputs, arguments and cost of the rules from raw files to a run's record.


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
