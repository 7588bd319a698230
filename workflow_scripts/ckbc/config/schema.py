"""The shape of config.yaml. `make schema` writes rules/config.schema.json from it."""

import json
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from ckbc.config.read_options import ReadOptions
from ckbc.config.settings import (
    Address,
    Amount,
    CaseSettings,
    Count,
    CriticSettings,
    DecodingSettings,
    Device,
    FillSettings,
    HarvestSettings,
    JudgeSettings,
    OwnCode,
    Parameters,
    PositiveAmount,
    PositiveCount,
    Precision,
    PromptSettings,
    RetrieverKind,
    Section,
    Server,
    ServerLimits,
    Settings,
    Share,
    Shots,
    TrainingSettings,
    Value,
    VerifySettings,
    check_template,
)
from ckbc.errors import CkbcError
from ckbc.pretrained import ON_A_SERVER

NAME_PATTERN = "[A-Za-z0-9_][A-Za-z0-9_.-]*"
Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Split = Literal["train", "dev", "test", "dev2", "wording"]
"""`dev2` is a second labelled file, to check the critic. `wording` phrases the relations."""
Benchmark = Literal["lmkbc", "physical", "redocred"]
Metric = Literal[
    "perplexity",
    "nats_per_object",
    "bleu2",
    "exact",
    "corpus_bleu",
    "chrf",
    "coco_bleu1",
    "coco_bleu2",
    "coco_bleu3",
    "coco_bleu4",
    "rouge_l",
    "cider",
    "novel_triples",
    "novel_objects",
    "unique_objects",
    "copied",
    "bleu2_seen",
    "bleu2_unseen",
    "perplexity_seen",
    "perplexity_unseen",
    "queries_seen",
    "queries_unseen",
]
RUN_LEVEL_METRICS = {
    *("corpus_bleu", "chrf", "coco_bleu1", "coco_bleu2", "coco_bleu3", "coco_bleu4"),
    *("unique_objects", "queries_seen", "queries_unseen", "accuracy"),
}
"""The metrics that have no score for each query."""
NO_MODEL = "none"


class Sampling(NamedTuple):
    """`size` triples of each relation or of the whole dataset, or `size` queries. None is all."""

    unit: Literal["relation", "dataset", "query"]
    size: int | None
    seed: int


class Overlay(Section):
    cases: dict[str, Any] = {}
    """Changes to `cases`."""
    prompt: dict[str, Any] = {}
    """Changes to `prompt`."""
    training: dict[str, Any] = {}
    """Changes to `training`."""
    decoding: dict[str, Any] = {}
    """Changes to `decoding`."""


class Labelled(Overlay):
    label: str | None = None
    """Its name in tables. The default is its key."""


class ScheduleEntry(Overlay):
    datasets: list[Name] | None = None
    """The datasets that the entry is for, if not all."""
    shots: list[Shots] | None = None
    """The sample sizes that the entry is for, if not all."""


class ModelSize(Section):
    parameters: PositiveAmount
    """Millions of parameters."""
    per_input_token: PositiveAmount
    """Millions of parameters that are used for each input token."""


class ModelEntry(Labelled):
    name: str
    """An encoder-decoder or causal model: a hub name, `name@revision`, or a folder."""
    size: ModelSize | None = None
    """For estimates of time and memory only. Without it, the model's config.json is used."""
    server: Address | None = None
    """An OpenAI-compatible address that has a model of this name. It cannot be trained."""

    @property
    def source(self) -> str:
        """Return the model's name in the form that `fetch` takes."""
        return f"{self.name}{ON_A_SERVER}" if self.server else self.name

    @model_validator(mode="before")
    @classmethod
    def _chat_by_default_on_a_server(cls, entry: Any) -> Any:
        if isinstance(entry, dict) and entry.get("server"):
            prompt = entry.get("prompt", {})
            return entry | {"prompt": {"chat": True} | prompt} if type(prompt) is dict else entry
        return entry


