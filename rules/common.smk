
import os
import re
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json
from snakemake.settings.types import DeploymentMethod

PACKAGE_PARENT = str(Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parent / "workflow_scripts")
sys.path.insert(0, PACKAGE_PARENT)

from ckbc.errors import CkbcError
from ckbc.experiments.code import code_digest
from ckbc.experiments.cost import Costs, memory_request, time_request
from ckbc.experiments.guard import require_gpu
from ckbc.experiments.plan import Plan, Run
from ckbc.experiments.raw_files import content_marks, raw_paths
from ckbc.experiments.schema import NAME_PATTERN


@contextmanager
def one_message():
    """Show a user's mistake without a traceback."""
    try:
        yield
    except CkbcError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


with one_message():
    plan = Plan(config)
costs = Costs(plan)

# ---- Paths ----------------------------------------------------------------------------------------
# A sample is a whole split (`train`, `dev`, `test`) or a draw from one (`train-40-seed1`).

RESULTS = os.path.normpath(os.path.expanduser(plan.config.results_dir))
LOGS = f"{RESULTS}/logs"
DATA = f"{RESULTS}/data/{{dataset}}"
SAMPLE = f"{RESULTS}/samples/{{dataset}}/{{sample}}.parquet"
MODEL_PIN = f"{RESULTS}/pretrained/models/{{model}}.json"
RETRIEVER_PIN = f"{RESULTS}/pretrained/retrievers/{{retriever}}.json"
RETRIEVAL = f"{RESULTS}/retrieval/{{dataset}}/{{retriever}}"
VECTORS = f"{RETRIEVAL}/vectors/{{sample}}.{{role}}.parquet"
INDEX = f"{RETRIEVAL}/index/{{sample}}.faiss"
CASES = f"{RETRIEVAL}/cases/{{base}}/{{sample}}.{{case_count}}-in-{{scope}}.parquet"
RUN_NAME = "{dataset}/{model}/{variant}/{shots}/seed{seed}"
RUN = f"{RESULTS}/runs/{RUN_NAME}"
TABLE = f"{RESULTS}/tables/{{target}}"
FIGURE = f"{RESULTS}/figures/{{target}}"

SAMPLE_PATTERN = r"(train|dev)(-\d+-seed\d+)?|test"


wildcard_constraints:
    dataset=NAME_PATTERN,
    model=NAME_PATTERN,
    variant=NAME_PATTERN,
    retriever=NAME_PATTERN,
    sample=SAMPLE_PATTERN,
    base=SAMPLE_PATTERN,
    role="queries|cases",
    scope="relation|all",
    case_count=r"\d+",
    shots=r"\d+|full",
    seed=r"\d+",


def run_file(run, name):
    return f"{RUN}/{name}".format(**run._asdict())


def sample_file(run, use):
    return SAMPLE.format(dataset=run.dataset, sample=getattr(plan.samples(run), use))


def retrieval_files(run, pattern, **names):
    """The file in a list; an empty list for a run that retrieves nothing."""
    cases = plan.settings(run.cell).cases
    names |= {"dataset": run.dataset, "case_count": cases.count, **dict(cases)}
    return [pattern.format(**names)] if cases.retriever else []


def output_files(name):
    if name in plan.config.figures:
        return [f"{FIGURE}.{suffix}".format(target=name) for suffix in ("pdf", "png")]
    return [f"{TABLE}.{suffix}".format(target=name) for suffix in ("md", "tex", "csv")]


# ---- Starting a step ------------------------------------------------------------------------------

ENVIRONMENT = "../envs/ckbc.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
USES_GPU = plan.config.device != "cpu"

# Snakemake redoes a job whose command changes, so the paths of this checkout stay out of it.
shell.prefix(
    "set -euo pipefail; "
    f"export PYTHONPATH={shlex.quote(PACKAGE_PARENT)}${{{{PYTHONPATH:+:$PYTHONPATH}}}}; "
    f"CKBC_PYTHON={'python' if IN_CONDA else shlex.quote(sys.executable)}; "
)


def step(name, inputs="", outputs="", params="settings"):
    """The command for ckbc.steps.NAME, which gets these inputs, outputs and params by name."""
    words = [f'exec "$CKBC_PYTHON" -P -m ckbc.steps.{name} --log {{log:q}}']
    words += [f"--{key} {{input.{key}:q}}" for key in inputs.split()]
    words += [f"--{key} {{output.{key}:q}}" for key in outputs.split()]
    words += ["--json", *(f"{{params.{key}:q}}" for key in params.split())]
    return " ".join(words)


def tracked(arguments):
    """A step's arguments, from a function of the wildcards. A change to them redoes the job."""
    return lambda wildcards: to_json(arguments(wildcards)).decode()


def untracked(arguments):
    """Arguments that redo nothing: Snakemake does not track a function that takes `input`."""
    return lambda wildcards, input: to_json(arguments(wildcards)).decode()


def code_of(name):
    return lambda wildcards: code_digest(name)


def memory(cost):
    return lambda wildcards, attempt: memory_request(cost(wildcards), attempt)


def minutes(cost, gpu=False):
    return lambda wildcards, threads, attempt: time_request(cost(wildcards), gpu, threads, attempt)


def stop_without_gpu():
    if workflow.local_exec and workflow.is_main_process and not workflow.touch:
        jobs = [job for job in workflow.dag.needrun_jobs() if job.rule.name == "train_generator"]
        with one_message():
            require_gpu(plan, [Run.named(job.wildcards) for job in jobs], workflow.cores)


# ---- Each rule's inputs and arguments -------------------------------------------------------------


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
        "seed": run.seed,
        "code": code_digest("train_generator"),
    }


def prediction_inputs(wildcards):
    run = Run.named(wildcards)
    samples, trained = plan.samples(run), plan.trained_as(run)
    return {
        # A folder has no checksum, so touching it would count as a change; the summary has one.
        "model": ancient(run_file(trained, "model")),
        "training": run_file(trained, "training.json"),
        "test": sample_file(run, "test"),
        "base": sample_file(run, "test_base"),
        "cases": retrieval_files(run, CASES, base=samples.test_base, sample=samples.test),
    }


def record_inputs(wildcards):
    run = Run.named(wildcards)
    return {
        "training": run_file(plan.trained_as(run), "training.json"),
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


def record_files(wildcards):
    return [run_file(run, "record.json") for run in plan.runs(wildcards.target)]


def needed_records(wildcards):
    return [] if plan.config.finished_only else record_files(wildcards)


def finished_records(wildcards):
    """Records that are no input, so that none is made: their times stand in for that."""
    found = filter(os.path.exists, record_files(wildcards)) if plan.config.finished_only else []
    return [os.path.getmtime(path) for path in found]


def output_arguments(wildcards):
    return {
        "definition": plan.outputs[wildcards.target],
        "context": plan.context(wildcards.target),
    }


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


def embedding_cost(wildcards):
    return costs.embedding(wildcards.dataset, wildcards.sample)


def embedding_threads(wildcards):
    """A small sample takes less time to embed than its job takes to start."""
    large = costs.triples(wildcards.dataset, wildcards.sample) > 10_000
    return plan.config.threads if large else 1


def indexing_cost(wildcards):
    return costs.search(wildcards.dataset, wildcards.sample, "test")


def search_cost(wildcards):
    return costs.search(wildcards.dataset, wildcards.base, wildcards.sample)


def training_cost(wildcards):
    return costs.training(Run.named(wildcards))


def prediction_cost(wildcards):
    return costs.prediction(Run.named(wildcards))
