PUBLISHED = expand_path(plan.config.published_dir)


# It declares no output, so that Snakemake never deletes a published file, and always runs it.
rule publish:
    """Add the config's finished runs to the published results. It trains nothing."""
    log:
        f"{paths.logs}/publish.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step("publish_records", config=WHOLE_CONFIG, results=paths.root, folder=PUBLISHED),
    shell:
        STEP


rule published:
    """Redraw the published tables and figures from their records, without models or data."""
    input:
        lambda w: sorted(path for path in PUBLISHED.rglob("*") if path.is_file()),
    output:
        redrawn=directory(f"{paths.root}/redrawn"),
    log:
        f"{paths.logs}/published.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        **step(
            "redraw_published",
            folder=PUBLISHED,
            # The report takes references from the raw files that are there.
            raw_dir=plan.config.raw_dir,
            present=lambda w: mtimes(Path(plan.config.raw_dir).expanduser().glob("*/*")),
        ),
    shell:
        STEP
