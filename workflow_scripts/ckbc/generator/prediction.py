"""A generator at work on many queries: generations, and the loss of their true objects."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import torch

from ckbc.engine.batches import batched_by_length
from ckbc.generator.decoding import Generation, beam_search, decode
from ckbc.generator.prompts import Generator, Prompt
from ckbc.generator.scoring import Loss, score_targets
from ckbc.kb.triples import TRIPLE_SCHEMA, Query
from ckbc.progress import Progress
from ckbc.retrieval.cases import CASES_TYPE
from ckbc.settings import DecodingSettings

PREDICTION_SCHEMA = pa.schema([*TRIPLE_SCHEMA, ("score", pa.float32()), ("cases", CASES_TYPE)])


class Prediction(NamedTuple):
    prompt: Prompt
    generations: list[Generation]
    """Best first. Only beam search gives more than one."""
    reference_loss: Loss


@torch.inference_mode()
def predict(
    generator: Generator,
    prompts: Sequence[Prompt],
    settings: DecodingSettings,
    seed: int,
    batch_size: int,
    references: Mapping[Query, Sequence[str]] | None = None,
    report: bool = True,
) -> list[Prediction]:
    """Generate for each prompt and score its references, reading the prompt once for both."""
    model = generator.language_model
    predictions: dict[int, Prediction] = {}
    progress = Progress("Generating", len(prompts))
    lengths = [len(prompt.tokens) for prompt in prompts]
    for rows in batched_by_length(lengths, max(1, batch_size // settings.beams)):
        batch = [prompts[row] for row in rows]
        losses = [Loss(0.0, 0)] * len(batch)
        if references or settings.beams == 1:
            reading = model.read([prompt.tokens for prompt in batch])
        if references:
            targets = [
                [generator.target(prompt, object_) for object_ in references[prompt.query]]
                for prompt in batch
            ]
            losses = score_targets(model, reading, targets, batch_size)
        if settings.beams == 1:
            drawn = zip(batch, decode(model, reading, batch, settings, seed), strict=True)
            generations = [[_chosen(samples, prompt, settings)] for prompt, samples in drawn]
        else:
            found = zip(batch, beam_search(model, batch, settings), strict=True)
            generations = [_allowed(beams, prompt, settings) for prompt, beams in found]
        predictions.update(zip(rows, map(Prediction, batch, generations, losses), strict=True))
        if report:
            progress.advance(len(rows))
    return [predictions[row] for row in range(len(prompts))]


def _chosen(
    samples: Mapping[Generation, int], prompt: Prompt, settings: DecodingSettings
) -> Generation:
    allowed = _allowed(samples, prompt, settings)
    if len(allowed) == 1:
        return allowed[0]
    from ckbc.generator.agreement import most_agreed  # NLTK takes a second to load.

    return most_agreed({generation: samples[generation] for generation in allowed})


def _allowed(
    generations: Collection[Generation], prompt: Prompt, settings: DecodingSettings
) -> list[Generation]:
    subject = prompt.query.subject.casefold()
    others = [one for one in generations if one.text.casefold() != subject]
    return others if settings.avoid_subject and others else list(generations)


def prediction_table(predictions: Sequence[Prediction]) -> pa.Table:
    """Each query's best generation, with the loss of its references as further columns."""
    rows = [
        {
            **prompt.query._asdict(),
            "object": generations[0].text,
            "score": generations[0].score,
            "cases": list(prompt.cases),
            "reference_nats": loss.nats,
            "reference_tokens": loss.tokens,
        }
        for prompt, generations, loss in predictions
    ]
    further = [("reference_nats", pa.float64()), ("reference_tokens", pa.int64())]
    return pa.Table.from_pylist(rows, pa.schema([*PREDICTION_SCHEMA, *further]))
