# The checked config (`plan`), the results' paths (`paths`), the estimates (`budget`), and how a
# rule starts its step.
import atexit
import math
import os
import re
import shlex
import sys
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json
from snakemake.settings.types import DeploymentMethod

PACKAGE_PARENT = str(
    Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parent / "workflow_scripts"
)
sys.path.insert(0, PACKAGE_PARENT)

from ckbc.errors import CkbcError
from ckbc.experiments.cells import run_named
from ckbc.experiments.code import code_digest
from ckbc.config.overlays import located, with_nulls
from ckbc.experiments.cost import Budget, Job, in_words, memory_request, time_request
from ckbc.experiments.failures import Refusals, clear_stale_locks, failure_report
from ckbc.experiments.guard import TRAININGS, refuse_other_samples, refuse_retraining, require_gpu
from ckbc.experiments.paths import (
    COMPLETION_NAME,
    HARVEST_NAME,
    RUN_NAME,
    VERIFICATION_NAME,
    Paths,
    content_marks,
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
def one_message():
    """Show a user's mistake without a traceback."""
    try:
        yield
    except CkbcError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


with one_message():
    plan = Plan(with_nulls(config, workflow.config_settings.config))
paths, budget = Paths(plan), Budget(plan)
if workflow.is_main_process:
    clear_stale_locks(Path(".snakemake"))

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
    """A wildcard's pattern for these names."""
    return "|".join(map(re.escape, names)) or "(?!)"


def rows_with(setting):
    """A pattern for the harvest's variants that have this setting."""
    return one_of(
        name for name, own in plan.config.harvest.variants.items() if getattr(own, setting)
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


def step(name, track_code=True, **settings):
    """The params with which `STEP` calls `main` in ckbc/steps/NAME.py.

    That gets the rule's named inputs and outputs, `hardware`, and these settings, each a value or a
    function of the wildcards. A change of the step's code or of a setting redoes the job, unless
    the setting is wrapped in `untracked`.
    """
    loose = {
        key: settings.pop(key).value for key in [*settings] if type(settings[key]) is untracked
    }

    def values(given, wildcards):
        return {key: value(wildcards) if callable(value) else value for key, value in given.items()}

    def named(files):
        return {key: [own] if isinstance(own, str) else list(own) for key, own in files.items()}

    # Snakemake does not track a function that takes `input`.
    def job(wildcards, input, output):
        others = {"hardware": plan.hardware, **values(loose, wildcards)}
        return to_json(
            {"input": named(input), "output": named(output), "untracked": others}
        ).decode()

    return {
        "step": name,
        "code": lambda wildcards: code_digest(name) if track_code else "",
        "settings": lambda wildcards: to_json(values(settings, wildcards)).decode(),
        "job": job,
    }


def requests(cost, gpu=False):
    """A job's resources, from a function that estimates its cost. They grow with each retry."""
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

RAW_FILES = untracked(by_dataset(lambda dataset: raw_paths(dataset, plan.config.raw_dir)))
SHARD = untracked(lambda w: (w.shard, plan.config.completion.shards))


def variants_that(*methods):
    """A pattern for the completion's variants that have one of these methods."""
    variants = plan.config.completion.variants
    return one_of(name for name, variant in variants.items() if variant.method in methods)


def filling_model(wildcards):
    """A row's model. Real gaps are filled by that of `ckbc fill`."""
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
    with one_message():
        return expand(f"{paths.filled}.parquet", dataset=plan.datasets_to_fill())


# ---- Drawing --------------------------------------------------------------------------------------

WHOLE_CONFIG = plan.config.model_dump(exclude_unset=True)


def outputs_of(kind):
    """A pattern for the names of the outputs of this type."""
    return one_of(name for name, output in plan.outputs.items() if isinstance(output, kind))


def needed_records(wildcards):
    return [] if plan.config.finished_only else paths.drawn_from(wildcards.target)


def drawing_step(name, **settings):
    """`step` for the output `{target}`. Only the part of the config that it rests on is tracked."""
    return step(
        name,
        config=untracked(WHOLE_CONFIG),
        target=lambda w: w.target,
        definition=lambda w: plan.outputs[w.target],
        context=lambda w: digest(plan.context(w.target)),
        records=lambda w: paths.records(w.target),
        # With `finished_only` the records are no input, so that none is made.
        finished=lambda w: times_of([] if needed_records(w) else paths.drawn_from(w.target)),
        **settings,
    )


def times_of(files):
    """As a setting, these redo a job when one of the files changes, without its being an input."""
    return [os.path.getmtime(file) for file in files if os.path.exists(file)]


def report_trains():
    return not plan.config.finished_only and set(workflow.dag_settings.targets) != {"report"}


# ---- Before the first job, and after a failure ----------------------------------------------------


def check_trainings():
    if not workflow.is_main_process:
        return
    dag = workflow.dag
    scored = (job for job in dag.jobs if job.rule.name == "record_run")
    with one_message():
        refuse_other_samples(plan, paths, (run_named(job.wildcards_dict) for job in scored))
    if workflow.touch:
        return
    due = [job for job in dag.needrun_jobs() if job.rule.name in TRAININGS]
    finished = [
        os.path.dirname(job.output.model)
        for job in due
        if os.path.exists(job.output[-1]) and not dag.reason(job).forced
        # A later step brings it back too, where the weights were freed.
        and any(map(has_new_code, [*dag.bfs(dag.dependencies, job), *dag.depending[job]]))
    ]
    with one_message():
        refuse_retraining(plan, finished)
        if workflow.local_exec:
            require_gpu(plan, due_model_jobs(), workflow.cores)


def due_model_jobs():
    jobs = workflow.dag.needrun_jobs(exclude_finished=False)  # A dry run "finishes" them.
    return [Job(job.rule.name, job.wildcards_dict) for job in jobs if "gpu" in job.rule.resources]


def say_cost():
    # There is no graph after a mistake in the config or the targets.
    if workflow.dag and workflow.dryrun and (costs := budget.of_jobs(due_model_jobs())):
        time = in_words(
            costs, min(plan.config.threads, workflow.resource_settings.cores or math.inf)
        )
        print(f"One after another, the jobs that run a model take {time}.", file=sys.stderr)


# A dry run has no `onsuccess`.
if workflow.is_main_process:
    atexit.register(say_cost)

refusals = Refusals()


def watch_submissions():
    if not workflow.local_exec:
        pause = workflow.remote_execution_settings.seconds_between_status_checks
        for executor in set(map(workflow.scheduler.get_executor, workflow.dag.needrun_jobs())):
            refusals.watch(executor, pause)


def has_new_code(job):
    """Whether its command or its step's code differs from what made its files."""
    earlier = workflow.persistence
    return workflow.dag.needrun(job) and (
        any(earlier.code_changed(job))
        or repr(job.params.get("code")) in earlier.params_changed(job).only_new
    )


def end_with_failures():
    if failed := [list(map(Path, job.log)) for job in workflow.scheduler.failed]:
        print(failure_report(failed, refusals.reasons), file=sys.stderr)
        sys.exit(1)
