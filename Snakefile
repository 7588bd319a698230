# Reruns two papers from raw data to tables. Start with README.md; the settings are in
# config.yaml, and `snakemake --list-target-rules` names the targets.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"  # the checked config, the paths, and how a rule starts its step
include: "rules/guards.smk"  # checks before the first job, and the report after a failure
include: "rules/data.smk"  # raw files -> splits -> samples
include: "rules/retrieval.smk"  # -> embeddings -> index -> cases
include: "rules/generator.smk"  # -> trained model -> predictions -> record
include: "rules/critic.smk"  # splits -> the classifier that judges triples
include: "rules/harvest.smk"  # splits -> contexts -> tuned model -> candidates -> records
include: "rules/verify.smk"  # a harvest's or labelled triples -> confidences -> records
include: "rules/completion.smk"  # a dataset -> backtest -> filled cells -> records
include: "rules/report.smk"  # -> tables, figures and the report
include: "rules/ratings.smk"  # -> rating tasks; with people's ratings -> Table 3
include: "rules/published.smk"  # records <-> results/published


rule all:
    """Every table and figure in the config's `outputs`, and then the report."""
    default_target: True
    input:
        target_files("all", plan.config.outputs),
        paths.report,
