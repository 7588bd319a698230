"""A SmolLM2 as a file for llama.cpp, whose packages come without its converter."""

import json
from pathlib import Path

import gguf
from safetensors.torch import load_file


def write_gguf(folder: Path, path: Path, eight_bits: bool = False) -> None:
    """In float32, or with the matrices in Q8_0."""
    config, tokenizer, special = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    vocabulary = tokenizer["model"]["vocab"]
    tokens, marks = sorted(vocabulary, key=vocabulary.get), len(tokenizer["added_tokens"])
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    kinds = [gguf.TokenType.CONTROL] * marks + [gguf.TokenType.NORMAL] * (len(tokens) - marks)
    out.add_token_types(kinds)
    merges = tokenizer["model"]["merges"]
    out.add_token_merges([one if isinstance(one, str) else " ".join(one) for one in merges])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(special["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_a_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weight in load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves.
            weight = weight.unflatten(0, (-1, 2, half_a_head)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType["Q8_0" if eight_bits and weight.dim() == 2 else "F32"]
        values = gguf.quantize(weight.float().numpy(), kind)
        out.add_tensor(names.get_name(name, (".weight",)), values, raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
