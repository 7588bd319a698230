"""A model behind a server, against a local mock that does what real servers do."""

import logging
import threading
import time
import traceback
from email.utils import formatdate

import pytest

import tiny
from ckbc.config.settings import Server
from ckbc.errors import CkbcError
from ckbc.models.extraction import object_in
from ckbc.models.interface import Generation, Prompt
from ckbc.models.replies import Reply, replies_in
from ckbc.models.server import ServerModel
from servers import chatting, refusal

KEY = "sk-not-a-real-key"
WHISK = Prompt(
    "fork is used for eating",
    "whisk is used for",
    ("fork is used for", "eating", "whisk is used for"),
)


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_API_KEY", KEY)

    def ask(url, prompts=(WHISK,), n=1, chat=True, concurrency=4):
        cache = str(tmp_path / "answers.sqlite")
        server = Server(
            url=url, chat=chat, cache=cache, concurrency=concurrency, timeout_seconds=20
        )
        settings = tiny.settings(decoding={"choose": "likeliest"}).decoding.for_completing(n)
        answers = ServerModel("m", server).generate(prompts, settings, ["seed"] * len(prompts))
        return [answer.generations for answer in answers]

    return ask


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


def numbered(count):
    return [Prompt("", f"query {number}") for number in range(count)]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_loopback_server_is_not_reached_through_a_proxy(ask, monkeypatch, variable, host):
    for name in ("NO_PROXY", "no_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)
    with chatting(lambda _: "leaked") as (proxy, leaked), chatting(lambda _: "mixing") as (url, _):
        monkeypatch.setenv(variable, proxy.removesuffix("/v1"))
        assert ask(url.replace("127.0.0.1", host)) == [{Generation("mixing", None): 1}]
    assert not leaked


def test_escapes_in_a_servers_error_are_spelled_out(ask):
    with (
        chatting(lambda _: refusal("no\x1b[2J\x9b model", 404)) as (url, _),
        pytest.raises(CkbcError, match=r"no\\u001b\[2J\\u009b model"),
    ):
        ask(url)


def test_the_cases_are_turns_and_the_score_is_the_mean_log_probability(ask):
    logprobs = {"content": [{"logprob": -1.0}, {"logprob": -2.0}]}
    with chatting(lambda _: [{"message": {"content": "mixing"}, "logprobs": logprobs}]) as (
        url,
        asked,
    ):
        assert ask(url) == [{Generation("mixing", -1.5): 1}]
    [request] = asked
    assert (request["path"], request["temperature"]) == ("/v1/chat/completions", 0)
    assert [turn["role"] for turn in request["messages"]] == ["user", "assistant", "user"]
    assert [turn["content"] for turn in request["messages"][1:]] == list(WHISK.turns[1:])


@pytest.mark.parametrize("logprobs", [{"token_logprobs": [-1, -3]}, {"content": [{"logprob": -2}]}])
def test_a_model_without_chat_continues_the_text(ask, logprobs):
    choice = {"text": " mixing\nspoon", "logprobs": logprobs, "finish_reason": "length"}
    with chatting(lambda _: [choice]) as (url, asked):
        assert ask(url, chat=False) == [{Generation("mixing", -2): 1}]
    assert (asked[0]["path"], asked[0]["prompt"]) == ("/v1/completions", WHISK.text())


@pytest.mark.parametrize(
    ("said", "object_"),
    [
        ("beating eggs", "beating eggs"),
        (' "beating eggs".\n', "beating eggs"),
        ("A whisk is used for beating eggs. It has wire loops.", "beating eggs"),
        ("Sure! Here is the completion:\n\n**beating eggs**\n\nAnything else?", "beating eggs"),
        ("The answer is: beating eggs.", "beating eggs"),
        ("**Answer:** beating eggs", "beating eggs"),
        ("<think>whisk is used for what?</think>\n1. beating eggs\n2. cream", "beating eggs"),
        ("baking in the U.S.", "baking in the U.S."),
        ("3.5 eggs, St. Ives style", "3.5 eggs, St. Ives style"),
        ("answering calls", "answering calls"),
        ("I'm sorry, I can't help with that.", ""),
        ("<think>Let me see", ""),
        ("", ""),
    ],
)
def test_the_talk_around_an_object_is_left_out(said, object_):
    [reply] = replies_in({"choices": [{"message": {"content": said}}]})
    assert object_in(reply, WHISK) == (object_, None, False)


def test_only_an_object_that_the_limit_cut_is_marked():
    assert object_in(Reply("beating eggs and", None, True), WHISK).cut_off
    assert not object_in(Reply("beating eggs\n\nA whisk has", None, True), WHISK).cut_off


def test_requests_run_together_up_to_the_limit(ask):
    three, lock, under_way, most = threading.Barrier(3), threading.Lock(), [], []

    def reply(request):
        with lock:
            under_way.append(request)
            most.append(len(under_way))
        three.wait(20)
        with lock:
            under_way.remove(request)
        return request["messages"][-1]["content"].split()[-1]

    with chatting(reply) as (url, _):
        found = ask(url, numbered(9), concurrency=3)
    assert [next(iter(own)).text for own in found] == list("012345678")
    assert max(most) == 3


def test_what_is_due_is_announced_and_a_rerun_sends_nothing(ask, caplog):
    caplog.set_level(logging.INFO, "ckbc")
    with chatting(lambda _: "x") as (url, asked):
        first = ask(url, numbered(3))
        assert "Sending 3 requests" in caplog.text
        assert (ask(url, numbered(3)), len(asked)) == (first, 3)
        ask(url, numbered(4))
    assert ("Sending 1 request " in caplog.text, len(asked)) == (True, 4)


@pytest.mark.parametrize("refuses", [True, False])
def test_a_limit_on_n_costs_requests_and_no_samples(ask, refuses):
    def reply(request):
        count = request.get("n", 1)
        if refuses and count > 3:
            return refusal("n_cmpl cannot be greater than the number of slots")
        return [{"message": {"content": f"{request['seed']}"}}] * (count if refuses else 1)

    with chatting(reply) as (url, _):
        [found] = ask(url, n=2)
    assert (found.total(), len(found)) == (8, 4 if refuses else 8)


def test_what_a_server_refuses_is_left_out_from_then_on(ask):
    def reply(request):
        for name in ("temperature", "max_tokens", "logprobs"):
            if name in request:
                return refusal(f"Unsupported parameter: '{name}' is not supported with this model.")
        return "mixing"

    with chatting(reply) as (url, asked):
        assert ask(url, numbered(3), concurrency=1) == [{Generation("mixing", None): 1}] * 3
    assert (len(asked), asked[-1]["max_completion_tokens"] > 1000) == (6, True)


@pytest.mark.parametrize(
    "header",
    [
        lambda: {"Retry-After": "300"},
        lambda: {"Retry-After": "299.5"},
        lambda: {"retry-after-ms": "300000"},
        lambda: {"Retry-After": formatdate(time.time() + 300, usegmt=True)},
        lambda: {"Retry-After": time.asctime(time.gmtime(time.time() + 300))},
    ],
)
def test_every_form_of_retry_after_is_honoured(ask, waits, header):
    with chatting(lambda _: "x" if asked[1:] else refusal("busy", 429, header())) as (url, asked):
        assert ask(url) == [{Generation("x", None): 1}]
    assert waits == [0, pytest.approx(300, abs=10)]


@pytest.mark.parametrize("status", [400, 401, 404, 500])
def test_an_error_shows_the_servers_message_but_not_the_key(ask, waits, status):
    def reply(request):
        return "x" if "query 0" in str(request) else refusal(f"No m for {KEY}", status)

    with chatting(reply) as (url, asked):
        with pytest.raises(CkbcError, match=rf"status {status}: No m for \[key\]") as failure:
            ask(url, numbered(2), concurrency=1)
        asked.clear()
        assert (ask(url, numbered(1)), asked) == ([{Generation("x", None): 1}], [])
    assert KEY not in "".join(traceback.format_exception(failure.value))


def test_a_server_that_is_gone_gets_one_message(ask, waits):
    with chatting(str) as (url, _):
        pass
    with pytest.raises(CkbcError, match="gave no answer"):
        ask(url)


@pytest.mark.parametrize("key", [KEY, ""])
def test_only_our_key_is_sent_and_it_is_kept_nowhere(ask, tmp_path, monkeypatch, caplog, key):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("CKBC_API_KEY", key)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "foreign")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "api-key: foreign\nAuthorization: foreign")
    with chatting(lambda request: f"got {request['key']}", seen := []) as (url, asked):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/foreign")
        found = ask(url)
    assert asked[0]["key"] == (f"Bearer {key}" if key else None)
    assert "foreign" not in str([seen, asked])
    assert KEY not in str([found, caplog.text, (tmp_path / "answers.sqlite").read_bytes()])
