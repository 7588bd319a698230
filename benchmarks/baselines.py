"""The baselines, written as the libraries' documentation would have them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from benchmarks.workload import Workload
from ckbc.devices import resolved
from ckbc.models.interface import Prompt

IGNORED = -100


def load(folder: Path, device: str) -> tuple[Any, Any]:
    encoder_decoder = AutoConfig.from_pretrained(folder).is_encoder_decoder
    auto = AutoModelForSeq2SeqLM if encoder_decoder else AutoModelForCausalLM
    model = auto.from_pretrained(folder, use_kernels=False).to(device)
    return model, AutoTokenizer.from_pretrained(folder)


def encode(tokenizer: Any, texts: Sequence[Prompt], **options: Any) -> Any:
    inputs = [(text.context, text.query) if text.context else text.query for text in texts]
    return tokenizer(inputs, **options)


def seq2seq_batch(tokenizer: Any, batch: list[tuple[Prompt, str]], length: int | None) -> Any:
    padding = {"padding": "max_length", "max_length": length} if length else {"padding": True}
    inputs = encode(tokenizer, [text for text, _ in batch], return_tensors="pt", **padding)
    labels = tokenizer([object_ for _, object_ in batch], return_tensors="pt", **padding)
    return {
        "input_ids": inputs.input_ids,
        "attention_mask": inputs.attention_mask,
        "labels": labels.input_ids.masked_fill(labels.attention_mask == 0, IGNORED),
    }


def causal_batch(tokenizer: Any, batch: list[tuple[Prompt, str]], _: int | None) -> Any:
    tokenizer.pad_token = tokenizer.eos_token
    prompts = [text.text() for text, _ in batch]
    texts = [f"{p} {o}{tokenizer.eos_token}" for p, (_, o) in zip(prompts, batch, strict=True)]
    inputs = tokenizer(texts, padding=True, return_tensors="pt")
    labels = inputs.input_ids.masked_fill(inputs.attention_mask == 0, IGNORED)
    for row, prompt in enumerate(tokenizer(prompts).input_ids):
        labels[row, : len(prompt)] = IGNORED
    return {
        "input_ids": inputs.input_ids,
        "attention_mask": inputs.attention_mask,
        "labels": labels,
    }


def training(folder: Path, workload: Workload, device: str) -> Callable[..., torch.Tensor]:
    """A step with the model's own loss and the default AdamW; `length` pads to a fixed width."""
    model, tokenizer = load(folder, device)
    model.train()
    settings = workload.settings.training
    optimiser = torch.optim.AdamW(model.parameters(), settings.learning_rate, weight_decay=0)
    collate = seq2seq_batch if model.config.is_encoder_decoder else causal_batch
    in_bfloat16 = resolved(settings.precision, device) == "bfloat16"

    def step(number: int, length: int | None = None) -> torch.Tensor:
        batch = collate(tokenizer, workload.batch(number), length)
        optimiser.zero_grad()
        with torch.autocast(device, torch.bfloat16, in_bfloat16):
            inputs = {name: part.to(device) for name, part in batch.items()}
            loss = model(**inputs, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings.max_gradient_norm)
        optimiser.step()
        return loss.detach()

    return step


def generation(folder: Path, workload: Workload, device: str, batch_size: int) -> Callable:
    model, tokenizer = load(folder, device)

    def generate(queries: Sequence) -> list[str]:
        texts = []
        for start in range(0, len(queries), batch_size):
            batch = list(map(workload.text, queries[start : start + batch_size]))
            inputs = encode(tokenizer, batch, padding=True, return_tensors="pt").to(device)
            output = model.generate(
                input_ids=inputs.input_ids,
                attention_mask=inputs.attention_mask,
                do_sample=False,
                num_beams=1,
                no_repeat_ngram_size=0,
                forced_bos_token_id=tokenizer.bos_token_id,
                max_new_tokens=1 + workload.settings.decoding.max_new_tokens,
            )
            texts += tokenizer.batch_decode(output, skip_special_tokens=True)
        return [text.strip() for text in texts]

    return generate


def ctranslate2_generation(
    folder: Path, workload: Workload, device: str, batch_size: int
) -> Callable:
    import ctranslate2

    converted = folder.with_name("ctranslate2")
    if not converted.exists():
        ctranslate2.converters.TransformersConverter(str(folder)).convert(str(converted))
    translator = ctranslate2.Translator(
        str(converted), device, compute_type="float32", intra_threads=torch.get_num_threads()
    )
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def generate(queries: Sequence) -> list[str]:
        inputs = encode(tokenizer, list(map(workload.text, queries))).input_ids
        results = translator.translate_batch(
            list(map(tokenizer.convert_ids_to_tokens, inputs)),
            target_prefix=[[tokenizer.bos_token]] * len(inputs),
            max_batch_size=batch_size,
            beam_size=1,
            max_decoding_length=1 + workload.settings.decoding.max_new_tokens,
        )
        ids = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]

    return generate
