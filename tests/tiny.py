"""Tiny random models, and a config that runs the workflow on them."""

from functools import cache
from pathlib import Path

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from ckbc.experiments.config import (
    WORKFLOW_DIR,
    check_config,
    default_config,
    harvest_overlaid,
    merged,
    overlaid,
)
from ckbc.experiments.schema import HarvestOverlay, Overlay

EXAMPLE_KB = WORKFLOW_DIR / "presets" / "example_kb.tsv"
WIDTH = 32
POSITIONS = 256
_TOKENS = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}


def settings(variant="ecbrf", **changes):
    """A variant's settings as config.yaml has them, with some changed."""
    config = check_config(default_config())
    return overlaid(config, config.variants[variant], Overlay(**changes)).effective()


def harvest_settings(**changes):
    """The harvest's settings as config.yaml has them, with some changed."""
    return harvest_overlaid(check_config(default_config()), HarvestOverlay(**changes))


@cache
def _trained_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    prompt = settings().prompt
    text = EXAMPLE_KB.read_text().replace("\t", " ").splitlines()
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(text + [f"{prompt.opening} {prompt.closing}"] * 50, trainer)
    return tokenizer.to_str()


def _tokenizer(single=None, pair=None):
    tokenizer = Tokenizer.from_str(_trained_tokenizer())
    if single:
        tokenizer.post_processor = processors.TemplateProcessing(
            single=single, pair=pair, special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    padding = {"pad_token": "<pad>"} if single else {}
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>", **padding)


def plain_tokenizer():
    return _tokenizer()


def _bart_tokenizer():
    return _tokenizer("<s> $A </s>", "<s> $A </s> </s> $B </s>")


def _bart():
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 2 * WIDTH}
    config = hf.BartConfig(
        vocab_size=700,
        d_model=WIDTH,
        max_position_embeddings=POSITIONS,
        init_std=0.2,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    model = hf.BartForConditionalGeneration(config)
    # As in bart-base, whose own decoding settings must not reach ours.
    model.generation_config.update(num_beams=4, no_repeat_ngram_size=1)
    return model, _bart_tokenizer()


def _t5():
    config = hf.T5Config(
        vocab_size=700,
        d_model=WIDTH,
        d_kv=16,
        d_ff=2 * WIDTH,
        num_layers=2,
        num_heads=2,
        decoder_start_token_id=1,
        pad_token_id=1,
        eos_token_id=2,
    )
    return hf.T5ForConditionalGeneration(config), _tokenizer("$A </s>", "$A </s> $B </s>")


def _gpt2():
    config = hf.GPT2Config(
        vocab_size=700,
        n_embd=WIDTH,
        n_layer=2,
        n_head=2,
        n_positions=POSITIONS,
        initializer_range=0.2,
        **_TOKENS,
    )
    return hf.GPT2LMHeadModel(config), _tokenizer()


def transformer_sizes():
    return {
        "vocab_size": 700,
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": POSITIONS,
        "initializer_range": 0.2,
        **_TOKENS,
    }


def _llama():
    return hf.LlamaForCausalLM(hf.LlamaConfig(**transformer_sizes())), _tokenizer()


def _opt():
    """A causal model that gets none of the shortcuts."""
    sizes = transformer_sizes() | {"ffn_dim": 2 * WIDTH, "word_embed_proj_dim": WIDTH}
    return hf.OPTForCausalLM(hf.OPTConfig(init_std=0.2, **sizes)), _tokenizer()


_BUILDERS = {
    "bart": _bart,
    "t5": _t5,
    "gpt2": _gpt2,
    "llama": _llama,
    "encoder": lambda: (hf.BertModel(hf.BertConfig(**transformer_sizes())), _bart_tokenizer()),
    "dpr_question": lambda: (
        hf.DPRQuestionEncoder(hf.DPRConfig(**transformer_sizes())),
        _bart_tokenizer(),
    ),
    "dpr_context": lambda: (
        hf.DPRContextEncoder(hf.DPRConfig(**transformer_sizes())),
        _bart_tokenizer(),
    ),
    "opt": _opt,
}


def build_models(folder: Path) -> dict[str, Path]:
    """`encoder` is a plain BERT, which sentence-transformers reads with mean pooling."""
    hf.logging.disable_progress_bar()
    for seed, (name, build) in enumerate(_BUILDERS.items()):
        torch.manual_seed(seed)
        for part in build():
            part.save_pretrained(folder / name)
    return {name: folder / name for name in _BUILDERS}


def config(models, /, **changes):
    """An overlay that puts tiny models and the example KB under the paper's names."""
    rows = [{"model": "bart", "variant": "comet"}, {"model": "bart", "variant": "ecbrf"}]
    grid = {"datasets": ["example"], "shots": [3]}
    training = {"learning_rate": 3e-3, "batch_size": 8, "warmup_steps": 1, "epochs": 2}
    recipe = {"training": training, "decoding": {"samples": 4, "max_new_tokens": 4}}
    # Of the larger models' rows, one with LoRA and one without training.
    beyond = default_config()["tables"]["beyond"]["rows"][:7]
    beyond += [{"model": "smollm2", "variant": name} for name in ("best_untrained", "best_lora")]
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
            "training": {"warmup_steps": 1},
            "search": {"beams": 4, "orders": 2, "max_new_tokens": 3},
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
        "fit": {"cases": {"retriever": "tiny"}, "training": training | {"min_steps": 0}},
    }
    return merged(overlay, changes)
