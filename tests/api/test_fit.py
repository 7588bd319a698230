import json
import logging
import shutil
from unittest.mock import Mock

import peft
import pyarrow.parquet as pq
import pytest
import yaml

import ckbc
import stock
import tiny
from ckbc.config.recipes import fit_recipe
from ckbc.errors import CkbcError
from ckbc.kb.triples import Query, Triple, to_triples
from ckbc.models import Runtime
from ckbc.models.folder import ModelFolder
from ckbc.pipeline.jobs import fit as fitting
from ckbc.pipeline.jobs.fit import FitSplit, hold_out, scores_by_relation
from ckbc.pipeline.prompts import Generator
from ckbc.pipeline.retain import retain
from ckbc.retrieval.cases import Case
from ckbc.training.generator import CompletionObjective

SMALL = stock.TRIPLES[::8]


@pytest.fixture
def config(models):
    return tiny.config(models)


def test_the_folder_holds_every_triple_and_no_pickle(fitted):
    case_base = pq.read_table(fitted / "case_base.parquet")
    assert sorted(to_triples(case_base)) == sorted(stock.TRIPLES)
    suffixes = {path.suffix for path in fitted.rglob("*") if path.is_file()}
    assert suffixes == {".json", ".parquet", ".safetensors"}
    assert [path.name for path in fitted.parent.iterdir()] == ["model"]


def test_no_held_out_subject_is_trained_on_or_shown_as_a_case(config, tmp_path, monkeypatch):
    seen, prompt = set(), stock.PromptTemplate.fill

    def watching(self, query, cases):
        seen.update(case.subject for case in cases)
        return prompt(self, query, cases)

    monkeypatch.setattr(stock.PromptTemplate, "fill", watching)
    ckbc.fit(SMALL, tmp_path / "model", config=config)
    split = hold_out(SMALL, fit_recipe(tiny.options(config)).config.fit)
    assert seen
    assert seen <= {triple.subject for triple in split.train}
    assert not seen & {triple.subject for triple in split.dev + split.scored}


def test_held_out_scores_by_hand():
    train = [Triple("a", "R", "x"), Triple("b", "R", "x"), Triple("a", "Lone", "x")]
    scored = [Triple("c", "R", "red wine"), Triple("d", "R", "tea")]
    generations = {Query("c", "R"): "red wine", Query("d", "R"): "milk"}
    nearest = {
        Query("c", "R"): [],
        Query("d", "R"): [Case("a", "R", "tea", 1), Case("b", "R", "x", 0)],
    }
    lone, own, overall = scores_by_relation(
        FitSplit(train, [], scored), train, generations, nearest
    )
    assert (lone["trained_on"], lone["queries"], lone["bleu2"]) == (1, 0, None)
    scores = {"queries": 2, "bleu2": 50, "copy_bleu2": pytest.approx(31.62 / 2, abs=0.01)}
    assert own == {"relation": "R", "trained_on": 2, "exact": 50, "copy_exact": 50, **scores}
    assert overall == own | {"relation": None, "trained_on": 3}


