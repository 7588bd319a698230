# The checked config (`plan`), the results' paths (`paths`), the estimates (`budget`), and how a
# rule starts its step.
import math
import os
import re
import shlex
import sys
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json
from snakemake.common.configfile import load_configfile
from snakemake.settings.types import DeploymentMethod

PACKAGE_PARENT = str(
    Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parent / "workflow_scripts"
)
sys.path.insert(0, PACKAGE_PARENT)

from ckbc.errors import CkbcError
from ckbc.experiments.cells import run_named
from ckbc.experiments.changes import CodeHistory
from ckbc.config.overlays import expand_path, layered, with_nulls
from ckbc.experiments.cost import Budget, memory_request, time_request
from ckbc.experiments.paths import (
    COMPLETION_NAME,
    HARVEST_NAME,
    RUN_NAME,
    VERIFICATION_NAME,
    Paths,
    content_fingerprints,
    raw_paths,
)
from ckbc.experiments.plan import DEV_QUERIES, QUERY_SAMPLE_SEED, Plan
from ckbc.config.schema import (
    NAME_PATTERN,
    NO_MODEL,
    Claims,
    Completion,
    Examples,
    Figure,
    FillerJob,
    Harvest,
    Rated,
    Table,
    Verification,
)
from ckbc.files import digest


@contextmanager
def exit_on_error():
    """Show a user's mistake without a traceback."""
    try:
        yield
    except CkbcError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def overlays():
    """Return what overrides config.yaml: the command line's files and keys, or a `module`'s config."""
    given = workflow.config_settings
    if (config or workflow.modifier.skip_configfile) and config != given.overwrite_config:
        return [config]
    return [*map(load_configfile, given.configfiles), given.config]


with exit_on_error():
    plan = Plan(with_nulls(layered(*overlays()), workflow.config_settings.config))
    if workflow.modifier.path_modifier.replace_prefix("results", "output") != "results":
        raise CkbcError("The module has a `prefix`. Leave it out, and set `results_dir` instead.")
paths, budget = Paths(plan), Budget(plan)
history = CodeHistory(Path(".snakemake/ckbc_code"))
rule_name = workflow.modifier.modify_rulename  # The caller of a `module` may rename our rules.

SAMPLE_PATTERN = rf"(train|dev)(-\d+-seed\d+)?|train-\d+-given\d+|test|{DEV_QUERIES}"


wildcard_constraints:
    dataset=NAME_PATTERN,
    model=NAME_PATTERN,
    variant=NAME_PATTERN,
    row=NAME_PATTERN,
    system=NAME_PATTERN,
    retriever=NAME_PATTERN,
    sample=SAMPLE_PATTERN,
    base=SAMPLE_PATTERN,
    role="queries|cases",
    scope="relation|all",
    case_count=r"\d+",
    shots=r"\d+|full",
    seed=r"\d+",
    shard=r"\d+",


def by_run(function):
    """Turn a function of the job's run, of any kind, into one of its wildcards."""
    return lambda wildcards: function(run_named(dict(wildcards.items())))


def by_dataset(function):
    """Turn a function of the job's entry in `datasets` into one of its wildcards."""
    return lambda wildcards: function(plan.entry("datasets", wildcards.dataset))


def one_of(names):
    """Return a wildcard pattern that matches these names."""
    return "|".join(map(re.escape, names)) or "(?!)"


def rows_with(setting):
    """Return a pattern for the harvest's variants that have this setting."""
    return one_of(
        name for name, row in plan.config.harvest.variants.items() if getattr(row, setting)
    )


def rows_without(setting):
    return f"(?!(?:{rows_with(setting)})/){NAME_PATTERN}"


# ---- Starting a step ------------------------------------------------------------------------------

ENVIRONMENT = "../envs/ckbc.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
USES_GPU = plan.config.device != "cpu"

# Else a wheel loads the system's C++ library first, which can be too old for conda's PyTorch.
CONDA_LIBRARY = 'export LD_PRELOAD="$CONDA_PREFIX/lib/libstdc++.so.6 ${{LD_PRELOAD:-}}"; '

# Snakemake redoes a job whose command changes, so the paths of this checkout stay out of it.
shell.prefix(
    "set -euo pipefail; "
    f"export PYTHONPATH={shlex.quote(PACKAGE_PARENT)}${{{{PYTHONPATH:+:$PYTHONPATH}}}}; "
    f"CKBC_PYTHON={'python' if IN_CONDA else shlex.quote(sys.executable)}; "
    f"{CONDA_LIBRARY if IN_CONDA else ''}"
)

STEP_WITH_HUB = (
    'exec "$CKBC_PYTHON" -P -m ckbc.steps {params.step} --log {log:q} --code={params.code} '
    "--settings {params.settings:q} --job {params.job:q}"
)
STEP = f"HF_HUB_OFFLINE=1 {STEP_WITH_HUB}"  # Compute nodes often have no network.

untracked = namedtuple("untracked", "value")


