rule data:
    """The train, dev and test splits of the datasets that the outputs use."""
    input:
        expand(f"{DATA}/{{split}}.parquet", dataset=plan.datasets(), split=["train", "dev", "test"]),
        expand(f"{DATA}/manifest.json", dataset=plan.datasets()),


# The raw files are the user's. As outputs, --forceall and --delete-all-output would delete them.
rule download_data:
    output:
        manifest=f"{DATA}/manifest.json",
    log:
        f"{LOGS}/download_data/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        content=tracked(raw_content),
        settings=untracked(download_arguments),
    shell:
        step("download_data", outputs="manifest", params="content settings")


rule prepare_splits:
    input:
        manifest=f"{DATA}/manifest.json",
    output:
        train=f"{DATA}/train.parquet",
        dev=f"{DATA}/dev.parquet",
        test=f"{DATA}/test.parquet",
        summary=f"{DATA}/summary.json",
    log:
        f"{LOGS}/prepare_splits/{{dataset}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(lambda wildcards: plan.preparation(wildcards.dataset)),
        files=untracked(raw_file_arguments),
        code=code_of("prepare_splits"),
    shell:
        step("prepare_splits", "manifest", "train dev test summary", "settings files")


rule sample_triples:
    input:
        split=lambda wildcards: f"{DATA}/{wildcards.sample.split('-')[0]}.parquet",
    output:
        sample=SAMPLE,
    log:
        f"{LOGS}/sample_triples/{{dataset}}/{{sample}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(lambda wildcards: plan.sampling(wildcards.dataset, wildcards.sample)),
        code=code_of("sample_triples"),
    shell:
        step("sample_triples", "split", "sample")
