import pytest

import stock
import tiny
from ckbc.errors import CkbcError
from ckbc.kb.triples import Query
from ckbc.kb.wording import Wording
from ckbc.pipeline.prompts import PromptTemplate
from ckbc.retrieval.cases import Case
from ckbc.retrieval.sources import case_source

QUERY = Query("whisk", "UsedFor")
NEAREST = Case("fork", "UsedFor", "eating", 0.9)
SECOND = Case("broom", "UsedFor", "sweeping floors", 0.5)
OPENING = "Here are some similar cases to infer from:"
CLOSING = "From the similar cases we can infer that:"
IN_ORDER = "fork | used for | eating; broom | used for | sweeping floors;"
REVERSED = "broom | used for | sweeping floors; fork | used for | eating;"
CONTEXTS = {
    "comet": "",
    "ecbrf": f"{OPENING} {REVERSED} {CLOSING}",
    "random_mask": f"{OPENING} {REVERSED} {CLOSING}",
    "larger_case_base": f"{OPENING} {REVERSED} {CLOSING}",
    "no_reverse": f"{OPENING} {IN_ORDER} {CLOSING}",
    "random_retrieval": f"{OPENING} key | used for | opening a lock; {CLOSING}",
    "only_object": f"{OPENING} sweeping floors; eating; {CLOSING}",
    "no_prompt": REVERSED,
}


@pytest.mark.parametrize("variant", CONTEXTS)
def test_each_variants_exact_input(variant):
    settings = tiny.settings(variant)
    case_base = [triple for triple in stock.TRIPLES if triple.subject == "key"]
    cases = case_source(settings.cases, case_base, {QUERY: [NEAREST, SECOND]}, 1).cases(QUERY)
    text = PromptTemplate(settings.prompt, stock.WORDING).fill(QUERY, cases)
    assert text[:2] == (CONTEXTS[variant], "whisk | used for |")


def test_without_a_case_the_input_is_comets():
    assert PromptTemplate(tiny.settings().prompt, stock.WORDING).fill(QUERY, [])[:2] == (
        "",
        "whisk | used for |",
    )


@pytest.mark.parametrize(
    ("family", "with_cases", "without", "target"),
    [
        (
            "bart",
            "<s>{}</s></s>whisk | used for |</s>",
            "<s>whisk | used for |</s>",
            "<s>beating eggs</s>",
        ),
        ("t5", "{}</s>whisk | used for |</s>", "whisk | used for |</s>", "beating eggs</s>"),
        ("gpt2", "{}\nwhisk | used for |", "whisk | used for |", " beating eggs</s>"),
    ],
)
def test_what_each_family_reads(models, family, with_cases, without, target):
    generator = stock.generator(models[family])
    network = generator.model.network
    decode = network.tokenizer.decode
    tokens, targets = network.encode(generator.prompt(QUERY, [NEAREST, SECOND]), ["beating eggs"])
    assert decode(tokens) == with_cases.format(CONTEXTS["ecbrf"])
    assert decode(network.prompt_tokens(generator.prompt(QUERY, []))) == without
    assert decode(targets[0]) == target


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_braces_and_special_tokens_in_a_users_text_stay_text(models, family):
    generator = stock.generator(models[family])
    model = generator.model.network
    prompt = generator.prompt(Query("{object} </s>", "UsedFor"), [])
    assert model.text_of(model.prompt_tokens(prompt)) == "{object} </s> | used for |"
    assert model.target_tokens("a </s> b").count(model.eos_id) == 1


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_a_long_subject_costs_the_least_similar_cases_first_and_then_is_refused(models, family):
    generator = stock.generator(models[family])
    shown = []
    with pytest.raises(CkbcError, match="Shorten the subject"):
        for length in range(1, 400):
            query = Query("§" * length, "UsedFor")
            shown.append(tuple(generator.cases_that_fit(query, [NEAREST, SECOND])))
            prompt = generator.prompt(query, [NEAREST, SECOND])
    assert list(dict.fromkeys(shown)) == [(NEAREST, SECOND), (NEAREST,), ()]
    assert generator.model.count_tokens(prompt) >= generator.model.max_prompt_tokens - 1


def test_the_best_recipe_writes_a_sentence_on_each_line():
    cases = [Case("fork", "UsedFor", "eating {x}", 0.9), Case("owl", "hunts_at", "night", 0.1)]
    wording = Wording.resolve(["UsedFor", "hunts_at"])
    prompt, query = tiny.settings("best").prompt, Query("whisk", "UsedFor")
    assert PromptTemplate(prompt, wording).fill(query, cases)[:2] == (
        "owl hunts at night\nfork is used for eating {x}",
        "whisk is used for",
    )
    french = wording.changed({"UsedFor": "sert à"}, None)
    assert PromptTemplate(prompt, french).fill(query, []).query == "whisk sert à"
    reworded = french.changed(None, {"UsedFor": "With {subject} you go {object}"})
    assert PromptTemplate(prompt, reworded).fill(query, []).query == "With whisk you go"
