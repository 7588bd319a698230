"""Training on a user's knowledge base, from its triples to a model folder."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ckbc.completion.destination import Destination, workplace_for
from ckbc.completion.estimates import seconds_here, size_of, tokens_per_triple
from ckbc.completion.held_out import HeldOut, hold_out, scores_by_relation
from ckbc.completion.recipe import Recipe
from ckbc.devices import choose_device
from ckbc.engine.training import Trainer
from ckbc.experiments import cost
from ckbc.files import digest
from ckbc.generator.description import Description
from ckbc.generator.folder import save_model
from ckbc.generator.objective import CompletionObjective
from ckbc.generator.prediction import predict
from ckbc.generator.prompts import Generator
from ckbc.kb.triples import Query, Triple, write_parquet
from ckbc.pretrained import fetch, fetch_retriever
from ckbc.progress import duration
from ckbc.retrieval.cases import Case, read_cases, write_cases
from ckbc.retrieval.index import CaseIndex
from ckbc.retrieval.search import Searcher
from ckbc.retrieval.sources import case_source
from ckbc.schedule import Schedule
from ckbc.settings import ModelSettings

log = logging.getLogger(__name__)


def fit_model(
    triples: Sequence[Triple], phrases: dict[str, str], recipe: Recipe, destination: Destination
) -> None:
    config, entry = recipe.config, recipe.retriever
    device = choose_device(config.device, insist=True)
    split = hold_out(triples, config.fit)
    settings = _settings_for(recipe, len(split.train))
    decoding = recipe.settings.decoding.likeliest()
    with workplace_for(destination.path, "fit") as workplace:
        pretrained = fetch(recipe.model.name)
        retriever = fetch_retriever(entry.kind, entry.name, entry.case_encoder)
        started = time.monotonic()
        description = Description(
            settings=settings,
            seed=config.fit.seed,
            decoding=decoding,
            phrases=phrases,
            pretrained=pretrained,
            retriever=retriever,
        )
        generator = Generator.load(pretrained.folder(), description, device)
        seconds_to_finish = _announce(generator, split, settings, recipe)

        stamp = digest(description.model_dump(), split)
        searcher = Searcher(retriever, phrases, device)
        case_base, nearest = _retrieve(searcher, split, settings, workplace / stamp)
        source = case_source(settings.cases, split.train, nearest, description.seed)
        queries = dict.fromkeys(triple.query for triple in split.scored)
        prompts = [generator.prompt(query, source.cases(query)) for query in queries]
        batch_size = config.inference_batch_size
        objective = CompletionObjective(
            generator,
            split.train,
            split.dev,
            source,
            settings.cases.mask_probability,
            description.seed,
            batch_size,
        )
        time_limit = recipe.seconds - (time.monotonic() - started) - seconds_to_finish
        Trainer(
            objective,
            settings.training,
            description.seed,
            workplace / "checkpoints",
            stamp,
            time_limit,
        ).run()

        predicted = predict(generator, prompts, decoding, 0, batch_size)
        generations = {prompt.query: found[0].text for prompt, found, _ in predicted}
        scores = scores_by_relation(split, generations, nearest)
        destination.check()
        description = description.model_copy(update={"held_out": scores})
        save_model(destination.path, generator, description, case_base)


def _settings_for(recipe: Recipe, train_triples: int) -> ModelSettings:
    settings = recipe.settings.for_training()
    interval = Schedule(settings.training, train_triples).evaluation_interval
    interval = min(interval, recipe.config.fit.most_steps_between_evaluations)
    training = settings.training.model_copy(update={"evaluate_every": interval})
    return settings.model_copy(update={"training": training})


def _retrieve(
    searcher: Searcher, split: HeldOut, settings: ModelSettings, folder: Path
) -> tuple[pa.Table, Mapping[Query, Sequence[Case]]]:
    """The case base of all triples, and each query's nearest cases among the training triples."""
    everything = [triple for part in split for triple in part]
    base_file, cases_file = folder / "case_base.parquet", folder / "cases.parquet"
    if not base_file.exists():
        write_parquet(searcher.case_base(everything), base_file)
    case_base = pq.read_table(base_file)
    if not cases_file.exists():
        subjects = pa.array({triple.subject for triple in split.train})
        trained_on = case_base.filter(pc.is_in(case_base["subject"], subjects))
        index = CaseIndex.in_memory(trained_on, settings.cases.scope)
        # At least one, which the baseline copies.
        nearest = searcher.nearest(index, everything, max(1, settings.cases.count))
        write_cases(list(nearest), list(nearest.values()), cases_file)
    return case_base, read_cases(cases_file)


def _announce(
    generator: Generator, split: HeldOut, settings: ModelSettings, recipe: Recipe
) -> float:
    """Say how long this will take, and return the seconds that are needed after the training."""
    model = generator.language_model
    tokens = tokens_per_triple(model, split.train)
    workload = cost.Workload(settings, recipe.model.size or size_of(model), tokens)
    total = sum(map(len, split))
    preparing, training, finishing = (
        seconds_here(model, jobs)
        for jobs in (
            [
                cost.embedding(2 * total, tokens, cost.SENTENCE_ENCODER_MILLIONS_PER_TOKEN),
                cost.search(total, total),
            ],
            [workload.training(len(split.train), len(split.dev))],
            [
                workload.prediction(len(split.dev), 1),
                workload.prediction(len(split.scored), recipe.settings.decoding.samples),
            ],
        )
    )
    log.info(
        f"Training on {len(split.train):,} triples; {len(split.dev):,} pick the best checkpoint, "
        f"and {len(split.scored):,} are kept for scoring."
    )
    expected = preparing + training + finishing
    if expected <= recipe.seconds:
        log.info(f"Expected time: about {duration(expected)}.")
    else:
        log.warning(
            f"Expected time: about {duration(max(recipe.seconds, preparing + finishing))}. The "
            f"budget cuts the training short; in full it would take {duration(expected)}."
        )
    return finishing
