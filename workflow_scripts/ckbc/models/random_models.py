"""Tiny models with random weights, for a rehearsal and for tests. What they write is noise.

`python -m ckbc.models.random_models FOLDER` writes one of each kind, and downloads nothing.
"""

import argparse
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from ckbc.config.overlays import WORKFLOW_DIR, default_config

hf: Any = transformers  # Its annotations leave out most of a config's arguments.

WIDTH = 32
POSITIONS = 256
# With 700 tokens to spell in, real data's texts are several times as long as for a real model.
REHEARSAL_POSITIONS = 2048
_TOKENS = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
_EXAMPLE_KB = WORKFLOW_DIR / "presets" / "example_kb.tsv"


@cache
def _trained_tokenizer() -> str:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    prompt = default_config()["prompt"]
    text = _EXAMPLE_KB.read_text(encoding="utf-8").replace("\t", " ").splitlines()
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(text + [f"{prompt['opening']} {prompt['closing']}"] * 50, trainer)
    return tokenizer.to_str()


def small_tokenizer(single: str | None = None, pair: str | None = None) -> Any:
    tokenizer = Tokenizer.from_str(_trained_tokenizer())
    if single:
        tokenizer.post_processor = processors.TemplateProcessing(
            single=single, pair=pair, special_tokens=[("<s>", 0), ("</s>", 2)]
        )
    padding = {"pad_token": "<pad>"} if single else {}
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="</s>", **padding)


def _bart_tokenizer() -> Any:
    return small_tokenizer("<s> $A </s>", "<s> $A </s> </s> $B </s>")


def _bart(positions: int) -> tuple[Any, Any]:
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 2 * WIDTH}
    config = hf.BartConfig(
        vocab_size=700,
        d_model=WIDTH,
        max_position_embeddings=positions,
        init_std=0.2,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    model = hf.BartForConditionalGeneration(config)
    # As in bart-base, whose own decoding settings must not reach ours.
    model.generation_config.update(num_beams=4, no_repeat_ngram_size=1)
    return model, _bart_tokenizer()


def _t5() -> tuple[Any, Any]:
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
    return hf.T5ForConditionalGeneration(config), small_tokenizer("$A </s>", "$A </s> $B </s>")


def _gpt2(positions: int) -> tuple[Any, Any]:
    config = hf.GPT2Config(
        vocab_size=700,
        n_embd=WIDTH,
        n_layer=2,
        n_head=2,
        n_positions=positions,
        initializer_range=0.2,
        **_TOKENS,
    )
    return hf.GPT2LMHeadModel(config), small_tokenizer()


def transformer_sizes(positions: int = POSITIONS) -> dict[str, Any]:
    return {
        "vocab_size": 700,
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": positions,
        "initializer_range": 0.2,
        **_TOKENS,
    }


def _llama(positions: int) -> tuple[Any, Any]:
    return hf.LlamaForCausalLM(hf.LlamaConfig(**transformer_sizes(positions))), small_tokenizer()


def _opt(positions: int) -> tuple[Any, Any]:
    """Build a causal model that gets none of the shortcuts."""
    sizes = transformer_sizes(positions) | {"ffn_dim": 2 * WIDTH, "word_embed_proj_dim": WIDTH}
    return hf.OPTForCausalLM(hf.OPTConfig(init_std=0.2, **sizes)), small_tokenizer()


_BUILDERS: dict[str, Callable[[int], tuple[Any, Any]]] = {
    "bart": _bart,
    "t5": lambda _: _t5(),
    "gpt2": _gpt2,
    "llama": _llama,
    "encoder": lambda _: (hf.BertModel(hf.BertConfig(**transformer_sizes())), _bart_tokenizer()),
    "dpr_question": lambda _: (
        hf.DPRQuestionEncoder(hf.DPRConfig(**transformer_sizes())),
        _bart_tokenizer(),
    ),
    "dpr_context": lambda _: (
        hf.DPRContextEncoder(hf.DPRConfig(**transformer_sizes())),
        _bart_tokenizer(),
    ),
    "opt": _opt,
}


def build_models(folder: Path, positions: int = POSITIONS) -> dict[str, Path]:
    """Save one model of each kind in `folder`, and return their paths by name.

    `positions` is the generators' limit on tokens; an encoder cuts what is too long for it.
    `encoder` is a plain BERT, which sentence-transformers reads with mean pooling.
    """
    for seed, (name, build) in enumerate(_BUILDERS.items()):
        torch.manual_seed(seed)
        for part in build(positions):
            part.save_pretrained(folder / name)
    return {name: folder / name for name in _BUILDERS}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m ckbc.models.random_models", description=__doc__
    )
    parser.add_argument("folder", type=Path)
    hf.logging.disable_progress_bar()
    print(*build_models(parser.parse_args().folder, REHEARSAL_POSITIONS).values(), sep="\n")
