import pytest

from ckbc.config.overlays import check_config, default_config, merged
from ckbc.errors import CkbcError
from ckbc.formats.tables.vocabulary import KNOWN_RELATIONS
from ckbc.kb.known_relations import TEMPLATES
from ckbc.kb.triples import Triple
from ckbc.kb.wording import Wording


def sentence(subject, relation, object_, phrase=None):
    sentences = Wording.resolve([relation], {relation: phrase} if phrase else {})
    return sentences.sentence(Triple(subject, relation, object_))


def test_every_known_relation_has_a_template_that_ends_in_its_object():
    assert TEMPLATES.keys() == KNOWN_RELATIONS
    for relation, template in TEMPLATES.items():
        assert template.count("{subject}") == 1
        assert template.endswith(" {object}")
        assert sentence("S", relation, "O") == template.format(subject="S", object="O")


def test_another_relation_uses_its_phrase_and_braces_stay_text():
    assert sentence("{object}", "treats_illness", "{0}") == "{object} treats illness {0}"
    assert sentence("lion", "habitat", "savanna") == "The habitat of lion is savanna"
    assert sentence("lion", "habitat", "savanna", "habitat") == "lion habitat savanna"
    assert sentence("aspirin", "P2175", "pain", "treats {x}") == "aspirin treats {x} pain"


def test_the_spans_are_the_subject_and_the_object_even_if_the_template_has_their_words():
    sentences = Wording.resolve(["R"], templates={"R": "a {subject} a {object}"})
    assert sentences.spans(Triple("a", "R", "a b")) == [(2, 3), (6, 9)]


@pytest.mark.parametrize(
    "template",
    ["{subject} eats", "eats {object}", "{object} feeds {subject}", "{subject}{subject}{object}"],
)
def test_a_template_without_both_slots_in_place_is_refused_by_name(template):
    with pytest.raises(CkbcError, match="The template of Eats"):
        Wording.resolve(["Eats"], templates={"Eats": template})
    config = merged(default_config(), {"datasets": {"atomic": {"templates": {"xWant": template}}}})
    with pytest.raises(CkbcError, match=r"datasets\.atomic: The template of xWant"):
        check_config(config)
