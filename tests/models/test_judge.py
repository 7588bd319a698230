"""The language-model judge, against a local mock."""

import time
import traceback
from base64 import b64encode

import pytest

from ckbc.config.overlays import check_config, default_config, merged
from ckbc.config.settings import JudgeSettings
from ckbc.errors import CkbcError
from ckbc.files import digest, write_json
from ckbc.models.judge import judge, rating_in
from servers import THINKERS, chatting, thinking

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


def settings(url, model="rater"):
    return JudgeSettings(
        url=url, model=model, key_variable="JUDGE_KEY", triples=9, requests_per_minute=2
    )


def echo(request):
    return request["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("reply", "rating"),
    [
        ("85", 85),
        (" **Score:** 72.5.\n", 72.5),
        ("0/100", 0),
        ("101", None),
        ("-5", None),
        ("8/10", None),
        ("From 0 to 100, I say 60", None),
        ("", None),
    ],
)
def test_only_a_plain_rating_counts(reply, rating):
    assert rating_in(reply) == rating


def test_the_score_is_the_mean_and_other_replies_are_counted(tmp_path):
    with chatting(echo) as (url, asked):
        outcome = judge(["80", "no idea", "20", f"your key is {KEY}"], settings(url), tmp_path)
    assert outcome == {"model": "rater", "score": 50, "rated": 2, "unparsed": 2}
    assert {(one["path"], one["key"], one["model"]) for one in asked} == {
        ("/v1/chat/completions", f"Bearer {KEY}", "rater")
    }
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("shape", THINKERS)
@pytest.mark.parametrize("tokens", [50, 200])
def test_a_rating_is_read_after_a_thought(tmp_path, shape, tokens):
    with chatting(thinking(echo, shape, tokens=tokens)) as (url, _):
        assert judge(["80", "20"], settings(url), tmp_path)["score"] == 50


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"message": {"content": "10"}, "finish_reason": "length"}, "still thinking"),
        ({"message": {"content": "Hmm."}}, "'Hmm.' is unclear"),
    ],
)
def test_a_judge_that_gives_no_ratings_stops_and_is_asked_again(tmp_path, choice, cause):
    replies = [lambda _: [choice]]
    with chatting(lambda request: replies[-1](request)) as (url, _):
        with pytest.raises(CkbcError, match=cause):
            judge(["80", "20"], settings(url), tmp_path)
        replies.append(echo)
        assert judge(["80", "20"], settings(url), tmp_path)["score"] == 50


def test_answers_are_cached_for_their_model(tmp_path):
    with chatting(echo) as (url, asked):
        judge(["80", "20"], settings(url), tmp_path)
        assert judge(["20", "50"], settings(url), tmp_path)["score"] == 35
        assert list(map(echo, asked)) == ["80", "20", "50"]
        judge(["20"], settings(url, "another"), tmp_path)
        assert len(asked) == 4


def test_another_model_behind_the_name_is_asked_anew(tmp_path):
    listed, said = [{"id": "rater", "root": "small"}], ["80"]
    with chatting(lambda _: said[-1], listed=listed) as (url, asked):
        judge(["a"], settings(url), tmp_path / "other")
        request = {"model": "rater", "messages": asked.pop()["messages"], "temperature": 0}
        released = {"format_version": 1, "reply": "50"}
        write_json(tmp_path / f"{digest(url, request)}.json", released)
        assert judge(["a", "b"], settings(url), tmp_path)["score"] == 65
        listed[0]["root"], said[0] = "large", "10"
        assert judge(["a", "b"], settings(url), tmp_path)["score"] == 10
        listed[0]["root"] = "small"
        assert judge(["a", "b"], settings(url), tmp_path)["score"] == 65
    assert list(map(echo, asked)) == ["b", "a", "b"]


def test_a_password_in_the_address_is_sent_and_not_shown(tmp_path, monkeypatch):
    monkeypatch.delenv("JUDGE_KEY")
    with chatting(lambda _: (401, {}, "")) as (url, asked), pytest.raises(CkbcError) as failure:
        judge(["a"], settings(url.replace("//", "//ann:hunter2@")), tmp_path)
    assert asked[0]["key"] == f"Basic {b64encode(b'ann:hunter2').decode()}"
    assert f"The server at {url} " in str(failure.value)


def test_an_address_may_have_an_api_version(tmp_path):
    with chatting(echo) as (url, asked):
        assert judge(["80"], settings(f"{url}?api-version=2024-10-21"), tmp_path)["score"] == 80
    assert asked[0]["path"] == "/v1/chat/completions?api-version=2024-10-21"


def test_it_waits_as_the_settings_and_the_server_say(tmp_path, waits):
    replies = iter(["10", (429, {"Retry-After": "77"}, ""), "30"])
    with chatting(lambda _: next(replies)) as (url, _):
        assert judge(["a", "b"], settings(url), tmp_path)["score"] == 20
    assert waits == [0, pytest.approx(30, abs=5), pytest.approx(77, abs=5)]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, {}, f"Wrong key: {KEY}"), "HTTP status 401"),
        ((429, {}, ""), "HTTP status 429"),
        ((307, {"Location": "/elsewhere"}, ""), "HTTP status 307"),
        ((200, {}, f"<html>{KEY}"), "did not answer with a chat completion"),
    ],
)
def test_a_failure_is_explained_without_the_key_and_loses_no_answer(tmp_path, answer, cause):
    with chatting(lambda request: "80" if echo(request) == "a" else answer) as (url, asked):
        with pytest.raises(CkbcError, match=cause) as failure:
            judge(["a", "b"], settings(url), tmp_path)
        asked.clear()
        assert (judge(["a"], settings(url), tmp_path)["score"], asked) == (80, [])
    assert KEY not in "".join(traceback.format_exception(failure.value))


def test_a_key_that_cannot_be_a_header_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", f"{KEY}\nmore")
    with chatting(echo) as (url, _), pytest.raises(CkbcError, match="JUDGE_KEY") as failure:
        judge(["a"], settings(url), tmp_path)
    assert KEY not in "".join(traceback.format_exception(failure.value))


def test_an_address_needs_a_model():
    with pytest.raises(CkbcError, match=r"judge.*model"):
        check_config(merged(default_config(), {"judge": {"url": "http://127.0.0.1/v1"}}))