class RetrieverEntry(Settings):
    kind: RetrieverKind
    """Any sentence-transformers model, or a pair of DPR encoders."""
    name: str
    """A hub name, `name@revision`, or a folder. For DPR, the question encoder."""
    case_encoder: str | None = None
    """DPR's context encoder."""
    query_prompt: str | None = None
    """Text to put before a query, in place of any that the model's files name."""
    case_prompt: str | None = None
    """The same for a case."""

    @model_validator(mode="after")
    def _dpr_is_a_pair(self) -> Self:
        if self.kind == "dpr" and not self.case_encoder:
            raise ValueError("DPR needs a `case_encoder` too")
        return self


class Download(Section):
    provides: Annotated[list[Split], Field(min_length=1)]
    """Which of the dataset's files it supplies."""
    archive: bool = False
    """It is a tar archive with those files at its top level."""
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    """The checksum of what is downloaded."""
    urls: Annotated[list[str], Field(min_length=1)]
    """Addresses, tried in order."""


class DatasetSize(Section):
    relations: PositiveCount
    """The number of relations."""
    train: PositiveCount
    """Training triples."""
    dev: PositiveCount
    """Dev triples."""
    test: PositiveCount
    """Test triples."""
    tokens_per_triple: PositiveAmount
    """Tokens in a subject, its relation and its object together."""


class SplitColumn(Settings):
    name: str
    """The column that names each row's split."""
    dev: str
    """Its value in the dev rows."""
    test: str
    """Its value in the test rows."""


class Dataset(Labelled):
    file: str | None = None
    """One file in any supported format, split by subject as `held_out` says."""
    files: dict[Split, str] | None = None
    """Or three files, and perhaps `dev2`. Paths may start with `{raw_dir}` or `{workflow}`."""
    read: ReadOptions = ReadOptions()
    """Columns, sheet, encoding and language, where they are not recognised."""
    split_column: SplitColumn | None = None
    """For `verification`: the `file` has rows labelled true and false, and names their splits."""
    benchmark: Benchmark | None = None
    """For `completion` alone: the `files` are this benchmark's `train` and `test`, as published."""
    about: str = ""
    """What the knowledge base is about, for the model of `completion` and `fill`."""
    downloads: list[Download] = []
    """Where missing files come from."""
    strip_closing_stops: bool = False
    """Remove the full stops that close an object, under every relation."""
    phrases: dict[str, str] = {}
    """Relations in words. The default is the relation's name, split into words."""
    templates: dict[str, str] = {}
    """Relations as sentences, in place of the built-in ones: `{subject} grows in {object}`."""
    official_train_tuples: PositiveCount | None = None
    """Tuples in the published training file. Records and tables say if yours differs."""
    samples: str | None = None
    """A JSON file that names few-shot samples. Any size or seed that it lacks is drawn."""
    few_shot_dev: PositiveCount | None = None
    """Few-shot runs validate on this many dev triples of each relation, if not on all."""
    test_queries: PositiveCount | None = None
    """Test on this many queries, the same for every run, if not on all."""
    dev_queries: PositiveCount | None = None
    """The same for the dev queries, where `score_on` is `dev`."""
    size: DatasetSize | None = None
    """Rough counts, for estimates of time and memory only."""

    @model_validator(mode="after")
    def _one_file_or_three(self) -> Self:
        if (self.file is None) == (self.files is None):
            raise ValueError("Give either `file`, or `files` with train, dev and test")
        if self.benchmark:
            needed = ["train", "test", *(["wording"] if self.benchmark == "physical" else [])]
            if not self.paths.keys() >= set(needed):
                raise ValueError(f"This `benchmark` needs the `files` {', '.join(needed)}")
        elif self.files is not None and not self.files.keys() >= {"train", "dev", "test"}:
            raise ValueError("`files` should name train, dev and test; for one file use `file`")
        if self.split_column and not self.file:
            raise ValueError("A `split_column` is for one `file`, not for `files`")
        for download in self.downloads:
            if set(download.provides) - set(self.paths):
                raise ValueError("The download of a single `file` should provide `train` only")
            if len(download.provides) > 1 and not download.archive:
                raise ValueError("A download that provides several files should be an `archive`")
        return self

    @model_validator(mode="after")
    def _templates_have_their_slots(self) -> Self:
        try:
            for relation, template in self.templates.items():
                check_template(relation, template)
        except CkbcError as error:
            raise ValueError(str(error).removesuffix(".")) from error
        return self

    @property
    def paths(self) -> dict[Split, str]:
        """Return each split's file. A single file counts as `train`; the others are cut from it."""
        return self.files or {"train": self.file or ""}


