rule fetch_retriever:
    output:
        pin=RETRIEVER_PIN,
    log:
        f"{LOGS}/fetch_retriever/{{retriever}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        settings=tracked(lambda wildcards: plan.entry("retrievers", wildcards.retriever)),
    shell:
        step("fetch_retriever", outputs="pin")


rule embed_sample:
    input:
        sample=SAMPLE,
        pin=RETRIEVER_PIN,
    output:
        vectors=VECTORS,
    log:
        f"{LOGS}/embed_sample/{{dataset}}/{{retriever}}/{{sample}}.{{role}}.log",
    group:
        "embed"
    conda:
        ENVIRONMENT
    threads: retrieval_threads
    resources:
        gpu=int(USES_GPU),
        mem_mb=memory(embedding_cost),
        runtime=minutes(embedding_cost, USES_GPU),
    params:
        settings=tracked(lambda wildcards: phrases_of(wildcards) | {"role": wildcards.role}),
        hardware=untracked(hardware),
        code=code_of("embed_sample"),
    shell:
        step("embed_sample", "sample pin", "vectors", "settings hardware")


rule index_cases:
    input:
        vectors=VECTORS.replace("{role}", "cases"),
    output:
        faiss=INDEX,
    log:
        f"{LOGS}/index_cases/{{dataset}}/{{retriever}}/{{sample}}.log",
    group:
        "search"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(indexing_cost),
        runtime=minutes(indexing_cost),
    params:
        code=code_of("index_cases"),
    shell:
        step("index_cases", "vectors", "faiss", params="")


rule retrieve_cases:
    input:
        base=VECTORS.replace("{sample}.{role}", "{base}.cases"),
        faiss=INDEX.replace("{sample}", "{base}"),
        queries=VECTORS.replace("{role}", "queries"),
    output:
        cases=CASES,
    log:
        f"{LOGS}/retrieve_cases/{{dataset}}/{{retriever}}/{{base}}/{{sample}}.{{case_count}}-in-{{scope}}.log",
    group:
        "search"
    conda:
        ENVIRONMENT
    threads: retrieval_threads
    resources:
        mem_mb=memory(search_cost),
        runtime=minutes(search_cost),
    params:
        settings=tracked(
            lambda wildcards: {"count": wildcards.case_count, "scope": wildcards.scope}
        ),
        code=code_of("retrieve_cases"),
    shell:
        step("retrieve_cases", "base faiss queries", "cases")
