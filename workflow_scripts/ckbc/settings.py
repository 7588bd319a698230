"""The settings of one run. They have no defaults here: every default stands in config.yaml."""

from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ckbc.errors import CkbcError


def _not_a_truth_value(value: Any) -> Any:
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


_NUMBER = BeforeValidator(_not_a_truth_value)
Count = Annotated[int, Field(ge=0), _NUMBER]
PositiveCount = Annotated[int, Field(gt=0), _NUMBER]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), _NUMBER]
PositiveAmount = Annotated[float, Field(gt=0, allow_inf_nan=False), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
Shots = PositiveCount | Literal["full"]
Device = Literal["cuda", "cpu", "auto"]
Scope = Literal["relation", "all"]
RetrieverKind = Literal["sentence_transformer", "dpr"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class LearningSettings(Settings):
    """How the retriever is trained with the generator, where `source` is `learned`."""

    sets: PositiveCount
    """The ranking is cut into this many sets of cases, and the loss is marginalised over them."""
    temperature: PositiveAmount | None
    """Scores are divided by it. With null, by 10 for DPR and by 0.1 for a sentence encoder."""
    refresh_every: PositiveCount
    """Steps after which the cases are embedded anew."""


class CaseSettings(Settings):
    """Which cases stand in front of a query."""

    count: Count
    """Cases for each query. With 0 there are no prompts either, which is COMET."""
    source: Literal["retrieved", "random", "learned"]
    """The nearest cases, cases drawn uniformly, or the nearest by a retriever that learns."""
    retriever: str
    """An entry of `retrievers`."""
    scope: Scope
    """Take cases from the query's relation, or from the whole case base."""
    mask_probability: Share
    """How often a training example loses its cases. With 1 the test has none either."""
    test_base: Literal["sample", "full"]
    """The case base at test time: the sample that was trained on, or the full training set."""
    learning: LearningSettings | None = None


_NO_CASES = CaseSettings(
    count=0, source="random", retriever="", scope="relation", mask_probability=0, test_base="sample"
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
    lines: bool = False
    """Give each case a line. A causal model then ends its object with a line break, as they do."""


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
    """The most epochs. With null only early stopping ends the training; with 0 there is none."""
    min_steps: Count
    """Epochs are added until there are this many steps."""
    evaluate_every: PositiveCount | Literal["epoch"]
    """Steps between evaluations on dev. The last step is always evaluated."""
    patience: PositiveCount
    """Stop at this many evaluations in a row that are no better than the best."""
    precision: Literal["auto", "float32", "bfloat16"]
    """Of the training steps; `auto` is bfloat16 where the device has it. Scoring is in float32."""

    def check_end(self, place: str) -> None:
        """No validator, since two overlays may set the decay and the epochs between them."""
        if self.decay == "linear" and self.epochs is None:
            raise CkbcError(
                f"A run's `{place}.decay` is linear, but `{place}.epochs` sets no end for it. "
                "Set the epochs, or make the decay constant."
            )


class DecodingSettings(Settings):
    """How an object is generated."""

    method: Literal["generate", "copy", "constant"]
    """The last two take no model: the nearest case's object, or one text for each relation."""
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
    """Among samples or beams, pass over the subject itself unless there is nothing else."""

    def likeliest(self, beams: int = 1) -> "DecodingSettings":
        """For completing a knowledge base, where a lone sample or an empty object is of no use."""
        top_k = self.top_k if self.samples > 1 else 1
        return self.model_copy(update={"top_k": top_k, "beams": beams, "require_word": True})


class ModelSettings(Settings):
    """All that decides a trained model, beside its data, seed and pretrained weights."""

    cases: CaseSettings
    prompt: PromptSettings
    training: TrainingSettings


class RunSettings(ModelSettings):
    decoding: DecodingSettings

    def effective(self) -> "RunSettings":
        """With all that has no effect blanked, so that equal runs compare equal."""
        self.training.check_end("training")
        cases, prompt = self.cases, self.prompt
        if cases.count == 0 or cases.mask_probability == 1:
            cases = _NO_CASES
            blank = {"opening": "", "closing": "", "case": "", "nearest_last": True}
            prompt = prompt.model_copy(update=blank)
        elif cases.source == "random":
            cases = cases.model_copy(update={"retriever": "", "learning": None})
        elif cases.source == "retrieved":
            cases = cases.model_copy(update={"learning": None})
        elif cases.learning is None or self.decoding.method != "generate":
            raise CkbcError(
                "A run's `cases.source` is `learned`, which needs `cases.learning` and a model to "
                "learn with. Set those, or make the source `retrieved`."
            )
        return self.model_copy(update={"cases": cases, "prompt": prompt})

    def for_training(self) -> ModelSettings:
        """Without what matters only at test time, so that such variants share a model."""
        cases = self.cases.model_copy(update={"test_base": "sample"})
        return ModelSettings(cases=cases, prompt=self.prompt, training=self.training)


class Hardware(Settings):
    """Where a job runs. None of this changes a result, beyond rounding."""

    device: Device
    runs_per_gpu: PositiveCount
    inference_batch_size: PositiveCount