class HeldOut(Settings):
    dev: Share
    """The share of triples for validation."""
    test: Share
    """The share of triples for testing."""
    seed: Count
    """Picks the subjects, the same for every run."""


class Only(Section):
    datasets: list[Name] | None
    """Only these datasets, if not all."""
    models: list[Name] | None
    """Only these models, if not all."""
    variants: list[Name] | None
    """Only these variants, if not all."""
    shots: list[Shots] | None
    """Only these sample sizes, if not all. It does not affect a harvest."""


class TableRow(Section):
    model: Name
    """An entry of `models`, or `none` for a variant whose `decoding.method` takes no model."""
    variant: Name
    """An entry of `variants`."""
    shots: list[Shots] | None = None
    """The table's sample sizes that the row has, if not all."""


class Tabular(Section):
    title: str
    """The heading."""
    datasets: Annotated[list[Name], Field(min_length=1)]
    """Entries of `datasets`."""
    shots: Annotated[list[Shots], Field(min_length=1)]
    """Sample sizes."""
    rows: Annotated[list[TableRow], Field(min_length=1)]


class OwnMetric(Section):
    code: OwnCode
    """The class or function that scores one query's generation, as `FILE.py:NAME`."""
    parameters: Parameters = {}
    """Its keyword arguments."""
    label: str | None = None
    """Its name in tables. The default is its key."""
    lower_is_better: bool = False
    """For findings, sweeps, and the marks of the best value."""


class Table(Tabular):
    metrics: Annotated[list[Literal[Metric, "accuracy"] | Name], Field(min_length=1)]
    """The metrics to show: ours, or entries of `metrics`."""
    accuracy_on: list[Name] | None = None
    """The datasets on which `accuracy` is measured, if not all. Each needs a critic trained."""
    notes: list[str] = []
    """Sentences to print under this table."""


class Sweep(Section):
    title: str
    """The heading."""
    model: Name
    """An entry of `models`."""
    variant: Name
    """The entry of `variants` whose setting is varied."""
    setting: Annotated[str, Field(pattern=r"^(cases|prompt|training|decoding)(\.\w+)+$")]
    """Its dotted name, such as `training.learning_rate`."""
    values: Annotated[list[Value], Field(min_length=2)]
    """Each becomes a variant, named after the sweep and the value."""
    datasets: Annotated[list[Name], Field(min_length=1)]
    """Entries of `datasets`."""
    shots: Annotated[list[Shots], Field(min_length=1)]
    """Sample sizes."""
    metrics: Annotated[list[Name], Field(min_length=1)]
    """The metrics to show. The first decides which value is best."""


class Examples(Tabular):
    choose: Literal["bleu_gap", "random"]
    """The queries on which the first and last rows' BLEU-2 differs most, or a seeded draw."""
    count: PositiveCount
    """Queries for each dataset and sample size."""


class Rated(Tabular):
    queries: PositiveCount
    """Queries for each dataset and sample size, from the runs of the first of `seeds`."""
    seed: Count
    """Picks the queries, their order, and which system is shown first."""

    @model_validator(mode="after")
    def _two_systems(self) -> Self:
        for shots in self.shots:
            if sum(row.shots is None or shots in row.shots for row in self.rows) != 2:
                raise ValueError(f"Raters compare two systems: give two `rows` for shots {shots}")
        return self


