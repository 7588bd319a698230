"""The plain way to do with transformers what the generator does, as the oracle for its tests."""

import pytest
import torch
import transformers as hf

import tiny
from ckbc.generator.families import load_language_model
from ckbc.generator.layout import Layout
from ckbc.generator.prompts import Generator
from ckbc.harvesting.harvester import Harvester, HarvesterDescription
from ckbc.kb.phrases import phrases_for
from ckbc.kb.reading import read_kb
from ckbc.kb.templates import Sentences
from ckbc.kb.triples import to_triples
from ckbc.pretrained import fetch
from ckbc.retrieval.sources import RandomCases

FAMILIES = ["bart", "t5", "gpt2", "llama"]
TRIPLES = to_triples(read_kb(tiny.EXAMPLE_KB).triples)
PHRASES = phrases_for({triple.relation for triple in TRIPLES}, {})
SENTENCES = Sentences.for_relations(PHRASES, {}, {})

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def generator(folder, device="cpu", variant="ecbrf"):
    prompt = tiny.settings(variant).prompt
    model = load_language_model(folder, torch.device(device), prompt.lines)
    return Generator(model, Layout(prompt, PHRASES))


def examples(generator, count):
    """Prompts of very different lengths, and their targets."""
    source = RandomCases(TRIPLES, tiny.settings().cases, seed=0)
    triples = TRIPLES[::17][:count]
    prompts = [
        generator.prompt(triple.query, source.cases(triple.query)[: number % 4])
        for number, triple in enumerate(triples)
    ]
    targets = [generator.target(p, t.object) for p, t in zip(prompts, triples, strict=True)]
    return prompts, targets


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


def greedy(model, language_model, prompt, max_new_tokens):
    prefix = language_model.target_prefix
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
    return language_model.text_of(
        output if model.config.is_encoder_decoder else output[len(prompt) :]
    )


def harvester(folder, device="cpu", **changes):
    settings = tiny.harvest_settings(**changes).for_tuning()
    description = HarvesterDescription(
        settings=settings, pretrained=fetch(str(folder)), templates=SENTENCES.templates
    )
    return Harvester(description, torch.device(device))


def contexts():
    source = RandomCases(TRIPLES, tiny.settings(cases={"count": 5}).cases, seed=0)
    return {triple.query: source.cases(triple.query) for triple in TRIPLES}
