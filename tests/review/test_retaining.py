import pyarrow.parquet as pq
import pytest

import ckbc
import tiny
from ckbc.cli.main import main
from ckbc.errors import CkbcError
from ckbc.files import read_json, write_json
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import Triple
from ckbc.models.folder import RETAINED_FILE, ModelFolder
from ckbc.review.open_model import ReviewModel
from ckbc.review.revising_page import revising_app
from ckbc.review.stores.candidates import Candidate
from ckbc.review.stores.decisions import DecisionStore
from reviewing import Reviewer, record_decision
from servers import chatting

WHISK = Triple("whisk", "UsedFor", "beating eggs")
SIEVE = Triple("sieve", "AtLocation", "kitchen")


def accepting(path, *triples):
    store = DecisionStore(path, create=True)
    store.add(Candidate(*triple, None, [], "test") for triple in triples)
    for number in range(1, len(triples) + 1):
        record_decision(store, str(number), "browser", number, "accepted")
    return store


def retain(store, model, *options):
    return main(["review", "retain", str(store.path), str(model), "--device", "cpu", *options])


def cases(model, relation):
    [completion, *_] = ckbc.load(model, device="cpu").complete("spoon", relation, n=2)
    return [case[:3] for case in completion.cases]


def test_each_review_is_retained_and_undone_on_its_own_in_a_moved_folder(model, tmp_path):
    before = cases(model, "UsedFor")
    one = accepting(tmp_path / "one.sqlite", WHISK, Triple(*before[0]))
    other = accepting(tmp_path / "other.sqlite", SIEVE, Triple("tea", "GoesWith", "cake"))
    assert [retain(store, model) for store in (one, other, one)] == [0, 0, 0]
    model = model.rename(tmp_path / "moved")
    assert sorted(cases(model, "UsedFor")) == sorted([*before, WHISK])
    assert cases(model, "GoesWith") == [("tea", "GoesWith", "cake")]
    retain(one, model, "--undo")
    assert cases(model, "UsedFor") == before
    assert SIEVE in cases(model, "AtLocation")
    retain(other, model, "--undo")
    assert not (model / RETAINED_FILE).exists()


def test_the_page_asks_retains_and_takes_out_what_is_no_longer_accepted(model, tmp_path):
    store = accepting(tmp_path / "store.sqlite", WHISK)
    client = revising_app(
        store, [], ReviewModel(ModelFolder.open(model), tiny.options())
    ).test_client()
    asking = "/ask?subject=spoon&relation=UsedFor"
    assert "beating eggs" not in client.get(asking).text
    client.post("/retain")
    assert "beating eggs" in client.get(asking).text
    queue = client.post(asking, follow_redirects=True).text
    assert "model model" in queue
    assert "spoon</bdi> is used for" in queue
    client.post("/undo", data={"decision": 1})
    assert "adds 0 and takes out 1" in client.get("/decided").text
    client.post("/retain")
    assert "beating eggs" not in client.get(asking).text


def change_cases(model, **settings):
    description = read_json(model / "ckbc.json")
    description["settings"]["cases"] |= settings
    write_json(model / "ckbc.json", description | {"retriever": None})


def test_a_model_with_random_cases_draws_retained_ones(model, tmp_path):
    change_cases(model, source="random")
    retain(accepting(tmp_path / "store.sqlite", WHISK), model)
    assert WHISK in cases(model, "UsedFor")


def test_a_model_without_cases_says_that_it_cannot_retain(model, tmp_path, capsys):
    change_cases(model, count=0)
    assert retain(accepting(tmp_path / "store.sqlite", WHISK), model) == 2
    assert "never shown cases" in capsys.readouterr().err


def test_newer_or_damaged_retained_triples_are_refused(model, tmp_path):
    retain(accepting(tmp_path / "store.sqlite", WHISK), model)
    path = model / RETAINED_FILE
    pq.write_table(pq.read_table(path).replace_schema_metadata({"format_version": "2"}), path)
    with pytest.raises(CkbcError, match="Upgrade ckbc"):
        ckbc.load(model)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(CkbcError, match="is damaged"):
        ckbc.load(model)


def test_a_knowledge_base_is_asked_and_retained_in_and_stays_as_it_is(models, tmp_path):
    kb, content = tmp_path / "kb.tsv", "fork\tUsedFor\teating\nowl\tIsA\tbird\n"
    kb.write_text(content)
    store, config = accepting(tmp_path / "store.sqlite", WHISK), tiny.config(models)
    with chatting(lambda _: "stirring") as (url, _):
        options = tiny.options(config) | {"model": "m", "server": url}
        options["templates"] = {"UsedFor": "With {subject} one does {object}"}
        client = revising_app(store, [], ReviewModel(read_kb(kb), options)).test_client()
        asking = "/ask?subject=spoon&relation=UsedFor"
        before = client.get(asking).text
        assert [text in before for text in ("stirring", "one does", "beating")] == [1, 1, 0]
        client.post("/retain")
        assert "beating eggs" in client.get(asking).text
    [found] = ckbc.load(kb, config=config).complete("spoon", "UsedFor")
    assert WHISK in [case[:3] for case in found.cases]
    assert (retain(store, kb, "--undo"), kb.read_text()) == (0, content)
    assert not list(tmp_path.glob("*.parquet"))


def test_a_subject_in_other_letters_gets_none_of_its_own_cases_and_decisions_show(models, tmp_path):
    kb = tmp_path / "kb.tsv"
    kb.write_text("violin\tUsedFor\tfiddling\nfork\tUsedFor\teating\n")
    store = accepting(tmp_path / "store.sqlite")
    with chatting(lambda _: "music") as (url, _):
        options = tiny.options(tiny.config(models)) | {"model": "m", "server": url}
        model = ReviewModel(read_kb(kb), options)
        asking = "/ask?subject=Violin&relation=UsedFor"
        reviewer, marks = Reviewer(store, address=asking, model=model), []
        assert reviewer.texts("//ul[contains(@class, 'cases')]//bdi") == ["fork", "eating"]
        for keys in ("v", "vr", "ua"):
            for key in keys:
                reviewer.press(key)
            reviewer.open(asking)
            marks.append(reviewer.texts("//small[contains(@class, 'tag')]"))
            if keys == "vr":
                reviewer.open("/")
    assert marks == [[], ["rejected"], ["accepted"]]
    assert store.accepted() == {("violin", "UsedFor", "music")}
