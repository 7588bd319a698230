"""What the releases wrote is still read, and means what it meant.

fixtures/8d0f608 is from that commit, and the rest from af93b27.
"""

import json
import shutil
from pathlib import Path

import pytest
import yaml

import ckbc
from ckbc.cli.main import main
from ckbc.config.overlays import default_config
from ckbc.config.settings import JudgeSettings, SearchSettings
from ckbc.evaluation.labelling import read_sheet
from ckbc.formats.notes import note_in
from ckbc.formats.reading import read_kb
from ckbc.kb.triples import Query, Triple
from ckbc.models import Runtime
from ckbc.models.critic import Critic
from ckbc.models.harvester import load_harvester, read_harvester
from ckbc.models.judge import judge
from ckbc.pipeline.propose_many import propose_many
from ckbc.resuming import WorkDir
from driver import Workflow
from released import stored
from released.pages import fields, reviewing, standing_in, text
from released.pins import HERE, assert_same, assert_same_texts, expected

pytestmark = pytest.mark.usefixtures("copies")

TABLES = HERE / "expected/tables"


def test_a_model_folder_with_retained_triples():
    shutil.rmtree("base")  # A model folder needs nothing beside it.
    model = ckbc.load("model", device="cpu")
    assert_same_texts(stored.of_retained(model), expected("stored")["retained"])
    assert [case[:3] for case in model.complete("dog", "Likes")[0].cases] == [stored.ACCEPTED[2]]


def test_a_store_takes_its_triples_out_of_the_model_again():
    assert main(["review", "retain", "review.sqlite", "model", "--undo", "--device", "cpu"]) == 0
    assert_same_texts(
        stored.of_model(ckbc.load("model", device="cpu")), expected("stored")["fitted"]
    )


def test_a_harvester_folder(tmp_path):
    facts, description = read_kb("kb.tsv").triples, read_harvester(Path("harvester"))
    contexts = {
        Query(*query): [ckbc.Case(*fact, 0.5) for fact in facts if fact[1] == query[1]][1:6]
        for query in stored.QUERIES
    }
    model = load_harvester(description, Runtime("cpu", 32), Path("harvester"))
    search = SearchSettings(
        method="diverse", beams=4, penalty=1, break_share=0.1, orders=2, max_new_tokens=3
    )
    asked = (contexts, list(contexts), search, None, WorkDir(tmp_path))
    [found] = propose_many(model, description, *asked)
    wanted = expected("stored")["harvester"]["rows"]
    assert sorted(stored.triples(found)) == [tuple(row[:3]) for row in wanted]


def test_a_critic_folder():
    facts = read_kb("kb.tsv").triples[::3]
    swapped = [Triple(*fact[::-1]) for fact in facts]
    verdicts = Critic.load(Path("critic"), "cpu").accepts(facts + swapped)
    assert "".join("01"[verdict] for verdict in verdicts) == expected("stored")["critic"]
    assert set(verdicts) == {False, True}


def test_the_judges_answers(tmp_path):
    wanted, cache = expected("judge"), tmp_path / "judge_cache"
    cache.mkdir()
    with standing_in() as (address, asked):
        url = f"{address}/v1"
        for request in wanted["requests"]:
            answer = Path("judge_cache", stored.cache_name(wanted["url"], request))
            shutil.copy(answer, cache / stored.cache_name(url, request))
        sentences = [request["messages"][-1]["content"] for request in wanted["requests"]]
        settings = default_config()["judge"] | {"url": url, "model": wanted["requests"][0]["model"]}
        outcome = judge(sentences, JudgeSettings(**settings), cache)
    assert (asked, outcome["score"]) == (["/v1/models"], pytest.approx(wanted["score"]))


@pytest.mark.parametrize("name", ["adapters", "untrained"])
def test_a_model_folder_without_all_of_its_weights(name):
    model = ckbc.load(f"8d0f608/{name}", device="cpu")
    assert_same_texts(stored.of_model(model), expected("8d0f608")[name])