class Substitute(Section):
    variant: Name
    """An entry of `variants`."""
    shots: list[Shots]
    """The sample sizes at which it takes the place of `better`."""


class Finding(Section):
    text: str
    """The finding, in words."""
    meaning: str = ""
    """The question behind it, for someone who has not read the paper."""
    better: Name
    """The variant that should score better."""
    better_at: list[Substitute] = []
    """Variants that replace `better` at some sample sizes."""
    than: Name
    """The variant that it is compared with."""
    models: Annotated[list[Name], Field(min_length=1)]
    """Entries of `models`."""
    shots: Annotated[list[Shots], Field(min_length=1)]
    """Sample sizes."""
    more_than_at: Shots | None = None
    """The finding is that the gain is larger than at this sample size."""
    datasets: list[Name] | None = None
    """The table's datasets that the finding is about, if not all."""
    metrics: Annotated[list[Name], Field(min_length=1)]
    """Any metrics that have a score for each query."""

    def better_with(self, shots: Shots) -> str:
        """Return the variant that should score better at this sample size."""
        return next(
            (entry.variant for entry in self.better_at if shots in entry.shots), self.better
        )

    @model_validator(mode="after")
    def _compares_different_runs(self) -> Self:
        if self.than in map(self.better_with, self.shots) or self.more_than_at in self.shots:
            raise ValueError(
                "A finding should compare two variants, and `more_than_at` another size"
            )
        return self

    @model_validator(mode="after")
    def _metrics_can_be_paired(self) -> Self:
        if whole := sorted(RUN_LEVEL_METRICS.intersection(self.metrics)):
            raise ValueError(
                f"A run has no `{whole[0]}` for each query, which a finding's interval needs. "
                "Show that metric in a table, or name another"
            )
        return self


class Claims(Section):
    title: str
    """The heading."""
    datasets: Annotated[list[Name], Field(min_length=1)]
    """Entries of `datasets`."""
    findings: Annotated[dict[Name, Finding], Field(min_length=1)]


class Panel(Section):
    x_label: str
    """What the x axis shows."""
    shots: Shots
    """The sample size."""
    points: Annotated[dict[Name, Amount], Field(min_length=1)]
    """Variants, each with its place on the x axis."""


class Figure(Section):
    title: str
    """The heading."""
    metrics: Annotated[list[Metric | Name], Field(min_length=1)]
    """The metrics to show: ours, or entries of `metrics`."""
    dataset: Name
    """An entry of `datasets`."""
    model: Name
    """An entry of `models`."""
    panels: Annotated[list[Panel], Field(min_length=1)]


class Complete(Overlay):
    model: Name
    """An entry of `models`."""
    smaller: list[Name]
    """Entries of `models` to suggest, where that one would not fit or would be slow."""
    variant: Name
    """An entry of `variants`. Its training is left out."""


class Verify(VerifySettings):
    model: Name
    """An entry of `models`: a causal one, best with a chat template."""

    def settings(self) -> VerifySettings:
        return VerifySettings(**{name: getattr(self, name) for name in VerifySettings.model_fields})


class Fit(Overlay):
    model: Name
    """An entry of `models`."""
    variant: Name
    """An entry of `variants`."""
    lora: Overlay
    """Further changes under `--lora`, whose default model is `complete.model`."""
    seed: Count
    """Picks the held-out subjects, the data order and the dropout."""
    dev_share: Share
    """The share of triples that picks the best checkpoint."""
    scored_share: Share
    """The share of triples that the finished model is scored on."""
    most_held_out: PositiveCount
    """The approximate maximum number of triples in each share."""
    most_steps_between_evaluations: PositiveCount
    """The maximum number of steps between evaluations, for when an epoch is longer."""


