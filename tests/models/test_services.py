"""What hosted services and thinking models do, on a mock, seen through `verify` and `fill`."""

import json
import math
import time
from pathlib import Path

import pytest

import ckbc
import tiny
from ckbc.config.settings import Server
from ckbc.errors import CkbcError
from ckbc.kb.triples import Triple
from ckbc.models.interface import Generation, Prompt, Question
from ckbc.models.server import ServerModel
from servers import THINKERS, chatting, last_turn, refusal, thinking

ONE_AT_A_TIME = {"server": {"concurrency": 1}}
TRIPLES = [("cat", "HasA", "tail"), ("cat", "HasA", "wheel"), ("gun", "HasA", "barrel")]
HABITATS = {f"beast{number}": f"place{number}" for number in range(12)}
FILTERED = refusal(
    "The response was filtered by the policy.", code="content_filter", param="prompt"
)


def knowing(request):
    asked = last_turn(request)
    if asked.endswith("True?"):
        return "No" if "wheel" in asked else "Yes"
    return next((place for name, place in HABITATS.items() if f"{name} " in asked), "mixing")


@pytest.fixture(autouse=True)
def own_cache_and_no_waits(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.chdir(tmp_path)


def believed(url, triples=TRIPLES, **options):
    kb = [("dog", "HasA", "nose")]
    table = ckbc.verify(triples, kb=kb, server=url, model="m", config=ONE_AT_A_TIME, **options)
    return [one if one is None else one > 0.5 for one in table["confidence"].to_pylist()]


def filled(url, models, **options):
    rows = [f"{name},{place}" for name, place in HABITATS.items()]
    Path("zoo.csv").write_text("\n".join(["animal,habitat", *rows[:-1], "beast11,"]))
    table = ckbc.fill(
        "zoo.csv", wide=True, server=url, model="m", config=tiny.config(models), **options
    )
    return table["object"].to_pylist()


def model_at(url):
    return ServerModel("m", Server(url=url, chat=True, concurrency=1, timeout_seconds=20))


def generated(model, *queries, n=1):
    settings = tiny.settings(decoding={"choose": "likeliest"}).decoding.for_completing(n)
    prompts = [Prompt("", "", ("a", "b", query)) for query in queries]
    return [answer.generations for answer in model.generate(prompts, settings, queries)]


@pytest.mark.parametrize("shape", THINKERS)
@pytest.mark.parametrize("heeds", ["reasoning_effort", "chat_template_kwargs", None])
def test_a_thinking_model_is_asked_not_to_think_or_given_room(shape, heeds):
    with chatting(thinking(knowing, shape, heeds)) as (url, asked):
        assert believed(url) == [True, False, True]
        assert (asked[-1]["max_tokens"] > 1000) == (heeds is None)
        assert len(asked) <= 3 + 4
        assert generated(model_at(url), "whisk is for") == [{Generation("mixing", None): 1}]


def test_a_thinking_model_fills(models):
    with chatting(thinking(knowing, "untagged")) as (url, _):
        assert filled(url, models) == ["place11"]


@pytest.mark.parametrize(
    "reason",
    ["Unrecognized argument: reasoning_effort", "Reasoning is mandatory for this endpoint"],
)
def test_a_model_that_must_think_gets_room(reason):
    def reply(request):
        return refusal(reason) if "reasoning_effort" in request else thinking(knowing)(request)

    with chatting(reply) as (url, _):
        assert believed(url) == [True, False, True]


def test_the_room_shrinks_to_fit_a_short_context():
    def reply(request):
        if request["max_tokens"] > 1500:
            return refusal("'max_tokens' is too large. The maximum context length is 2048 tokens.")
        return thinking(knowing, "untagged")(request)

    with chatting(reply) as (url, _):
        assert believed(url) == [True, False, True]


def test_talk_that_is_cut_off_costs_one_more_request():
    def reply(request):
        ending = "length" if request["max_tokens"] < 100 else "stop"
        return [{"message": {"content": f"{knowing(request)}, since"}, "finish_reason": ending}]

    with chatting(reply) as (url, asked):
        assert (believed(url), len(asked)) == ([True, False, True], 4)


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (thinking(knowing, tokens=math.inf), "still thinking.*Turn its thinking off"),
        (thinking(knowing, "untagged", tokens=math.inf), "still thinking"),
        (lambda _: "", "the reply is empty"),
        (lambda _: "It depends", "the reply 'It depends' is unclear"),
    ],
)
def test_unusable_replies_stop_the_work_early_and_are_not_cached(broken, cause):
    replies, triples = [broken], [(f"thing{number}", "HasA", "part") for number in range(60)]
    with chatting(lambda request: replies[-1](request)) as (url, asked):
        with pytest.raises(CkbcError, match=f"no usable reply to 21 of 21 .*'Thing.*{cause}"):
            believed(url, triples)
        assert len(asked) < 30
        replies.append(knowing)
        assert believed(url, triples) == [True] * 60


