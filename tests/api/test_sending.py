"""A server is sent only the relations that the user allows, and the user is told which first."""

import json
from pathlib import Path

import pytest

import ckbc
import tiny
from ckbc.errors import CkbcError
from servers import chatting

STAFF = """name,works_in,salary,street
Ada,sales,91000,Elm Street
Bob,,82000,Oak Street
Cy,legal,,Ash Street
Di,sales,73000,
"""
MARKS = {"works_in": "works in", "salary": "salary", "street": "Street"}
ACROSS_RELATIONS = {"cases": {"scope": "all"}}


@pytest.fixture(autouse=True)
def staff(tmp_path, monkeypatch):
    monkeypatch.setenv("CKBC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    Path("staff.csv").write_text(STAFF)


@pytest.fixture
def sent(caplog, models):
    """Run a command against a server, and return the relations that it got, and those announced."""

    def run(command, **options):
        options.setdefault("config", tiny.config(models))
        told = []

        def reply(request):
            told.extend([] if told else [m for m in caplog.messages if "be sent" in m] or [""])
            return "Yes" if "top_logprobs" in request else "finance"

        caplog.set_level("INFO", "ckbc")
        with chatting(reply) as (url, asked):
            command("staff.csv", out="new.csv", wide=True, server=url, model="m", **options)
        found = {name for name, mark in MARKS.items() if mark in json.dumps(asked)}
        named = {name for name in MARKS if name in told[0]}
        assert found <= named
        return found, named

    return run


@pytest.mark.parametrize("command", ["fill", "harvest", "complete"])
@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ({}, {"works_in"}),
        ({"send": ["street"]}, {"works_in", "street"}),
        ({"send": ["all"], "skip": ["salary"]}, {"works_in", "street"}),
        ({"relations": None, "skip": ["salary"]}, {"works_in", "street"}),
    ],
)
def test_only_the_allowed_relations_are_sent(sent, models, command, named, expected):
    options = {"relations": ["works_in"]} | named
    if command == "complete":
        options |= {"subject": "Bob", "relations": options["relations"] or ["all"], "verify": True}
    config = tiny.config(models, complete=ACROSS_RELATIONS)
    found, announced = sent(getattr(ckbc, command), config=config, **options)
    assert announced == expected
    # A harvest's contexts keep to the relation that is asked.
    assert found == (expected if command != "harvest" else set(options["relations"] or expected))


def test_a_column_that_is_all_gaps_is_asked_without_the_others(sent, models):
    Path("staff.csv").write_text("name,works_in,salary\nAda,,91000\nBob,,82000\n")
    found, _ = sent(ckbc.fill, config=tiny.config(models), relations=["works_in"])
    assert found == {"works_in"}


def test_verify_sends_no_skipped_row_or_label(sent):
    labels = {("Ada", "salary", "91000"): True}
    assert sent(ckbc.verify, skip=["salary"], labelled=labels)[0] == {"works_in", "street"}
    assert "salary" not in Path("new.csv").read_text()


def test_verify_sends_only_the_relations_of_its_triples(sent):
    def verify(kb, **options):
        ckbc.verify([("Bob", "works_in", "sales")], kb=kb, **options)

    assert sent(verify) == ({"works_in"}, {"works_in"})


def test_skipped_relations_are_no_gaps():
    gaps = ckbc.fill("staff.csv", wide=True, list_gaps=True, new=["Eve"], skip=["salary"])
    assert set(gaps["relation"].to_pylist()) == {"works_in", "street"}


@pytest.mark.parametrize(
    ("named", "message"),
    [({"skip": ["salry"]}, "salary"), ({"skip": ["salary"], "relations": ["salary"]}, "both")],
)
def test_a_mistake_in_skip_is_refused(named, message):
    with pytest.raises(CkbcError, match=message):
        ckbc.fill("staff.csv", wide=True, list_gaps=True, **named)
