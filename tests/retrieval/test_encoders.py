import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file

from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple, to_table
from ckbc.pretrained import fetch_retriever
from ckbc.retrieval.cases import vectors_of
from ckbc.retrieval.encoders import Encoder

TRIPLES = [Triple("a very long kettle", "UsedFor", "boiling water"), Triple("owl", "IsA", "bird")]
PHRASES = {"UsedFor": "used for", "IsA": "is a"}


def embed(kind, role, *folders):
    retriever = fetch_retriever(kind, str(folders[0]), str(folders[-1]))
    encoder = Encoder(retriever, role, "cpu")
    return vectors_of(encoder.embed(to_table(TRIPLES), PHRASES))


def with_old_weights(folder, copy, content=None):
    shutil.copytree(folder, copy)
    torch.save(content or load_file(copy / "model.safetensors"), copy / "pytorch_model.bin")
    (copy / "model.safetensors").unlink()
    return copy


@pytest.mark.parametrize(
    ("role", "name", "model_class", "rests"),
    [
        ("queries", "dpr_question", hf.DPRQuestionEncoder, ["used for", "is a"]),
        ("cases", "dpr_context", hf.DPRContextEncoder, ["used for boiling water", "is a bird"]),
    ],
)
def test_dprs_vector_is_the_raw_cls_state_of_one_text(models, role, name, model_class, rests):
    vectors = embed("dpr", role, models["dpr_question"], models["dpr_context"])
    model = model_class.from_pretrained(models[name], use_kernels=False)
    tokenizer = hf.AutoTokenizer.from_pretrained(models[name])
    for triple, rest, vector in zip(TRIPLES, rests, vectors, strict=True):
        text = tokenizer(f"{triple.subject} {rest}", return_tensors="pt")
        states = model(**text, output_hidden_states=True).hidden_states[-1]
        np.testing.assert_allclose(vector, states[0, 0].detach(), atol=1e-5)


def test_swapped_dpr_encoders_are_refused_and_not_run_on_random_weights(models):
    with pytest.raises(CkbcError, match="is not a DPRQuestionEncoder"):
        embed("dpr", "queries", models["dpr_context"], models["dpr_question"])


def test_an_old_checkpoint_without_safetensors_loads(models, tmp_path):
    old = with_old_weights(models["dpr_context"], tmp_path / "old")
    np.testing.assert_array_equal(
        embed("dpr", "cases", old), embed("dpr", "cases", models["dpr_context"])
    )


def test_an_old_checkpoint_cannot_run_code(models, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    old = with_old_weights(models["dpr_context"], tmp_path / "old", {"weight": Touch()})
    with pytest.raises(CkbcError, match="Cannot load the retriever") as refusal:
        embed("dpr", "cases", old)
    assert isinstance(refusal.value.__cause__, pickle.UnpicklingError)
    assert not (tmp_path / "ran").exists()


def test_a_sentence_encoders_vectors_are_unit_vectors_in_the_tables_order(models):
    from sentence_transformers import SentenceTransformer

    texts = ["a very long kettle used for boiling water", "owl is a bird"]
    expected = SentenceTransformer(str(models["encoder"])).encode(texts, normalize_embeddings=True)
    np.testing.assert_allclose(
        embed("sentence_transformer", "cases", models["encoder"]), expected, atol=1e-5
    )


@pytest.mark.parametrize(("role", "text"), [("queries", "owl is a"), ("cases", "owl is a bird")])
def test_a_sentence_encoder_gives_the_librarys_vectors_with_its_prompts(
    models, tmp_path, role, text
):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(models["encoder"]), prompts={"query": "Q: ", "document": "D: "})
    model.save(str(tmp_path), create_model_card=False)
    encode = model.encode_query if role == "queries" else model.encode_document
    ours = embed("sentence_transformer", role, tmp_path)[1]
    np.testing.assert_allclose(ours, encode(text, normalize_embeddings=True), atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_half_precision_encoder_loads(models, tmp_path, dtype):
    half = shutil.copytree(models["encoder"], tmp_path / "half")
    hf.AutoModel.from_pretrained(half, dtype=dtype, use_kernels=False).save_pretrained(half)
    vectors = [embed("sentence_transformer", "cases", one) for one in (half, models["encoder"])]
    np.testing.assert_allclose(*vectors, atol=0.02)


def test_given_prompts_stand_before_queries_and_cases(models):
    name, kind = str(models["encoder"]), "sentence_transformer"
    prompted = fetch_retriever(kind, name, None, "query: ", "passage: ")
    for role, prompt in (("queries", "query: "), ("cases", "passage: ")):
        written = to_table([one._replace(subject=prompt + one.subject) for one in TRIPLES])
        expected = Encoder(fetch_retriever(kind, name, None), role, "cpu").embed(written, PHRASES)
        found = Encoder(prompted, role, "cpu").embed(to_table(TRIPLES), PHRASES)
        np.testing.assert_allclose(vectors_of(found), vectors_of(expected), atol=1e-6)
