import pytest

import stock
import tiny
from ckbc.errors import CkbcError
from ckbc.generator.layout import Layout
from ckbc.kb.triples import Query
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
    text = Layout(settings.prompt, stock.PHRASES).text(QUERY, cases)
    assert text == (CONTEXTS[variant], "whisk | used for |")


def test_without_a_case_the_input_is_comets():
    assert Layout(tiny.settings().prompt, stock.PHRASES).text(QUERY, []) == (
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
    decode = generator.language_model.tokenizer.decode
    prompt = generator.prompt(QUERY, [NEAREST, SECOND])
    assert decode(prompt.tokens) == with_cases.format(CONTEXTS["ecbrf"])
    assert decode(generator.prompt(QUERY, []).tokens) == without
    assert decode(generator.target(prompt, "beating eggs")) == target


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_braces_and_special_tokens_in_a_users_text_stay_text(models, family):
    generator = stock.generator(models[family])
    model = generator.language_model
    prompt = generator.prompt(Query("{object} </s>", "UsedFor"), [])
    assert model.text_of(prompt.tokens) == "{object} </s> | used for |"
    assert generator.target(prompt, "a </s> b").count(model.end) == 1


@pytest.mark.parametrize("family", ["bart", "gpt2"])
def test_a_long_subject_costs_the_least_similar_cases_first_and_then_is_refused(models, family):
    generator = stock.generator(models[family])
    shown = []
    with pytest.raises(CkbcError, match="Shorten the subject"):
        for length in range(1, 400):
            prompt = generator.prompt(Query("§" * length, "UsedFor"), [NEAREST, SECOND])
            shown.append(tuple(prompt.cases))
    assert list(dict.fromkeys(shown)) == [(NEAREST, SECOND), (NEAREST,), ()]
    assert len(prompt.tokens) >= generator.language_model.prompt_limit - 1


def test_the_best_recipe_writes_a_sentence_on_each_line():
    cases = [Case("fork", "UsedFor", "eating {x}", 0.9), Case("owl", "hunts_at", "night", 0.1)]
    phrases = {"UsedFor": "used for", "hunts_at": "hunts at"}
    prompt, query = tiny.settings("best").prompt, Query("whisk", "UsedFor")
    assert Layout(prompt, phrases).text(query, cases) == (
        "owl hunts at night\nfork is used for eating {x}",
        "whisk is used for",
    )
    assert Layout(prompt, {"UsedFor": "sert à"}).text(query, []).query == "whisk sert à"
    own = {"UsedFor": "With {subject} you go {object}"}
    assert Layout(prompt, phrases, own).text(query, []).query == "With whisk you go"
