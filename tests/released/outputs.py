"""The work whose outputs are pinned. The tests and write_fixtures.py both do it through here."""

import json
import shutil

import pyarrow.parquet as pq
from safetensors.torch import load_file, save_file

import ckbc
import tiny
from ckbc.experiments.config import default_config
from driver import Workflow

PAPER = [
    "comet",
    "ecbrf",
    "random_mask",
    "no_reverse",
    "random_retrieval",
    "only_object",
    "no_prompt",
    "larger_case_base",
]
RUNS = [
    *(f"bart/{variant}" for variant in [*PAPER, "end_to_end", "untrained"]),
    "gpt2/comet",
    "gpt2/ecbrf",
    "gpt2/beams",
    "none/copy",
    "none/constant",
    "smollm2/best",
    "smollm2/best_without_cases",
]
HARVESTS = [
    "pretrained",
    "fine_tuned",
    "prefix_beam",
    "prefix_dbs",
    "prefix_pdbs",
    "prefix_pdbs_filtered",
    "prefix_pdbs_tidied",
]
FITS = {
    "best": {"model": "smollm2", "variant": "best"},
    "bart": {"model": "bart", "variant": "ecbrf", "cases": {"retriever": "dpr", "scope": "all"}},
    "gpt2": {"model": "gpt2", "variant": "ecbrf"},
    "t5": {"model": "t5", "variant": "comet"},
}
QUERIES = [("kettle", "AtLocation"), ("a new thing", "UsedFor"), ("owl", "CapableOf")]
UNTUNED = ["whole", "tidied"]
FLOAT32 = {"precision": "float32"}


def with_stops(models, folder):
    """GPT-2 is given a liking for semicolons, or every harvested object would be cut off."""
    gpt2 = shutil.copytree(models["gpt2"], folder / "gpt2")
    stop = json.loads((gpt2 / "tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"][";"]
    weights = load_file(gpt2 / "model.safetensors")
    direction = weights["transformer.wte.weight"][stop]
    weights["transformer.ln_f.bias"] += 3.5 * direction / direction.square().sum()
    save_file(weights, gpt2 / "model.safetensors", {"format": "pt"})
    return models | {"gpt2": gpt2}


def config(models):
    overlay = tiny.config(
        models,
        # At a higher rate a tiny model learns to write nothing, whatever the query.
        training=FLOAT32 | {"learning_rate": 3e-4},
        variants={
            "beams": {"decoding": {"beams": 3}},
            # Three triples of a relation make two sets to choose between only if a set is one case.
            "end_to_end": {"cases": {"count": 1, "learning": {"refresh_every": 2}}},
        },
        tables={
            "more": {
                "title": "More",
                "metrics": ["chrf"],
                "datasets": ["example"],
                "shots": [3],
                "rows": [{"model": "gpt2", "variant": "beams"}],
            },
        },
        # One evaluation, at the last step, so that the dev loss picks nothing.
        harvest={"training": FLOAT32 | {"evaluate_every": 1000}},
        critic={"training": FLOAT32},
        fit={"decoding": {"max_new_tokens": 4}},
    )
    overlay["models"]["t5"] = {"name": str(models["t5"])}
    return overlay


def new_workflow(models, folder):
    return Workflow(folder, config(with_stops(models, folder)))


def run_pinned(workflow, environment):
    targets = ("table2", "table7", "beyond", "more", "harvest")
    workflow.run(*targets, "--cores", "1", environment=environment)
    return workflow


def plain_cases(cases):
    rows = [case if isinstance(case, dict) else case._asdict() for case in cases]
    return {
        "cases": ["{subject} | {relation} | {object}".format(**row) for row in rows],
        "similarities": [row["similarity"] for row in rows],
    }


def plain(completions):
    return [[*found[:4], plain_cases(found.cases), found.known] for found in completions]


def plain_candidates(rows, *further):
    """By name, since near scores may swap places; with each query's context once."""
    names = ("subject", "relation", "object", "score", *further)
    return {
        "rows": sorted([row[name] for name in names] for row in rows),
        "contexts": {f"{r['subject']} | {r['relation']}": plain_cases(r["cases"]) for r in rows},
    }


def of_run(workflow, run):
    name = f"example/{run}/3/seed1"
    rows = pq.read_table(workflow.results / "runs" / name / "predictions.parquet").to_pylist()
    record = workflow.record(name)
    columns = ("subject", "relation", "object", "score", "reference_nats", "reference_tokens")
    return {
        "queries": len(rows),
        "rows": [[*map(row.get, columns), plain_cases(row["cases"])] for row in rows[::7]],
        "metrics": record["metrics"],
        "dev_losses": (record["training"] or {}).get("dev_losses"),
    }


def of_harvest(workflow, row):
    folder = workflow.results / "harvests/example/gpt2" / row
    kept = pq.read_table(folder / "triples.parquet").to_pylist()
    scores = [triple["score"] for triple in kept]
    subjects = sorted({triple["subject"] for triple in kept})[:2]
    found = plain_candidates([triple for triple in kept if triple["subject"] in subjects]) | {
        "count": len(kept),
        "total_score": sum(scores),
        "best_first": scores == sorted(scores, reverse=True),
        "metrics": json.loads((folder / "record.json").read_text())["metrics"],
    }
    # Rows that only filter otherwise have no candidates of their own.
    if not row.endswith(("filtered", "tidied")):
        candidates = pq.read_table(folder / "candidates.parquet").to_pylist()
        found["candidates"] = [len(candidates), sum(one["cut_off"] for one in candidates)]
    return found


def small_kb():
    return ckbc.read_triples(tiny.EXAMPLE_KB).take(list(range(0, 400, 5)))


def of_model(model):
    return {
        "relations": model.relations,
        "held_out": model.held_out,
        "one": [row for query in QUERIES for row in plain(model.complete(*query))],
    }


def of_fit(models, name, folder):
    overlay = config(models)
    training = {"learning_rate": 2e-4, "epochs": 2, "min_steps": 0}
    overlay["fit"] |= FITS[name] | {"training": overlay["fit"]["training"] | training}
    if "choose" in default_config()["decoding"]:  # write_fixtures.py runs this on the release.
        overlay["fit"]["decoding"]["choose"] = "agreement"
    return of_model(ckbc.fit(small_kb(), folder / name, config=overlay, device="cpu"))


def of_untuned_harvest(models, name, folder):
    overlay, tidy = config(with_stops(models, folder / name)), name == "tidied"
    overlay["harvest"]["search"]["beams"] = 6
    overlay["harvest"]["command"] |= {"tuning": {"method": "none"}, "filter": {"tidy": tidy}}
    asked = {"subjects": ["kettle", "a new thing"], "relations": ["AtLocation", "UsedFor"]}
    table = ckbc.harvest(small_kb(), config=overlay, device="cpu", **asked)
    return plain_candidates(table.to_pylist())
