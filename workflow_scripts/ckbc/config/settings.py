"""The settings of a run and of a harvest. Their values come from config.yaml.

A setting that is added after a release needs a default here too: the value that gives the earlier
behaviour. What was stored before it existed then opens, and still counts as current.
"""

import json
import re
from collections.abc import Callable
from string import Formatter
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    WithJsonSchema,
    model_serializer,
    model_validator,
)

from ckbc.errors import CkbcError


def _reject_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


def _slots(*allowed: str) -> AfterValidator:
    def check(template: str) -> str:
        for _, slot, specification, conversion in Formatter().parse(template):
            if slot is not None and (slot not in allowed or specification or conversion):
                names = ", ".join(f"{{{name}}}" for name in allowed)
                raise ValueError(f"A template's slots should be among {names}")
        return template

    return AfterValidator(check)


def _file_and_name(reference: str) -> str:
    if not re.fullmatch(r".+\.py:[^\W\d]\w*", reference):
        raise ValueError("Input should be a class or function of your own, as FILE.py:NAME")
    return reference


def _parse_scalar(value: Any) -> Any:
    """Parse a number or boolean that came as text, such as from --config, or 1e-5 in YAML."""
    is_typed = isinstance(value, str) and re.fullmatch(_JSON_SCALAR, value)
    return json.loads(value) if is_typed else value


_JSON_SCALAR = r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?"
_NUMBER = BeforeValidator(_reject_bool)
Count = Annotated[int, Field(ge=0), _NUMBER]
PositiveCount = Annotated[int, Field(gt=0), _NUMBER]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
PositiveAmount = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Shots = PositiveCount | Literal["full"]
Device = Literal["cuda", "cpu", "auto"]
TrainingPrecision = Literal["auto", "float32", "bfloat16"]
Precision = Literal["auto", "float32", "bfloat16", "int8", "fastest"]
Scope = Literal["relation", "all"]
# Addresses are logged and stored, and any other query could hold a key.
_API_VERSION = r"(\?api-version=[A-Za-z0-9.-]+)?"
Address = Annotated[str, Field(pattern=rf"^https?://[^/@?#\s]+(/[^?#\s]*)?{_API_VERSION}$")]
OwnCode = Annotated[str, AfterValidator(_file_and_name)]
Value = Annotated[JsonValue, BeforeValidator(_parse_scalar), WithJsonSchema({})]
Parameters = Annotated[dict[str, Value], AfterValidator(lambda given: dict(sorted(given.items())))]
RetrieverKind = Literal["sentence_transformer", "dpr"]


class Section(BaseModel):
    """A group of keys, none of them unknown."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Settings(Section):
    """Keys that decide a result, and so are stored with it.

    One that has its default is not written, so adding it changes no record, fingerprint or job.
    """

    @model_serializer(mode="wrap")
    def _without_defaults(self, serialise: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in serialise(self).items()
            if getattr(self, name) != fields[name].default
        }


class LearningSettings(Settings):
    """How the retriever is trained with the generator, where `source` is `learned`."""

    sets: PositiveCount
    """The ranking is cut into this many sets of cases, and the loss is marginalised over them."""
    temperature: PositiveAmount | None
    """Scores are divided by it. With null, by 10 for DPR and by 0.1 for a sentence encoder."""
    refresh_every: PositiveCount
    """Steps after which the cases are embedded again."""


class CaseSettings(Settings):
    """Which cases are shown before a query."""

    count: Count
    """Cases for each query. With 0 there are no prompts either, which is COMET."""
    source: Literal["retrieved", "random", "learned"] | OwnCode
    """The nearest cases, cases drawn uniformly, the nearest by a retriever that learns, or those
    of your own class or function, as `FILE.py:NAME`."""
    retriever: str
    """An entry of `retrievers`."""
    scope: Scope
    """Take cases from the query's relation, or from the whole case base."""
    mask_probability: Share
    """How often a training example loses its cases. With 1 the test has none either."""
    test_base: Literal["sample", "full"]
    """The case base at test time: the sample that was trained on, or the full training set."""
    learning: LearningSettings | None
    parameters: Parameters = {}
    """Keyword arguments for a `source` of your own."""

    @property
    def own_code(self) -> list[str]:
        """Return the source in a list, if it is the researcher's own."""
        return [self.source] if ":" in self.source else []