class HarvestOverlay(Section):
    contexts: dict[str, Any] = {}
    """Changes to `harvest.contexts`."""
    tuning: dict[str, Any] = {}
    """Changes to `harvest.tuning`."""
    training: dict[str, Any] = {}
    """Changes to `harvest.training`."""
    search: dict[str, Any] = {}
    """Changes to `harvest.search`."""
    filter: dict[str, Any] = {}
    """Changes to `harvest.filter`."""


class HarvestSampling(Settings):
    samples: PositiveCount
    """Objects drawn for each query, each of at most `search.max_new_tokens`."""
    top_k: PositiveCount
    """Each token is drawn from this many likeliest ones."""


class HarvestVerified(Settings):
    most: PositiveCount | None
    """Keep this many of each query's triples, the most confident, if not all."""
    min_confidence: Share | None
    """Keep only those with at least this confidence."""


class HarvestVariant(HarvestOverlay):
    label: str | None = None
    """Its name in the table. The default is its key."""
    model: Name | None = None
    """A causal model among `models`, if not `harvest.model`."""
    precision: Precision = "float32"
    """The precision of an untuned model's weights, as in `decoding.precision`."""
    sampling: HarvestSampling | None = None
    """In place of the search, sample from an untuned model, whose context has a line a triple."""
    verified: HarvestVerified | None = None
    """After the filter, choose by the confidence that `verify` gives."""

    @property
    def own_generation(self) -> dict[str, Any]:
        """Return the variant's `precision` and `sampling`, if set; only for untuned models."""
        return self.model_dump(include={"precision", "sampling"}, exclude_defaults=True)


class HarvestCommand(HarvestOverlay):
    model: Name
    """An entry of `models`."""
    dev_share: Share
    """The share of triples that tells when to stop tuning."""


class HarvestQueries(Settings):
    split: Literal["train", "dev", "test"]
    """Harvest this split's queries. Recall is measured on test triples, for dev queries on dev."""
    count: PositiveCount | None
    """A sample of this many, if not all."""


class Labelling(Settings):
    rows: list[Name]
    """The rows whose triples are drawn to be labelled, as far as the table has them."""
    triples: PositiveCount
    """This many of each."""
    seed: Count
    """Picks them, and their order on the sheet."""
    criterion: str
    """What makes a triple true. It heads the sheet, and stays with the labels."""


class Harvest(HarvestSettings):
    title: str
    """The table's title."""
    dataset: Name
    """An entry of `datasets`."""
    model: Name
    """A causal model among `models`. Its changes to a run's settings do not apply here."""
    queries: HarvestQueries
    shards: PositiveCount | None = None
    """Jobs that share a search and its verdicts. With null, one for every 4,000 queries."""
    rows: Annotated[list[Name], Field(min_length=1)]
    """The variants that the table shows."""
    variants: dict[Name, HarvestVariant]
    """Named changes to the settings. Those that tune or search alike share that work."""
    labelling: Labelling
    """The target `labelling`, and the metric `true_labelled`."""
    departures: list[str]
    """Sentences of your own under the table. Changed settings get a note without them."""
    recipe: Name
    """The variant that `ckbc harvest` follows, on a knowledge base of your own."""
    command: HarvestCommand
    """The settings of `ckbc harvest --tune`."""

    def model_of(self, row: str) -> str:
        return self.variants[row].model or self.model


class VerificationVariant(Section):
    label: str | None = None
    """Its name in the table. The default is its key."""
    judge: Literal["verifier", "critic"] = "verifier"
    """What gives the confidences."""
    kb: Name | None = None
    """An entry of `datasets`, if not `verification.kb`."""
    labels: bool = False
    """The verifier learns from the dev labels too. On dev, from those of other subjects."""

    @model_validator(mode="after")
    def _only_the_verifier_learns(self) -> Self:
        if self.labels and self.judge == "critic":
            raise ValueError("Only the verifier learns from `labels`")
        return self