def test_a_model_goes_on_with_the_sentences_that_it_was_trained_on():
    ckbc.complete("8d0f608/adapters", "lion", "habitat", out="new.parquet", device="cpu")
    assert note_in("new.parquet").templates["habitat"] == "{subject} habitat {object}"


def test_a_candidates_files_wording():
    with reviewing("revise", "8d0f608/candidates.parquet") as browser:
        assert "With kettle one can" in text(browser.get("/"))


@pytest.mark.parametrize("name", ["bulk", "audit"])
def test_a_review_store_of_version_2(name):
    store, wanted = Path(f"8d0f608/{name}.sqlite"), expected("8d0f608")[name]
    content = store.read_bytes()
    merged = ckbc.merge("8d0f608/kb.tsv", store, "merged.tsv")
    assert_same(merged.table().to_pylist(), wanted["changes"])
    assert main(["review", "export", str(store), "accepted.jsonl"]) == 0
    exported = map(json.loads, Path("accepted.jsonl").read_bytes().splitlines())
    assert_same(list(exported), wanted["exported"])
    assert store.read_bytes() == content
    with reviewing("revise", "--store", store) as browser:
        assert "counts as" in text(browser.get("/decided"))


def test_labels():
    sheet = read_sheet(Path("8d0f608/labels.yaml"))
    assert_same(sheet.metrics(read_kb("kb.tsv").triples[:8]), expected("8d0f608")["labels"])


def test_a_review_store():
    with reviewing("revise", "--store", "review.sqlite") as browser:
        exported, decided = browser.exported(), text(browser.get("/decided"))
        waiting = [browser.get("/"), browser.get("/", relation="AtLocation")]
        after_undoing = [fields(browser.undo_latest()) for _ in range(4)]
    assert stored.triples(exported) == stored.ACCEPTED
    assert_same(exported, expected("stored")["exported"])
    assert "moon" in decided
    assert "cheese" not in decided
    assert [fields(page).get("object") for page in waiting] == ["cheese", "bakery"]
    for part in ("-0.50", "spoon", "eating", "0.75", "frying", "candidates.jsonl, line 5"):
        assert part in text(waiting[0])
    assert [shown["object"] for shown in after_undoing] == [r[2] for r in stored.CANDIDATES[3::-1]]


def test_rating_tasks_and_their_store():
    tasks = json.loads(Path("ratings/table3.json").read_text(encoding="utf-8"))["tasks"]
    ids = expected("stored")["task_ids"]
    with reviewing("rate", "ratings/table3.json") as browser:
        for rater, count in stored.RATED.items():
            assert fields(browser.get("/rate", name=rater))["task"] == ids[count]
            for number in range(count):
                page = browser.get("/rate", name=rater, task=ids[number])
                assert_same(fields(page), stored.answers(rater, number))
                assert tasks[number]["subject"] in text(page)


def test_stored_ratings_give_the_same_table(warm):
    shutil.copytree("ratings", "published/ratings")
    workflow = stored.rating_workflow(yaml.safe_load(Path("published/config.yaml").read_bytes()))
    workflow.run("table3", environment=warm)
    wanted = stored.table(TABLES / "table3.csv")
    assert_same(stored.table(workflow.results / "tables/table3.csv"), wanted)
    assert all(row["value"] != "" for row in wanted.values())


def test_published_records_give_the_same_tables(warm):
    shutil.rmtree("base")
    workflow = Workflow(Path.cwd(), {"results_dir": "results"})
    workflow.run("published", "--config", "published_dir=published", environment=warm)
    redrawn = workflow.results / "redrawn"
    wanted = {path.name: stored.table(path) for path in TABLES.iterdir() if path.stem != "table3"}
    assert len(wanted) == 8
    assert_same({name: stored.table(redrawn / "tables" / name) for name in wanted}, wanted)
    for name in ("report.html", "figures/figure2.png", "figures/harvest.pdf"):
        assert (redrawn / name).stat().st_size > 1000