def test_fill_stops_at_endless_thinking(models):
    with (
        chatting(thinking(knowing, tokens=math.inf)) as (url, _),
        pytest.raises(CkbcError, match="still thinking"),
    ):
        filled(url, models)


@pytest.mark.parametrize(
    "failure",
    [
        FILTERED,
        refusal("Your input was flagged", 403),
        refusal("The maximum context length is 4096 tokens. Lower max_tokens."),
        [{"message": {}, "finish_reason": "content_filter"}],
        "No idea",
        "",
    ],
)
def test_one_prompt_without_an_answer_is_named_on_every_run_and_has_no_verdict(failure, caplog):
    with chatting(lambda one: failure if "Gun" in last_turn(one) else knowing(one)) as (url, asked):
        for _ in range(2):
            asked.clear()
            caplog.clear()
            assert believed(url) == [True, False, None]
            assert "without an answer to 'Gun has barrel" in caplog.text
        assert "Cat" not in str(list(map(last_turn, asked)))
        rows = [Triple(*one)._asdict() | {"label": "wheel" not in one} for one in TRIPLES]
        Path("labelled.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert [one is None for one in believed(url, "labelled.jsonl")] == [False, False, True]


def test_fill_goes_on_past_a_filtered_cell(models, caplog):
    def reply(request):
        return FILTERED if "beast3 " in last_turn(request) else knowing(request)

    with chatting(reply) as (url, _):
        assert filled(url, models) == ["place11"]
    assert "beast3 is': the server refused this prompt (The response was filtered" in caplog.text


def test_a_gap_without_an_answer_stays_empty(models, monkeypatch):
    for number in range(8):
        monkeypatch.setitem(HABITATS, f"beast{number}", "pond")
    with chatting(lambda one: "" if "beast11 " in last_turn(one) else knowing(one)) as (url, _):
        assert filled(url, models, min_confidence=0.1) == []


def test_an_empty_sample_is_no_vote_for_an_empty_cell():
    choices = [{"message": {"content": text}} for text in ["", "pond", "pond"] * 2]
    with chatting(lambda _: choices) as (url, _):
        [guesses] = model_at(url).guess([Question(Prompt("", "duck lives in"), 1)])
    assert guesses.first == {"pond": 4 / 6.5}


def test_a_prompt_that_is_too_long_teaches_nothing_about_other_requests():
    def reply(request):
        if "long" in last_turn(request):
            return refusal("the request exceeds the available context size")
        return [{"message": {"content": "mixing"}}] * request.get("n", 1)

    with chatting(reply) as (url, asked):
        found = generated(model_at(url), "a long one", "whisk is for", n=3)
    assert found == [{Generation("", None): 1}, {Generation("mixing", None): 12}]
    assert [request["n"] for request in asked] == [12] * 3


def routed(raw):
    details = json.dumps({"error": {"message": raw}})
    return refusal("Provider returned error", code=400, metadata={"raw": details})


def test_a_router_takes_our_limit_and_its_providers_reason_is_read():
    def reply(request):
        if request["max_tokens"] < 16:
            return routed("Invalid 'max_output_tokens': integer below minimum value.")
        return (
            routed("Unsupported: 'temperature'") if "temperature" in request else knowing(request)
        )

    with chatting(reply) as (url, _):
        assert believed(url) == [True, False, True]
    with (
        chatting(lambda _: routed("no such deployment")) as (url, _),
        pytest.raises(CkbcError, match="Provider returned error: no such deployment"),
    ):
        believed(url)


def test_a_refusal_is_read_in_a_list_and_in_any_case():
    body = json.dumps([{"error": {"code": 400, "message": "Logprobs is not enabled"}}])
    with chatting(lambda one: (400, {}, body) if "logprobs" in one else knowing(one)) as (
        url,
        asked,
    ):
        assert (believed(url), len(asked)) == ([True, False, True], 4)


@pytest.mark.parametrize(
    "failure",
    [
        refusal("Rate limit exceeded", 200, code=429),
        [{"message": {"content": "No"}, "finish_reason": "error"}],
        [{"message": {"content": "No"}, "error": {"code": 502, "message": "It went away"}}],
    ],
)
def test_a_failure_inside_a_status_200_is_tried_again(failure):
    with chatting(lambda request: knowing(request) if asked[2:] else failure) as (url, asked):
        assert believed(url) == [True, False, True]


@pytest.mark.parametrize("score", [None, math.nan, -math.inf, "-1"])
def test_a_probability_that_is_no_number_is_left_out(score):
    def reply(request):
        top = [{"token": token, "logprob": score} for token in ("Yes", "No")]
        logprobs = {"content": [{"logprob": score, "top_logprobs": top}]}
        return [{"message": {"content": knowing(request)}, "logprobs": logprobs}]

    with chatting(reply) as (url, _):
        assert believed(url) == [True, False, True]
        assert generated(model_at(url), "whisk is for") == [{Generation("mixing", None): 1}]


@pytest.mark.parametrize(
    ("entry", "same", "another"),
    [
        ({"id": "a.gguf", "meta": {"size": 1}}, {"created": 2}, {"meta": {"size": 2}}),
        ({"id": "m", "root": "some/model"}, {"created": 2}, {"root": "another/model"}),
        ({"id": "m:latest", "owned_by": "library", "created": 1}, {}, {"created": 2}),
    ],
)
def test_another_model_behind_the_name_is_asked_anew(entry, same, another):
    listed, said = [entry], ["Yes"]
    with chatting(lambda _: said[-1], listed=listed) as (url, _):
        assert believed(url) == [True] * 3
        said.append("No")
        listed[0] = entry | same
        assert believed(url) == [True] * 3
        listed[0] = entry | another
        assert believed(url) == [False] * 3
    assert believed(url) == [False] * 3  # The server is gone.


def test_deleting_the_answers_is_enough_where_the_server_does_not_tell():
    said = ["Yes"]
    with chatting(lambda _: said[-1]) as (url, _):
        assert believed(url) == [True] * 3
        said.append("No")
        Path("cache/answers.sqlite").unlink()
        assert believed(url) == [False] * 3


def test_azures_older_addresses_get_their_version_and_their_header(monkeypatch):
    monkeypatch.setenv("CKBC_API_KEY", "azure-key")
    with chatting(knowing, headers := []) as (url, asked):
        assert believed(f"{url}/deployments/m/?api-version=2024-10-21") == [True, False, True]
    assert {(one["path"], one["key"]) for one in asked} == {
        ("/v1/deployments/m/chat/completions?api-version=2024-10-21", None)
    }
    assert "azure-key" in headers


@pytest.mark.parametrize("query", ["key=hunter2", "api-version=1&code=hunter2"])
def test_any_other_query_is_refused_and_not_shown(query):
    with chatting(knowing) as (url, asked), pytest.raises(CkbcError, match="query") as failure:
        believed(f"{url}?{query}")
    assert not asked
    assert "hunter2" not in str(failure.value)