class Verification(Section):
    title: str
    """The table's title."""
    dataset: Name
    """An entry of `datasets`. Where it has no false rows, its held-out triples are corrupted."""
    kb: Name
    """The entry of `datasets` whose training triples the verifier and the critic learn from."""
    rows: Annotated[list[Name], Field(min_length=1)]
    """The variants that the table shows."""
    variants: dict[Name, VerificationVariant]
    """Ways to give triples a confidence."""
    departures: list[str]
    """Sentences under the table, on the set-up."""


CompletionMethod = Literal[
    "fill", "fill_with_docs", "best_passage", "audit", "commonest", "similar_row", "random_forest"
]


class CompletionVariant(Section):
    label: str | None = None
    """Its name in the table. The default is its key."""
    method: CompletionMethod
    """`fill`; for a dataset with documents `fill_with_docs`, and its baseline `best_passage`; an
    `audit` of planted errors; or a baseline that takes no model."""
    model: Name | None = None
    """An entry of `models`, if not `complete.model` or, with documents, `fill.reader`."""

    @property
    def reads(self) -> bool:
        """Return whether it is given the dataset's documents."""
        return self.method in ("fill_with_docs", "best_passage")


class Completion(Section):
    title: str
    """The table's title."""
    datasets: Annotated[list[Name], Field(min_length=1)]
    """Entries of `datasets`. One that is no `benchmark` has some of its known cells hidden."""
    audited: list[Name]
    """Those of them in which errors are planted, for an `audit` to find."""
    rows: Annotated[list[Name], Field(min_length=1)]
    """The variants that the table shows."""
    variants: dict[Name, CompletionVariant]
    """Ways to fill a cell, or to check it."""
    hidden: Annotated[float, Field(gt=0, lt=1)]
    """The share of a knowledge base's fillable cells that are hidden."""
    planted_errors: PositiveCount
    """How many errors are planted. An audit flags twice as many cells, its least confident ones."""
    seed: Count
    """Picks the hidden cells, the samples of queries, and the planted errors."""
    shards: PositiveCount
    """Jobs that share one dataset's queries, here and in the target `fill`."""
    departures: list[str]
    """Sentences under the table, on the set-up."""


class TaskSettings(Settings):
    """How a dataset's files become a knowledge base, and queries with known answers."""

    options: ReadOptions
    phrases: dict[str, str]
    templates: dict[str, str]
    benchmark: Benchmark | None = None
    score_on: Literal["test", "dev"] | None = None
    """With None nothing is hidden, and the queries are the real gaps."""
    hidden: float = 0
    queries: int | None = None
    seed: int = 0


class FillerJob(Section):
    """What a step needs to open `fill` as the config has it."""

    config: dict[str, Any]
    model: Name
    retriever: Name
    about: str
    reads: bool
    """It is given the dataset's documents."""
    cache: str
    """The folder in which the jobs share the model's answers."""


Output = Table | Examples | Rated | Figure | Claims | Harvest | Verification | Completion
"""What a target draws."""