_NO_CASES = CaseSettings(
    count=0,
    source="random",
    retriever="",
    scope="relation",
    mask_probability=0,
    test_base="sample",
    learning=None,
)


class PromptSettings(Settings):
    """How cases and query become the model's input."""

    opening: str
    """The text before the cases."""
    closing: str
    """The text after the cases."""
    case: Annotated[str, _slots("subject", "relation", "object", "sentence")]
    """One case. `{relation}` is the relation's phrase; `{sentence}` is the triple as a sentence."""
    query: Annotated[str, _slots("subject", "relation", "sentence")]
    """The query, which ends the input. Its `{sentence}` stops before the object."""
    nearest_last: bool
    """Put the most similar case last, next to the query."""
    lines: bool
    """Give each case a line. A causal model then ends its object with a line break, as they do."""
    chat: bool = False
    """Ask a chat model in turns, in its own template: each case is a query and its answer."""


class TrainingSettings(Settings):
    """AdamW with warm-up and early stopping on the dev loss."""

    learning_rate: PositiveAmount
    """The rate after warm-up."""
    weight_decay: Amount
    """AdamW's weight decay."""
    max_gradient_norm: PositiveAmount
    """Gradients are clipped to this norm."""
    batch_size: PositiveCount
    """Examples in a step."""
    warmup_steps: Count
    """Steps over which the rate rises linearly."""
    decay: Literal["constant", "linear"]
    """What the rate does after warm-up. `linear` needs `epochs`."""
    epochs: Count | None
    """The maximum number of epochs. With null, early stopping decides; 0 skips training."""
    min_steps: Count
    """Epochs are added until there are this many steps."""
    evaluate_every: PositiveCount | Literal["epoch"]
    """Steps between evaluations on dev. The last step is always evaluated."""
    patience: PositiveCount
    """Stop at this many evaluations in a row that are no better than the best."""
    precision: TrainingPrecision
    """The precision of training; `auto` is bfloat16 where the device has it."""
    max_steps: PositiveCount | None = None
    """End at this step at the latest, whatever `epochs` and `min_steps` say."""
    lora_rank: Count = 0
    """Above 0, train adapters of this rank (LoRA) on frozen weights, held in `precision`."""

    def check_end(self, place: str) -> None:
        """Refuse a linear decay without epochs. A validator cannot: each may have its overlay."""
        if self.decay == "linear" and self.epochs is None:
            raise CkbcError(
                f"A run's `{place}.decay` is linear, but `{place}.epochs` sets no end for it. "
                "Set the epochs, or make the decay constant."
            )


class DecodingSettings(Settings):
    """How an object is generated."""

    method: Literal["generate", "copy", "constant", "read"]
    """The last three take no model: the nearest case's object, one text for each relation, or
    another system's predictions."""
    top_k: PositiveCount
    """Sample from this many likeliest tokens; 1 is greedy."""
    samples: PositiveCount
    """Above 1, this many are drawn, and the one that agrees best with the others is taken."""
    beams: PositiveCount
    """Above 1, beam search takes the place of greedy search or sampling."""
    max_new_tokens: PositiveCount
    """The longest generation."""
    require_word: bool
    """Forbid stopping before the first word."""
    avoid_subject: bool
    """Among samples or beams, skip the subject itself unless there is nothing else."""
    choose: Literal["agreement", "likeliest"] = "agreement"
    """`likeliest` searches for the `beams` most probable whole objects, and draws no samples."""
    precision: Precision = "float32"
    """The weights' precision in generating and scoring. `auto` is bfloat16 where the device has it.
    `fastest` is int8 on an x86 CPU with AVX2 and without AMX, and otherwise `auto`."""
    file: Annotated[str, _slots("dataset", "shots", "seed", "split")] | None = None
    """The predictions to `read`. Its name may hold `{dataset}`, `{shots}`, `{seed}`, `{split}`."""

    def for_completing(self, objects: int = 1) -> "DecodingSettings":
        """Adapt the settings to a user's queries, where a lone sample or empty object is no use."""
        changes = {
            "top_k": self.top_k if self.samples > 1 else 1,
            "beams": objects,
            "require_word": True,
            "choose": self.choose if objects == 1 else "likeliest",
        }
        return self.model_copy(update=changes)


