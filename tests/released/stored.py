"""What went into fixtures/, and how it is read. Paths start in a copy of that folder."""

import csv
import hashlib
import json
from pathlib import Path

from ckbc.retrieval.cases import Case
from driver import Workflow

CASES = [Case("spoon", "UsedFor", "eating", 0.75), Case("pan", "UsedFor", "frying", None)]
CANDIDATES = [
    ("whisk", "UsedFor", "beating eggs", -0.1, CASES),
    ("ladle", "UsedFor", "soup", -0.2, CASES[:1]),
    ("sieve", "AtLocation", "moon", -0.3, []),
    ("cat", "Likes", "crème", -0.4, []),
    ("grater", "UsedFor", "cheese", -0.5, CASES),
    ("oven", "AtLocation", "bakery", None, []),
]
DECISIONS = [
    ("whisk", "accepted"),
    ("ladle", "accepted", {"subject": "a ladle", "object": "serving soup"}),
    ("sieve", "rejected"),
    ("cat", "accepted"),
    ("grater", "rejected"),  # And undone.
]
ACCEPTED = [
    ("whisk", "UsedFor", "beating eggs"),
    ("a ladle", "UsedFor", "serving soup"),
    ("cat", "Likes", "crème"),
]
QUERIES = [("kettle", "AtLocation"), ("a new thing", "UsedFor"), ("owl", "CapableOf")]
RATED = {"Ann": 4, "Bo": 3}


def answers(rater, number):
    grades = ("validness_a", "informativeness_a", "validness_b", "informativeness_b")
    given = {name: 1 + (number * at + len(rater) * (at % 2)) % 5 for at, name in enumerate(grades)}
    preferred = ("a", "same", "b")[number * len(rater) // 2 % 3]
    return {name: str(grade) for name, grade in given.items()} | {"preferred": preferred}


def write_candidates(path):
    names = ("subject", "relation", "object", "score", "cases")
    rows = [(*row[:4], [case._asdict() for case in row[4]]) for row in CANDIDATES]
    Path(path).write_text(
        "".join(json.dumps(dict(zip(names, r, strict=True))) + "\n" for r in rows)
    )


def triples(table):
    rows = table if isinstance(table, list) else table.to_pylist()
    return [(row["subject"], row["relation"], row["object"]) for row in rows]


def plain_cases(cases):
    rows = [case if isinstance(case, dict) else case._asdict() for case in cases]
    return {
        "cases": ["{subject} | {relation} | {object}".format(**row) for row in rows],
        "similarities": [row["similarity"] for row in rows],
    }


def answers_of(model, queries):
    completions = (found for query in queries for found in model.complete(*query))
    return [[*found[:4], plain_cases(found.cases), found.known] for found in completions]


def of_model(model):
    answers = answers_of(model, QUERIES)
    return {"relations": model.relations, "held_out": model.held_out, "one": answers}


def of_retained(model):
    queries = [("dog", "Likes"), ("a whisk", "UsedFor"), ("anchor", "IsA")]
    return of_model(model) | {"with_retained": answers_of(model, queries)}


def rating_workflow(config):
    """Table 3 from the published runs, with the ratings put beside them."""
    changes = {"results_dir": "published", "finished_only": True, "device": "cpu"}
    return Workflow(Path("published").resolve().parent, config | changes)


def table(path):
    """By the six columns that identify a row, and with numbers as numbers."""

    def cell(text):
        try:
            return float(text)
        except ValueError:
            return text

    with Path(path).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    found = {
        " ".join(list(row.values())[:6]): {key: cell(row[key]) for key in list(row)[6:]}
        for row in rows
    }
    assert len(found) == len(rows) > 0
    return found


def cache_name(url, request):
    """The judge's address is part of the name, and a stand-in's port is new each time."""
    key = json.dumps([url, request], sort_keys=True)
    return f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
