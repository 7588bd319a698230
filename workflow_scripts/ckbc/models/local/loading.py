"""Loading a checkpoint as a `Network`, and refusing a family that we would decode wrongly."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from ckbc.devices import own_random_state
from ckbc.errors import CkbcError, first_line, loading, within_gpu_memory
from ckbc.models.local.batches import pad
from ckbc.models.local.int8 import quantise
from ckbc.models.local.networks import Causal, Chat, EncoderDecoder, Network
from ckbc.pretrained import load_whole

TESTED_FAMILIES = (
    *("bart", "t5", "gpt2", "llama", "opt", "mistral", "qwen2", "qwen3"),
    *("gemma", "gemma2", "gemma3_text", "lfm2", "qwen3_5_text", "smollm3"),
)
"""By transformers' `model_type`. Any other is tried when it is loaded."""
# On a CPU, a large model's batches are cut so that one position's keys and values take no more.
_MOST_CACHE_BYTES = 2.4e6


def load_network(
    folder: Path, device: str, precision: str, lines: bool, chat: bool, int8_cache: Path | None
) -> Network:
    """Load a checkpoint. With `lines`, a causal model's objects end with a line break."""
    with loading(f"the language model in {folder}"), own_random_state():
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        model_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        int8 = precision == "int8"
        model = load_whole(model_class, folder, dtype="auto" if int8 else getattr(torch, precision))
        if int8:
            quantise(model, int8_cache)
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # Without its files, transformers makes up a tokenizer that knows only its special tokens.
    if tokenizer.eos_token_id is None or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise CkbcError(
            f"The model in {folder} has no tokenizer with an end-of-text token. Name an "
            "encoder-decoder or causal language model, with its tokenizer's files."
        )
    if chat and (config.is_encoder_decoder or not tokenizer.chat_template):
        raise CkbcError(
            f"The model in {folder} has no chat template. Name a chat model, or set `prompt.chat` "
            "to false."
        )
    with within_gpu_memory():
        model.to(device).eval()
    family = model.config.model_type
    try:
        if config.is_encoder_decoder:
            network: Network = EncoderDecoder(model, tokenizer)
        else:
            network = Chat(model, tokenizer) if chat else Causal(model, tokenizer, lines)
        if family not in TESTED_FAMILIES:
            _try_decoding(network, tolerance=0.01 if precision == "float32" else 0.2)
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        raise CkbcError(
            f"The model in {folder} is of the family {family}, which ckbc cannot run "
            f"({first_line(error)}). Put it behind a model server, or name one of these families: "
            f"{', '.join(TESTED_FAMILIES)}."
        ) from error
    return network


def fitting_batch_size(config: Any, number_bytes: int, device: str, most: int) -> int:
    """Return how many prompts a model with this transformers config reads at once."""
    if device != "cpu":
        return most
    return min(most, max(1, int(_MOST_CACHE_BYTES / token_bytes(config, number_bytes))))


def token_bytes(config: Any, number_bytes: int) -> int:
    """Return the bytes of a token's keys and values; too few if the config has other names."""
    config = config.get_text_config()
    layers, width, heads = (
        getattr(config, name, 1)
        for name in ("num_hidden_layers", "hidden_size", "num_attention_heads")
    )
    shared_heads = getattr(config, "num_key_value_heads", None) or heads
    return 2 * layers * width * shared_heads // heads * number_bytes


@within_gpu_memory()
@torch.no_grad()
def _try_decoding(network: Network, tolerance: float) -> None:
    """Check that decoding from a padded, reordered cache gives what one plain pass does."""
    text = network.target_tokens("one two three four five six seven eight")[:-1]
    short, target = text[:3], text[3:6]
    cache = network.read([text, short]).branch(torch.tensor([1, 1, 0]))
    batch = pad([[pending, *target[:-1]] for pending in cache.pending.tolist()], network.pad_id)
    continued = network.feed(cache, batch, batch.mask)[: len(target)]
    plain = network.target_logits([short], [target]).float()
    if not (continued - plain).std() <= tolerance * plain.std():
        raise ValueError("its cache changes its answers")
