rule fetch_retriever:
    output:
        pin=paths.retriever_pin,
    log:
        f"{paths.logs}/fetch_retriever/{{retriever}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "fetch_retriever",
            track_code=False,
            entry=lambda w: plan.entry("retrievers", w.retriever),
        ),
    shell:
        STEP_WITH_HUB


rule embed_sample:
    input:
        sample=paths.sample,
        pin=paths.retriever_pin,
    output:
        vectors=paths.vectors,
    log:
        f"{paths.logs}/embed_sample/{{dataset}}/{{retriever}}/{{sample}}.{{role}}.log",
    group:
        "embed"
    conda:
        ENVIRONMENT
    threads: retrieval_threads
    resources:
        **requests(lambda w: budget.embedding(w.dataset, w.sample), gpu=True),
    params:
        **step(
            "embed_sample",
            role=lambda w: w.role,
            phrases=by_dataset(lambda dataset: dataset.phrases),
        ),
    shell:
        STEP


rule index_cases:
    input:
        vectors=paths.vectors.replace("{role}", "cases"),
    output:
        faiss=paths.index,
    log:
        f"{paths.logs}/index_cases/{{dataset}}/{{retriever}}/{{sample}}.log",
    group:
        "search"
    conda:
        ENVIRONMENT
    resources:
        **requests(lambda w: budget.search(w.dataset, w.sample, "test")),
    params:
        **step("index_cases"),
    shell:
        STEP


rule retrieve_cases:
    input:
        base=paths.vectors.replace("{sample}.{role}", "{base}.cases"),
        faiss=paths.index.replace("{sample}", "{base}"),
        queries=paths.vectors.replace("{role}", "queries"),
    output:
        cases=paths.cases,
    log:
        f"{paths.logs}/retrieve_cases/{{dataset}}/{{retriever}}/{{base}}/{{sample}}.{{case_count}}-in-{{scope}}.log",
    group:
        "search"
    conda:
        ENVIRONMENT
    threads: retrieval_threads
    resources:
        **requests(lambda w: budget.search(w.dataset, w.base, w.sample)),
    params:
        **step("retrieve_cases", count=lambda w: w.case_count, scope=lambda w: w.scope),
    shell:
        STEP
