"""Tiny random models of the families that differ from Llama in their caches."""

import torch
import transformers as hf

from ckbc.models.random_models import small_tokenizer, transformer_sizes

WINDOW = {"sliding_window": 6}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
LINEAR = {f"linear_{side}_head_dim": 8 for side in ("key", "value")}
SHARING = {
    "mistral": WINDOW,
    "qwen2": MIXED | {"use_sliding_window": True},
    "qwen3": {},
    "smollm3": {"no_rope_layers": [1, 0], "pad_token_id": 0},
    "gemma": {},
    "gemma2": MIXED,
    "gemma3_text": MIXED,
}
HYBRID = {
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": LINEAR | {"layer_types": ["linear_attention", "full_attention"]},
}


def built(folder, family, **settings):
    sizes = transformer_sizes() | {"num_key_value_heads": 1, "head_dim": 16}
    sizes["vocab_size"] += 4  # Some families' tokenizers add tokens of their own.
    torch.manual_seed(0)
    model = hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(family, **sizes | settings))
    model.save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return folder