class Config(Section):
    raw_dir: str
    """Raw files there are used and never changed; missing ones are downloaded into it."""
    results_dir: str
    """Where everything else is written."""
    published_dir: str
    """Where `publish` puts records and `published` reads them. It may start with `{workflow}`."""
    verify_checksums: bool
    """Refuse a file in `raw_dir` that differs from the published one."""
    device: Device
    """`cuda` refuses to train without a GPU; `auto` takes one if there is one; or `cpu`."""
    threads: PositiveCount
    """CPU threads for each job that runs a model."""
    runs_per_gpu: PositiveCount
    """Jobs that may share one of a machine's GPUs."""
    inference_batch_size: PositiveCount
    """Queries that are scored or generated for at once."""
    outputs: list[Name]
    """The tables and figures that `snakemake` makes when it is given no target."""
    seeds: Annotated[list[Count], Field(min_length=1)]
    """A seed picks the sample, the data order and the dropout."""
    only: Only
    """Lists that narrow which runs are made. Other cells show what is finished already."""
    finished_only: bool
    """Draw the outputs from the runs finished so far, and train nothing."""
    score_on: Literal["test", "dev"]
    """With `dev`, the same models answer dev queries, and the results go in `dev/`."""
    retrain: bool | list[Name]
    """Let a change of code redo finished trainings: all, or those of these variants (or `critic`).
    For any other, the workflow stops and asks."""
    setup: str | None
    """What a report calls this set-up, where it shows several."""
    departures: list[str]
    """Sentences of your own under every table. Changed settings get a note without them."""
    cases: CaseSettings
    """Which cases are shown before a query."""
    prompt: PromptSettings
    """How cases and query become the model's input."""
    training: TrainingSettings
    """How a generator is trained."""
    decoding: DecodingSettings
    """How an object is generated."""
    schedule: list[ScheduleEntry]
    """Changes to the settings for some datasets or sample sizes; later entries win. A setting at
    the top of a later config file wins over them."""
    variants: dict[Name, Labelled]
    """Named changes to the settings. Variants with the same training settings share one model."""
    models: dict[Name, ModelEntry]
    """Generators, by the names that rows give them."""
    retrievers: dict[Name, RetrieverEntry]
    """Encoders that find similar cases."""
    shots_per: Literal["relation", "dataset"]
    """Whether N-shot is N triples of each relation, or N in all."""
    held_out: HeldOut
    """How a dataset that comes as one file is split."""
    datasets: dict[Name, Dataset]
    """Knowledge bases, by the names that tables give them."""
    tables: dict[Name, Table]
    """Tables of metrics. Each key is a target."""
    sweeps: dict[Name, Sweep] = {}
    """Tables that compare the values of one setting, on dev. Each key is a target."""
    metrics: dict[Name, OwnMetric] = {}
    """Metrics of your own, by the names that tables, figures, findings and sweeps give them."""
    examples: dict[Name, Examples]
    """Tables of example generations. Each key is a target."""
    ratings: dict[Name, Rated]
    """Tables of people's ratings of two systems. Each key is a target."""
    figures: dict[Name, Figure]
    """Metrics against a setting. Each key is a target."""
    claims: dict[Name, Claims]
    """Tables of findings, each with a paired difference and a verdict. Each key is a target."""
    harvest: Harvest
    """The second paper: the target `harvest`, and `ckbc harvest`."""
    critic: CriticSettings
    """The classifier behind `accuracy`."""
    judge: JudgeSettings
    """The language model behind the second paper's Score."""
    server: ServerLimits
    """How a model's `server`, or `--server`, is asked."""
    complete: Complete
    """The defaults of `ckbc complete KB`, which trains nothing, and of `ckbc cases`."""
    verify: Verify
    """The verifier, in the workflow and in every command."""
    verification: Verification
    """The target `verification`: confidences against labels."""
    completion: Completion
    """The target `completion`: filled cells against people's answers."""
    fill: FillSettings
    """The defaults of `ckbc fill`."""
    fit: Fit
    """The defaults of `ckbc fit`."""

    @property
    def outputs_by_name(self) -> dict[str, Output]:
        named: dict[str, Output] = {
            **self.tables,
            **self.examples,
            **self.ratings,
            **self.figures,
            **self.claims,
        }
        return named | {
            name: getattr(self, name) for name in ("harvest", "verification", "completion")
        }

    def server_of(
        self, model: ModelEntry, prompt: PromptSettings | None = None, cache: str | None = None
    ) -> Server | None:
        """Return the model's server, if any. With no `prompt` (a harvest), use the model's own."""
        if not model.server:
            return None
        chat = prompt.chat if prompt else model.prompt["chat"]
        return Server(url=model.server, chat=chat, cache=cache, **dict(self.server))


if __name__ == "__main__":
    print(json.dumps(Config.model_json_schema(), indent=1))
