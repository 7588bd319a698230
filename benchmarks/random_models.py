"""BART and GPT-2 in their real shapes with random weights, for a machine without the hub."""

from pathlib import Path

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer, processors

from benchmarks.workload import Workload


def build(folder: Path) -> dict[str, Path]:
    workload = Workload.of("bart", "ecbrf")
    texts = [" ".join([*workload.text(triple.query), triple.object]) for triple in workload.train]
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(
        texts, min_frequency=1, special_tokens=["<s>", "<pad>", "</s>"], show_progress=False
    )
    sizes = {"layers": 6, "attention_heads": 12, "ffn_dim": 3072}
    bart = hf.BartConfig(
        d_model=768,
        attention_dropout=0.1,
        activation_dropout=0.1,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    torch.manual_seed(0)
    for name, model in (
        ("gpt2", hf.GPT2LMHeadModel(hf.GPT2Config())),
        ("bart", hf.BartForConditionalGeneration(bart)),
    ):
        if name == "bart":
            tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
        model.save_pretrained(folder / name)
        hf.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer._tokenizer,
            bos_token="<s>",
            pad_token="<pad>",
            eos_token="</s>",
        ).save_pretrained(folder / name)
    return {name: folder / name for name in ("bart", "gpt2")}