class ModelSettings(Settings):
    """All that decides a trained model, beside its data, seed and pretrained weights."""

    cases: CaseSettings
    prompt: PromptSettings
    training: TrainingSettings

    @property
    def trains_nothing(self) -> bool:
        return self.training.epochs == 0 and self.cases.source != "learned"


class RunSettings(ModelSettings):
    decoding: DecodingSettings

    def effective(self) -> "RunSettings":
        """Return a copy with settings that have no effect blanked, so equal runs compare equal."""
        self.training.check_end("training")
        cases, prompt = self.cases, self.prompt
        if (self.decoding.method == "read") != bool(self.decoding.file):
            raise CkbcError("`decoding.method: read` and `decoding.file` go together. Set both.")
        if not cases.own_code:
            cases = cases.model_copy(update={"parameters": {}})
        if cases.count == 0 or cases.mask_probability == 1 or self.decoding.file:
            cases = _NO_CASES
            blank = {"opening": "", "closing": "", "case": "", "nearest_last": True}
            prompt = prompt.model_copy(update=blank)
        elif cases.source != "learned":
            retriever = cases.retriever if cases.source == "retrieved" else ""
            cases = cases.model_copy(update={"retriever": retriever, "learning": None})
        elif cases.learning is None or self.decoding.method != "generate":
            raise CkbcError(
                "A run's `cases.source` is `learned`, which needs `cases.learning` and a model to "
                "learn with. Set those, or make the source `retrieved`."
            )
        return self.model_copy(update={"cases": cases, "prompt": prompt})

    def for_training(self) -> ModelSettings:
        """Drop the test-time settings, so that variants that differ only in them share a model."""
        cases = self.cases.model_copy(update={"test_base": "sample"})
        return ModelSettings(cases=cases, prompt=self.prompt, training=self.training)


class Hardware(Section):
    """Where a job runs. None of this changes a result, beyond rounding."""

    device: Device
    runs_per_gpu: PositiveCount
    inference_batch_size: PositiveCount


class ServerLimits(Section):
    """How model servers are asked. None of this changes a result."""

    concurrency: PositiveCount
    """Requests that may be under way at once."""
    timeout_seconds: PositiveAmount
    """A request with no answer by then is sent again."""


class Server(ServerLimits):
    """One server, as a job reaches it."""

    url: Address
    chat: bool
    """Use its chat route, and not the one that continues a text."""
    cache: str | None = None
    """The file for its answers, if not the one in the user's cache."""


# ---- Harvesting, and the models that judge a harvest ---------------------------------------------

Corruption = Literal[
    "random_subject",
    "random_object",
    "object_of_the_relation",
    "other_relation",
    "swapped",
    "repeated",
    "run_on",
]


class ContextSettings(Settings):
    """The triples with similar subjects that are shown before a query."""

    retriever: str
    """An entry of `retrievers`. It embeds the subjects, which are compared by cosine."""
    least: Count
    """Their number is drawn from `least` to `most`."""
    most: Count
    """Their number is drawn from `least` to `most`."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.least > self.most:
            raise ValueError("`least` should not be above `most`")
        return self


class TuningSettings(Settings):
    """What is trained on the knowledge base's sentences."""

    method: Literal["prefix", "full", "none"]
    """Train a prefix in front of the frozen model, all of the model, or nothing."""
    prefix_tokens: PositiveCount
    """The length of the prefix."""
    prefix_text: Annotated[str, Field(pattern=r"\S")]
    """The prefix starts as the keys and values of this text, cut or repeated to its length."""
    texts: PositiveCount | None
    """Train on a sample of this many triples, if not on all."""
    dev_texts: PositiveCount
    """The dev loss is that of at most this many triples."""


class SearchSettings(Settings):
    """How a query's objects are generated."""

    method: Literal["diverse", "beam"]
    """Diverse beam search with one beam in each group, or ordinary beam search."""
    beams: PositiveCount
    """The number of beams, which in diverse search is the number of groups."""
    penalty: Amount
    """Lambda: what a token loses for each earlier group that chose it at this step."""
    break_share: Share
    """Alpha: the share of that penalty for tokens that end a sentence. With 1, p-DBS is DBS."""
    orders: PositiveCount
    """The search is repeated with the context in up to this many orders."""
    max_new_tokens: PositiveCount
    """The longest object, with the mark that ends it."""


