rule data:
    """The train, dev and test splits of the datasets that the outputs use."""
    input:
        expand([*paths.splits.values(), f"{paths.data}/manifest.json"], dataset=plan.datasets()),


# The raw files are the user's. As outputs, --forceall and --delete-all-output would delete them.
rule download_data:
    output:
        manifest=f"{paths.data}/manifest.json",
    log:
        f"{paths.logs}/download_data/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "download_data",
            track_code=False,
            marks=lambda w: content_fingerprints(
                plan.entry("datasets", w.dataset),
                plan.config.raw_dir,
                Path(paths.data.format(**w), "manifest.json"),
            ),
            paths=RAW_FILES,
            downloads=untracked(by_dataset(lambda dataset: dataset.downloads)),
            verify_checksums=untracked(plan.config.verify_checksums),
        ),
    shell:
        STEP


rule prepare_splits:
    input:
        manifest=f"{paths.data}/manifest.json",
    output:
        **paths.splits,
        summary=f"{paths.data}/summary.json",
    log:
        f"{paths.logs}/prepare_splits/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "prepare_splits",
            **READING,
            held_out=by_dataset(lambda dataset: dataset.file and plan.config.held_out),
        ),
    shell:
        STEP


rule sample_triples:
    input:
        split=lambda w: paths.splits[w.sample.partition("-")[0]],
    output:
        sample=paths.sample,
    log:
        f"{paths.logs}/sample_triples/{{dataset}}/{{sample}}.log",
    wildcard_constraints:
        sample=rf"(?!train-\d+-given)(?:{SAMPLE_PATTERN})",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("sample_triples", sampling=lambda w: plan.sampling(w.dataset, w.sample)),
    shell:
        STEP


rule take_given_sample:
    input:
        split=paths.splits["train"],
    output:
        sample=paths.sample.replace("{sample}", "train-{shots}-given{seed}"),
    log:
        f"{paths.logs}/take_given_sample/{{dataset}}/train-{{shots}}-given{{seed}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "take_given_sample",
            rows=lambda w: plan.given_rows(w.dataset, int(w.shots), int(w.seed)),
            shots=lambda w: w.shots,
            shots_per=plan.config.shots_per,
            file=untracked(by_dataset(lambda dataset: dataset.samples)),
        ),
    shell:
        STEP
