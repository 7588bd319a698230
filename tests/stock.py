"""The plain way to do with transformers what the generator does, as the oracle for its tests."""

import pytest
import torch
import transformers as hf

import tiny
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import to_triples
from ckbc.kb.wording import Wording
from ckbc.models import Runtime
from ckbc.models.harvester import HarvesterDescription, load_harvester
from ckbc.models.local.model import LocalModel
from ckbc.pipeline.candidates import rows_by_query
from ckbc.pipeline.harvest_prompts import Harvester
from ckbc.pipeline.prompts import Generator, PromptTemplate
from ckbc.pipeline.propose import propose
from ckbc.pipeline.select import choose
from ckbc.pretrained import fetch
from ckbc.retrieval.sources import RandomCases, StoredCases
from ckbc.training.generator import CompletionObjective, token_losses

FAMILIES = ["bart", "t5", "gpt2", "llama"]
TRIPLES = to_triples(read_kb(tiny.EXAMPLE_KB).table)
WORDING = Wording.resolve(triple.relation for triple in TRIPLES)
PHRASES = WORDING.phrases

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def generator(folder, device="cpu", variant="ecbrf"):
    prompt = tiny.settings(variant).prompt
    return Generator(LocalModel(folder, device, 32, prompt), PromptTemplate(prompt, WORDING))


def objective(generator, train, dev, source, mask_probability=0, kind=CompletionObjective):
    return kind(generator.model, generator.prompt, train, dev, source, mask_probability, 1)


def shown(count):
    """Queries with their cases, which make prompts of very different lengths."""
    source = RandomCases(TRIPLES, tiny.settings().cases, seed=0)
    queries = [triple.query for triple in TRIPLES[::17][:count]]
    return {query: source.cases(query)[: number % 4] for number, query in enumerate(queries)}


def examples(generator, count):
    """The tokens of those prompts, and of their targets."""
    network = generator.model.network
    prompts = [network.prompt_tokens(generator.prompt(*pair)) for pair in shown(count).items()]
    return prompts, [network.target_tokens(triple.object) for triple in TRIPLES[::17][:count]]


def mean_loss(network, prompts, targets):
    return token_losses(network, prompts, targets).mean()


def answers(generator, cases, seed=1, references=None, **decoding):
    """For each query of `cases`, the rows that are chosen."""
    settings = tiny.settings(decoding=decoding).decoding
    candidates = propose(generator, list(cases), StoredCases(cases), settings, seed, references)
    chosen = choose(candidates, settings, settings.beams)
    return [chosen.take(rows).to_pylist() for rows in rows_by_query(chosen).values()]


def model(folder):
    encoder_decoder = hf.AutoConfig.from_pretrained(folder).is_encoder_decoder
    auto = hf.AutoModelForSeq2SeqLM if encoder_decoder else hf.AutoModelForCausalLM
    return auto.from_pretrained(folder, use_kernels=False).eval()


def nats(model, prompt, target):
    """One example's summed loss: no batch, no padding, and the model's own loss."""
    if model.config.is_encoder_decoder:
        inputs, labels = prompt, target
    else:
        inputs, labels = prompt + target, [-100] * len(prompt) + target
    return model(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels])).loss * len(target)


def greedy(model, network, prompt, max_new_tokens):
    prefix = network.target_prefix
    forced = {"forced_bos_token_id": prefix[0]} if prefix else {}
    output = model.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt), dtype=torch.long),
        do_sample=False,
        num_beams=1,
        no_repeat_ngram_size=0,
        forced_eos_token_id=None,
        max_new_tokens=max_new_tokens + len(prefix),
        **forced,
    )[0].tolist()
    return network.text_of(output if model.config.is_encoder_decoder else output[len(prompt) :])


def harvester_description(folder, **changes):
    settings = tiny.harvest_settings(**changes).for_tuning()
    return HarvesterDescription(
        settings=settings, pretrained=fetch(str(folder)), templates=WORDING.templates
    )


def harvester(folder, device="cpu", nearest=None, **changes):
    description = harvester_description(folder, **changes)
    model = load_harvester(description, Runtime(device, 32))
    return Harvester(model, description.settings, description.wording, nearest or contexts())


def contexts():
    source = RandomCases(TRIPLES, tiny.settings(cases={"count": 5}).cases, seed=0)
    return {triple.query: source.cases(triple.query) for triple in TRIPLES}
