# The inputs and arguments of the rules that draw tables, figures and the report.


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
    runs = [run_file(run, "record.json") for run in plan.runs(wildcards.target)]
    return runs + [harvest_file(row, "record.json") for row in plan.harvest_rows(wildcards.target)]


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