def test_the_command_states_the_time_and_ends_with_scores(command, config, tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    kb = tmp_path / "kb.csv"
    kb.write_text("head,rel,tail\nowl,007,x\n" + "".join(",".join(row) + "\n" for row in SMALL))
    options = ["--config", tmp_path / "config.yaml", "--model", "gpt2", "--phrase", "007=spies on"]
    printed = command("fit", kb, "--out", tmp_path / "m", "--minutes", "0.001", *options)
    assert printed.err.index("Expected time") < printed.err.index("Dev loss at step 1:")
    assert "cuts the training short" in printed.err
    relation, _, *scores = printed.out.splitlines()[2].split()
    assert (relation, scores) == ("007", ["0", "-", "-", "-", "-"])
    assert printed.out.splitlines()[-1].startswith("(all)")
    assert ModelFolder.open(tmp_path / "m").description.phrases["007"] == "spies on"


def test_an_interrupted_fit_goes_on_and_ends_the_same(config, tmp_path, monkeypatch, caplog):
    ckbc.fit(SMALL, tmp_path / "unbroken", config=config)
    loss = CompletionObjective.losses

    def interrupted(self, rows, epoch):
        if epoch == 1:
            raise KeyboardInterrupt
        return loss(self, rows, epoch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CompletionObjective, "losses", interrupted)
        ckbc.fit(SMALL, tmp_path / "resumed", config=config)
    assert not (tmp_path / "resumed").exists()
    with caplog.at_level(logging.INFO, "ckbc"):
        ckbc.fit(SMALL, tmp_path / "resumed", config=config)
    assert "Resuming from step" in caplog.text
    weights = {(folder / "model.safetensors").read_bytes() for folder in tmp_path.iterdir()}
    assert len(weights) == 1


def test_nothing_is_overwritten_unasked(fitted, config, tmp_path):
    model = shutil.copytree(fitted, tmp_path / "model")
    with pytest.raises(CkbcError, match="--overwrite"):
        ckbc.fit(SMALL, model, config=config)
    with pytest.raises(CkbcError, match="is not a ckbc model"):
        ckbc.fit(SMALL, tmp_path, config=config, overwrite=True)
    assert len(pq.read_table(model / "case_base.parquet")) == len(stock.TRIPLES)
    ckbc.fit(SMALL, model, config=config, overwrite=True)
    assert len(pq.read_table(model / "case_base.parquet")) == len(SMALL)


def test_a_folder_works_after_it_is_moved_and_its_sources_are_gone(models, tmp_path):
    sources = {
        name: shutil.copytree(models[name], tmp_path / "s" / name) for name in ("gpt2", "encoder")
    }
    config = tiny.config(models)
    model = ckbc.fit(
        SMALL, tmp_path / "a", model=sources["gpt2"], retriever=sources["encoder"], config=config
    )
    before = model.complete("whisk", "UsedFor", n=2)
    shutil.rmtree(tmp_path / "s")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert ckbc.load(moved).complete("whisk", "UsedFor", n=2) == before != []


@pytest.mark.parametrize(
    ("kb", "arguments", "message"),
    [
        ([], {}, "no triples"),
        (SMALL[:1], {}, "Add triples"),
        (SMALL, {"minutes": 0}, "`minutes`"),
        (SMALL, {"phrases": {"Usedfor": "for"}}, "Did you mean 'UsedFor'"),
        (SMALL, {"device": "gpu"}, "'cuda', 'cpu' or 'auto'"),
        (SMALL, {"model": "./no/such/folder"}, "Cannot find the model"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(config, tmp_path, kb, arguments, message):
    with pytest.raises(CkbcError, match=message):
        ckbc.fit(kb, tmp_path / "model", config=config, **arguments)
    assert not list(tmp_path.iterdir())


def test_an_encoder_is_no_generator(models, config, tmp_path):
    with pytest.raises(CkbcError, match="Name a model of that kind"):
        ckbc.fit(SMALL, tmp_path / "model", model=models["encoder"], config=config)


def test_the_fit_section_changes_the_variants_settings():
    assert fit_recipe(tiny.options()).settings.prompt.lines
    assert (
        fit_recipe(tiny.options({"fit": {"training": {"epochs": 5}}})).settings.training.epochs == 5
    )


def test_a_spent_budget_cuts_the_held_out_work_and_reports_what_was_seen(config, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "ckbc"):
        model = ckbc.fit(stock.TRIPLES, tmp_path / "model", config=config, minutes=1e-6)
    *relations, overall = model.held_out
    assert (overall["trained_on"], overall["queries"]) == (8, 8)
    assert sum(row["trained_on"] for row in relations) == 8
    assert len(relations) == len(stock.PHRASES)
    for words in ("8 pick the best checkpoint", "has seen 8 of the", "allowed scoring 8 of"):
        assert words in caplog.text


def test_an_interruption_of_the_scoring_costs_no_training(config, tmp_path, monkeypatch, caplog):
    unbroken = ckbc.fit(SMALL, tmp_path / "unbroken", config=config)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting, "propose", Mock(side_effect=KeyboardInterrupt))
        ckbc.fit(SMALL, tmp_path / "resumed", config=config)
    assert f"kept in {tmp_path / 'resumed.unfinished'}" in caplog.text
    monkeypatch.delattr(CompletionObjective, "losses")
    assert ckbc.fit(SMALL, tmp_path / "resumed", config=config).held_out == unbroken.held_out
    assert len({(folder / "model.safetensors").read_bytes() for folder in tmp_path.iterdir()}) == 1


def test_overwriting_replaces_the_model_and_keeps_the_rest(fitted, config, tmp_path, caplog):
    model = shutil.copytree(fitted, tmp_path / "model")
    retain(model, "review", [Triple("spork", "UsedFor", "lunch")], "cpu")
    own = ["review.sqlite", "notes/today.txt", "model-backup.safetensors", "retained.old.parquet"]
    for name in own:
        (model / name).parent.mkdir(exist_ok=True)
        (model / name).write_text(name)
    ckbc.fit(SMALL, model, config=config, overwrite=True)

    contents = {path.read_bytes() for path in model.rglob("*") if path.is_file()}
    assert {name.encode() for name in own} <= contents
    assert [(model / name).read_text() for name in own] == own
    assert len(pq.read_table(model / "case_base.parquet")) == len(SMALL)
    assert pq.read_table(model / "retained.old2.parquet")["subject"].to_pylist() == ["spork"]
    assert "retained triples are not in the new one" in caplog.text
    assert "model-backup.safetensors, notes, retained.old.parquet, review.sqlite." in caplog.text
    assert list(tmp_path.iterdir()) == [model]


def test_colleagues_can_read_all_of_a_model(fitted):
    usual = (fitted / "ckbc.json").stat().st_mode
    assert (fitted / "query_encoder/model.safetensors").stat().st_mode == usual
    assert {path.stat().st_mode for path in fitted.rglob("*") if path.is_file()} == {usual}


@pytest.mark.parametrize("name", ["smollm2", "gpt2", "bart"])
def test_lora_trains_and_stores_adapters_alone(models, tmp_path, name):
    lora = {
        "training": {"learning_rate": 1e-2, "precision": "float32"},
        "decoding": {"precision": "float32"},
    }
    config = tiny.config(models, fit={"lora": lora})
    ckbc.fit(stock.TRIPLES[::5], tmp_path / "model", model=name, lora=True, config=config)
    folder = ModelFolder.open((tmp_path / "model").rename(tmp_path / "moved"))
    assert json.loads((folder.path / "ckbc.json").read_text())["format_version"] == 2
    assert [file.name for file in folder.path.glob("*.safetensors")] == [
        "adapter_model.safetensors"
    ]

    tuned = Generator.described(folder.load_model(Runtime("cpu", 8), "float32"), folder.description)
    network, base = tuned.model.network, folder.description.pretrained.folder()
    prompts, targets = stock.examples(tuned, 6)
    ours = stock.mean_loss(network, prompts, targets).item() * sum(map(len, targets))
    merged = peft.PeftModel.from_pretrained(stock.model(base), folder.path).merge_and_unload()
    before, after = (
        sum(stock.nats(model, *pair).item() for pair in zip(prompts, targets, strict=True))
        for model in (stock.model(base), merged)
    )
    assert ours == pytest.approx(after, rel=1e-4)
    assert after < 0.98 * before
    assert ckbc.load(folder.path).complete("owl", "IsA")
