"""Settings, and a config that runs the workflow on tiny random models."""

from ckbc.config.overlays import (
    WORKFLOW_DIR,
    check_config,
    default_config,
    harvest_overlaid,
    merged,
    overlaid,
)
from ckbc.config.schema import HarvestOverlay, Overlay

EXAMPLE_KB = WORKFLOW_DIR / "presets" / "example_kb.tsv"


def settings(variant="ecbrf", **changes):
    """A variant's settings as config.yaml has them, with some changed."""
    config = check_config(default_config())
    return overlaid(config, config.variants[variant], Overlay(**changes)).effective()


def harvest_settings(**changes):
    """The harvest's settings as config.yaml has them, with some changed."""
    return harvest_overlaid(check_config(default_config()), HarvestOverlay(**changes))


def options(config=None):
    """What a public function hands to its recipe."""
    return {"config": config, "device": "cpu"}


def verifying(**changes):
    """Changes to `config` that add the harvest's two untuned rows, and a tiny verifier."""
    overlay = {
        "harvest": {
            "rows": [*default_config()["harvest"]["rows"], "untuned", "untuned_verified"],
            "labelling": {"triples": 8},
        },
    }
    return merged(overlay, changes)


def config(models, /, **changes):
    """An overlay that puts tiny models and the example KB under the paper's names."""
    rows = [{"model": "bart", "variant": "comet"}, {"model": "bart", "variant": "ecbrf"}]
    grid = {"datasets": ["example"], "shots": [3]}
    training = {"learning_rate": 3e-3, "batch_size": 8, "warmup_steps": 1, "epochs": 2}
    recipe = {"training": training, "decoding": {"samples": 4, "max_new_tokens": 4}}
    # Of the larger models' rows, one with LoRA and one without training.
    beyond = default_config()["tables"]["beyond"]["rows"][:7]
    beyond += [{"model": "smollm2", "variant": name} for name in ("best_untrained", "best_lora")]
    # A random model never ends an object, so tidying would leave none.
    untuned = {"model": "smollm2", "sampling": {"samples": 6}, "filter": {"tidy": False}}
    overlay = {
        "results_dir": "results",
        "device": "cpu",
        "threads": 1,
        "outputs": [name for name in default_config()["outputs"] if name != "harvest"],
        "seeds": [1],
        "cases": {"retriever": "tiny"},
        "training": training,
        "decoding": {"max_new_tokens": 4},
        "schedule": [],
        "variants": dict.fromkeys(("best", "best_without_cases", "best_lora"), recipe)
        | {"best_untrained": {"decoding": recipe["decoding"]}},
        "models": {
            name: {"name": str(models[family])}
            for name, family in (("bart", "bart"), ("gpt2", "gpt2"), ("smollm2", "llama"))
        },
        "retrievers": {
            "tiny": {"kind": "sentence_transformer", "name": str(models["encoder"])},
            "dpr": {
                "name": str(models["dpr_question"]),
                "case_encoder": str(models["dpr_context"]),
            },
        },
        "datasets": {"example": {"file": "{workflow}/presets/example_kb.tsv"}},
        "tables": {
            "table2": grid,
            "table5": grid | {"rows": rows},
            "table7": grid,
            "beyond": grid | {"accuracy_on": None, "rows": beyond},
        },
        "claims": {
            "claims": {
                "datasets": ["example"],
                "findings": {
                    name: {"shots": [3], "datasets": None, "more_than_at": None}
                    for name in default_config()["claims"]["claims"]["findings"]
                },
            }
        },
        "examples": {"table4": grid, "table6": grid},
        "ratings": {"table3": grid | {"rows": rows}},
        "figures": {
            "figure2": {
                "dataset": "example",
                "panels": [{"x_label": "Cases", "shots": 3, "points": {"comet": 0, "ecbrf": 3}}],
            }
        },
        "harvest": {
            "dataset": "example",
            "model": "gpt2",
            "queries": {"split": "test", "count": 6},
            "contexts": {"retriever": "tiny"},
            "tuning": {"prefix_tokens": 4, "texts": 24, "dev_texts": 8},
            "training": {"warmup_steps": 1, "decay": "linear", "epochs": 1},
            "search": {"beams": 4, "orders": 2, "max_new_tokens": 3},
            "variants": {
                "untuned": untuned,
                "untuned_verified": untuned | {"verified": {"most": 2, "min_confidence": None}},
            },
            "command": {
                "model": "gpt2",
                "tuning": {"texts": 24, "dev_texts": 8},
                "training": {"min_steps": 0},
                "filter": {"tidy": False},
            },
        },
        "critic": {
            "encoder": str(models["encoder"]),
            "training": {"learning_rate": 3e-3, "warmup_steps": 1, "min_steps": 0},
        },
        "complete": {
            "model": "smollm2",
            "cases": {"retriever": "tiny"},
            "decoding": {"max_new_tokens": 4},
        },
        "fill": {"reader": "smollm2"},
        "verify": {"model": "smollm2", "examples": 16},
        "fit": {"cases": {"retriever": "tiny"}, "training": training | {"min_steps": 0}},
    }
    return merged(overlay, changes)
