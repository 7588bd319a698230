"""All ratings here are synthetic."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from ckbc.evaluation.rating_tasks import draw_tasks, read_tasks
from ckbc.kb.triples import Query
from ckbc.review.rating_page import rating_app
from ckbc.review.stores.decisions import DecisionStore
from ckbc.review.stores.ratings import RatingStore

ANSWERS = {
    "validness_a": 5,
    "informativeness_a": 4,
    "validness_b": 2,
    "informativeness_b": 1,
    "preferred": "a",
}


def filled(page, **changes):
    return dict(re.findall(r'"hidden" name="(\w+)" value="(\w+)"', page)) | ANSWERS | changes


@pytest.fixture
def store(tasks_file):
    return RatingStore(tasks_file.with_suffix(".sqlite"), create=True)


@pytest.fixture
def client(tasks_file, store):
    return rating_app(read_tasks(tasks_file), store).test_client()


def test_the_draw_is_seeded_and_puts_each_system_on_both_sides():
    queries = [Query(str(number), "IsA") for number in range(300)]
    systems = {name: {query: f"{name} {query.subject}" for query in queries} for name in "xy"}
    tasks = list(draw_tasks("kb/3", systems, {}, 100, 0))
    assert len({task.subject for task in tasks}) == 100
    assert 35 < sum(task.systems[0] == "x" for task in tasks) < 65
    assert all(t.objects == tuple(f"{name} {t.subject}" for name in t.systems) for t in tasks)
    assert list(draw_tasks("kb/3", systems, {}, 200, 0))[:100] == tasks
    assert list(draw_tasks("kb/3", systems, {}, 100, 1)) != tasks


def test_the_browser_gets_the_same_bytes_whichever_system_wrote_which(tasks_file, store):
    def responses(tasks):
        client = rating_app(tasks, store).test_client()
        pages = ["/", *(f"/rate?name=ann&task={task.id}" for task in tasks)]
        return [
            (list(response.headers), re.sub(r'"token" value="\w+"', "", response.text))
            for response in map(client.get, pages)
        ]

    tasks = read_tasks(tasks_file)
    sent = responses(tasks)
    assert sent == responses([t.model_copy(update={"systems": t.systems[::-1]}) for t in tasks])
    assert not re.search("comet|ecbrf|bart", str(sent), re.I)
    assert "&lt;b&gt;stirring" in sent[1][1]


def test_a_rater_goes_on_later_and_a_late_repeat_does_not_undo_a_correction(client, store):
    first = filled(client.get("/rate?name=Ann").text)
    client.post("/rate?name=Ann", data=first)
    page = client.get("/rate?name= ann ").text
    assert "1 of 20 saved" in page
    assert filled(page)["task"] != first["task"]
    again = client.get(f"/rate?name=ann&task={first['task']}").text
    assert again.count("checked") == 5
    client.post("/rate?name=ann", data=filled(again, preferred="same"))
    client.post("/rate?name=Ann", data=first)
    assert [answers.preferred for answers in store.ratings().values()] == ["same"]


@pytest.mark.parametrize("change", [{"validness_a": 6}, {"preferred": ""}, {"task": "gone"}])
def test_a_faulty_rating_is_not_saved(client, store, change):
    response = client.post("/rate?name=a", data=filled(client.get("/rate?name=a").text, **change))
    assert (response.status_code, store.ratings()) == (400, {})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Referer": "http://other.example/page"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.example"}, 400),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 400),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 303),  # An SSH tunnel.
    ],
)
def test_only_the_pages_own_requests_are_answered(client, store, headers, status):
    data = filled(client.get("/rate?name=a").text)
    assert client.post("/rate?name=a", data=data, headers=headers).status_code == status
    assert len(store.ratings()) == (status == 303)
    assert client.get("/", headers=headers).status_code == (200 if status == 303 else status)


@pytest.fixture
def browser():
    def new():
        session = requests.Session()
        session.trust_env = False  # No proxy.
        return session

    return new


def test_three_raters_at_once_lose_nothing_when_the_server_is_killed(tasks_file, serve, browser):
    server, address = serve("rate", tasks_file)

    def rate_all(name):
        with browser() as session:
            page = session.get(f"{address}rate?name={name}").text
            for _ in range(20):
                data = filled(page)
                for _ in range(2):
                    page = session.post(f"{address}rate?name={name}", data).text
        return page

    with ThreadPoolExecutor(3) as raters:
        assert all("20 of 20 saved" in page for page in raters.map(rate_all, "abc"))
    server.kill()
    server.wait()
    store = RatingStore(tasks_file.with_suffix(".sqlite"))
    assert len(store.ratings()) == len(store._read("SELECT id FROM ratings")) == 60


def test_a_decision_survives_a_kill(candidates, serve, browser):
    server, address = serve("revise", candidates)
    with browser() as session:
        session.post(f"{address}decide", {"candidate": 1, "verdict": "accepted"})
    server.kill()
    server.wait()
    store = DecisionStore(candidates.with_suffix(".sqlite"))
    assert store.accepted() == {("ladle", "UsedFor", "soup")}


def test_the_pages_need_no_pytorch():
    check = "import sys, ckbc.review.rating_page, ckbc.review.revising_page; print(*sys.modules)"
    assert "torch" not in subprocess.check_output([sys.executable, "-c", check], text=True).split()


def test_a_tie_is_asked_about_once_and_has_no_winner(tasks_file, store):
    tie = read_tasks(tasks_file)[0].model_copy(update={"objects": ("soup", "soup")})
    client = rating_app([tie], store).test_client()
    page = client.get("/rate?name=a").text
    assert page.count("<fieldset>") == 2
    client.post("/rate?name=a", data=filled(page))
    [answers] = store.ratings().values()
    assert list(dict(answers).values()) == [5, 4, 5, 4, "same"]


def test_a_stale_form_replaces_a_rating_only_once_that_is_known(client, store):
    one, other = (filled(client.get("/rate?name=a").text, preferred=side) for side in "ab")
    client.post("/rate?name=a", data=one)
    refused = client.post("/rate?name=a", data=other)
    assert (refused.status_code, "another tab" in refused.text) == (409, True)
    assert [answers.preferred for answers in store.ratings().values()] == ["a"]
    client.post("/rate?name=a", data=filled(refused.text, preferred="b"))
    assert [answers.preferred for answers in store.ratings().values()] == ["b"]
