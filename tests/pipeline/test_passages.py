"""Which passages are a subject's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckbc.formats.documents import Document, Paragraph
from ckbc.pipeline.filling.passages import Passages, sentences_of


def embed(texts):
    return np.array([[1.0, 0] if "born" in text else [0, 1.0] for text in texts])


def passages_of(*texts, title="notes"):
    paragraphs = [
        Paragraph(text.lstrip("# "), f"line {at}", text.count("#"))
        for at, text in enumerate(texts, 1)
    ]
    return Passages([Document("notes.md", title, paragraphs)], embed)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["# Ann Lee", "## Youth", "Born in Oslo.", "# Bo", "Born in Rome."], ["Born in Oslo."]),
        (
            ["Ann Lee sings.", "She was born in Oslo.", "Bo paints.", "He is tall."],
            ["Ann Lee sings.", "She was born in Oslo."],
        ),
        (
            ["Bo paints all day long. He met ANN LEE. She sings. Cy is tall."],
            ["He met ANN LEE. She sings."],
        ),
        (["Joann Leeds sings. Lee met Ann."], []),
    ],
)
def test_a_passage_belongs_by_heading_opening_or_name(texts, expected):
    assert [passage.text for passage in passages_of(*texts).about("Ann Lee (singer)")] == expected


def test_of_a_long_document_the_passages_nearest_in_meaning_are_read():
    texts = [f"She toured for the {at}th time{' and again' * 20}." for at in range(30)]
    texts[20] = "She was born in Oslo."
    found = passages_of(*texts, title="ann_lee").for_question("Ann Lee", "Ann Lee was born in")
    assert (texts[20], "notes.md, line 21") in [passage[:2] for passage in found]
    assert len(found) < 10


@given(
    st.lists(
        st.sampled_from(["Dr.", "J.", "Lee", "sings.", "3.5", "He", "x" * 50 + " y" * 90]),
        min_size=1,
        max_size=30,
    )
)
def test_every_sentence_is_in_its_document_word_for_word(words):
    text = " ".join(words)
    found = passages_of(text, title="Ann").about("Ann")
    assert found
    assert all(sentence in text for passage in found for sentence in sentences_of(passage.text))