def step(name, track_code=True, own_code=lambda wildcards: (), **settings):
    """Return the params with which `STEP` calls `main` in ckbc/steps/NAME.py.

    `main` gets the rule's named inputs and outputs, `hardware`, and these settings: each a value or
    a function of the wildcards. The job is redone after a change of the step's code, of the
    researcher's `own_code`, or of any setting that is not wrapped in `untracked`.
    """
    ignored = {
        key: settings.pop(key).value for key in [*settings] if type(settings[key]) is untracked
    }

    def values(given, wildcards):
        return {key: value(wildcards) if callable(value) else value for key, value in given.items()}

    def named(files):
        return {key: [file] if isinstance(file, str) else list(file) for key, file in files.items()}

    def code(wildcards):
        with exit_on_error():
            return history.digest(name, *own_code(wildcards)) if track_code else ""

    # Snakemake does not track a function that takes `input`.
    def job(wildcards, input, output):
        others = {"hardware": plan.hardware, **values(ignored, wildcards)}
        return to_json(
            {"input": named(input), "output": named(output), "untracked": others}
        ).decode()

    return {
        "step": name,
        "code": code,
        "settings": lambda wildcards: to_json(values(settings, wildcards)).decode(),
        "job": job,
    }


# Settings that many steps take from their job's dataset.
RAW_FILES = untracked(by_dataset(lambda dataset: raw_paths(dataset, plan.config.raw_dir)))
READING = {
    "paths": RAW_FILES,
    "options": by_dataset(lambda dataset: dataset.read),
    "strip_stops": by_dataset(lambda dataset: dataset.strip_closing_stops),
}
WORDING = {
    "phrases": by_dataset(lambda dataset: dataset.phrases),
    "templates": by_dataset(lambda dataset: dataset.templates),
}


def requests(cost, gpu=False):
    """Return a job's resources, given a function that estimates its cost. Retries get more."""
    return {
        **({"gpu": int(USES_GPU)} if gpu else {}),
        "mem_mb": lambda wildcards, attempt: memory_request(cost(wildcards), attempt),
        "runtime": lambda wildcards, threads, attempt: time_request(
            cost(wildcards), gpu and USES_GPU, threads, attempt
        ),
    }


def retrieval_threads(wildcards):
    """A small sample takes less time to embed or search for than its job takes to start."""
    large = budget.triples(wildcards.dataset, wildcards.sample) > 10_000
    return plan.config.threads if large else 1


# ---- Filling --------------------------------------------------------------------------------------

SHARD = untracked(lambda w: (w.shard, plan.config.completion.shards))


def variants_that(*methods):
    """Return a pattern for the completion's variants that have one of these methods."""
    variants = plan.config.completion.variants
    return one_of(name for name, variant in variants.items() if variant.method in methods)


def filling_model(wildcards):
    """Return a row's model. Real gaps are filled by the default model of `ckbc fill`."""
    return wildcards.get("model", plan.config.complete.model)


def filling_step(name, real_gaps=False, **settings):
    """`step` for a job that opens `fill`. Only the part of the config that it uses is tracked."""

    def job(wildcards):
        model = filling_model(wildcards)
        return FillerJob(
            config=WHOLE_CONFIG,
            model=model,
            retriever=plan.answering(model).cases.retriever,
            about=plan.entry("datasets", wildcards.dataset).about,
            reads=not real_gaps and plan.config.completion.variants[wildcards.system].reads,
            cache=paths.filler_cache,
        )

    return step(
        name,
        paths=RAW_FILES,
        task=lambda w: plan.task(w.dataset, real_gaps),
        filler=untracked(job),
        used=lambda w: plan.filler_settings(w.dataset, filling_model(w)),
        **settings,
    )


def filling_requests(cost):
    return requests(lambda w: cost(w.dataset, filling_model(w)), gpu=True)


def filled_files(wildcards):
    with exit_on_error():
        return expand(f"{paths.filled}.parquet", dataset=plan.datasets_to_fill())


# ---- Drawing --------------------------------------------------------------------------------------

WHOLE_CONFIG = plan.as_given


def outputs_of(kind):
    """Return a pattern for the names of the outputs of this type."""
    return one_of(name for name, output in plan.outputs.items() if isinstance(output, kind))


def needed_records(wildcards):
    return [] if plan.config.finished_only else paths.drawn_from(wildcards.target)


def drawing_step(name, **settings):
    """`step` for the output `{target}`. Only the part of the config that it uses is tracked."""
    return step(
        name,
        config=untracked(WHOLE_CONFIG),
        target=lambda w: w.target,
        definition=lambda w: plan.outputs[w.target],
        context=lambda w: digest(plan.context(w.target)),
        records=lambda w: paths.records(w.target),
        # Records that `only` or `finished_only` leaves alone are no input, so that none is made.
        finished=lambda w: mtimes(sorted({*paths.shown_in(w.target)} - {*needed_records(w)})),
        **settings,
    )


def mtimes(files):
    """Return the files' times. As a setting, they track files that must not be inputs."""
    return [os.path.getmtime(file) for file in files if os.path.exists(file)]


def report_trains():
    alone = set(workflow.dag_settings.targets) == {rule_name("report")}
    return not plan.config.finished_only and not alone


def target_files(target, names):
    """Return these outputs' files as the inputs of `target`. Forcing it redraws them."""

    def files(wildcards):
        with exit_on_error():
            plan.check_targets(names)
        drawn = [file for name in names for file in paths.output_files(name)]
        if workflow.get_rule(rule_name(target)) in workflow.dag.forcerules:
            workflow.dag.forcefiles.update(drawn)
        return [*drawn, *sorted({file for name in names for file in paths.intermediates(name)})]

    return files


def reported(files, category):
    """Mark an output's files for `snakemake --report`."""
    return {
        end: report(file, category=category, labels={"name": "{target}", "format": end})
        for end, file in files.items()
    }