class FilterSettings(Settings):
    """Which candidates are kept. Neither the critic nor any label is used."""

    keep: Share
    """Beta is the score that keeps this share of the candidates."""
    min_score: Share | None
    """Or beta itself."""
    tidy: bool
    """Then drop known triples, repeated subjects, cut-off objects and near-duplicates."""


class HarvesterSettings(Settings):
    """All that decides a tuned model, beside its data and pretrained weights."""

    seed: Count
    """Picks the samples, the contexts' lengths and orders, and the data order."""
    contexts: ContextSettings
    tuning: TuningSettings
    training: TrainingSettings


class HarvestSettings(HarvesterSettings):
    search: SearchSettings
    filter: FilterSettings

    def for_tuning(self) -> HarvesterSettings:
        return HarvesterSettings(
            seed=self.seed, contexts=self.contexts, tuning=self.tuning, training=self.training
        )


class CriticSettings(Settings):
    """The classifier behind `accuracy`."""

    encoder: str
    """A BERT-like encoder to fine-tune: a hub name, `name@revision`, or a folder."""
    seed: Count
    """Picks the false triples and the data order."""
    triples: PositiveCount | None
    """Train on this many triples from the top of the training file, if not on all."""
    held_out_triples: PositiveCount
    """At most this many true dev triples, and test triples, are corrupted to check the critic."""
    negatives: Annotated[dict[Corruption, PositiveAmount], Field(min_length=1)]
    """How often each kind of false triple is drawn. Each true triple comes with one."""
    training: TrainingSettings


class VerifySettings(Settings):
    """How triples get their `confidence`."""

    seed: Count
    """Picks the triples to learn from, their corruptions, and the held-out labels."""
    examples: Count
    """It learns from this many of a knowledge base's triples, each with a corrupted one."""
    precision: Precision
    """The weights' precision, as in `decoding.precision`."""


class FillSettings(Settings):
    """How `ckbc fill` and `ckbc backtest` ask, and what `fill` keeps."""

    objects: Annotated[int, Field(ge=1, le=50)] | None
    """The maximum number of objects in a cell that can have several. With null, all likely ones."""
    spare_objects: Annotated[int, Field(ge=0, le=50)]
    """The model proposes this many more objects than a relation's cells usually hold."""
    own_facts: Count
    """The model sees this many of the subject's other cells: the most relevant ones."""
    similar_rows: Count = 3
    """It sees this many of the most similar rows, after some examples that a relation shares."""
    tested: Annotated[int, Field(ge=1, le=1000)] = 24
    """The backtest asks the model up to this many known cells of each relation."""
    reader: str = "smollm3_3b"
    """The entry of `models` that is the default with `--docs`. A smaller one reads much worse."""
    min_confidence: Share
    """A gap stays empty where nothing reaches this."""
    precision: Precision = "fastest"
    """The weights' precision, as in `decoding.precision`. `complete.decoding` overrides it."""


def without_login(url: str) -> str:
    """Return an address without any user and password in it."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


class JudgeSettings(Settings):
    """The language model behind the second paper's "Score"."""

    url: Annotated[str, Field(pattern=rf"^https?://[^/@?#\s]+[^?#\s]*{_API_VERSION}$")] | None
    """An OpenAI-compatible address, such as `http://localhost:8000/v1`. With null, no Score."""
    model: str | None
    """The model's name at that address."""
    key_variable: str
    """The environment variable that holds the API key, if the address needs one."""
    triples: PositiveCount
    """Each row's Score is the mean over a sample of this many of its triples."""
    requests_per_minute: PositiveAmount
    """The rate limit. A server's `Retry-After` is honoured too."""

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if self.url and not self.model:
            raise ValueError("A `url` needs the `model` to ask there")
        return self


def check_template(relation: str, template: str) -> None:
    slots = [template.count(slot) for slot in ("{subject}", "{object}")]
    if slots != [1, 1] or not template.endswith("{object}"):
        raise CkbcError(
            f"The template of {relation}, {template!r}, should have {{subject}} once and end with "
            "its only {object}, as in '{subject} is used for {object}'."
        )
