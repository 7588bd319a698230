"""The two inference engines that ours is compared with, in 8 bits and with their prompt caches on.

Both take tokens, so that all contenders read the very same ones.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from transformers import AutoTokenizer

from ckbc.config.settings import DecodingSettings
from ckbc.models.local.batches import Tokens, shared_length


class Engine(Protocol):
    def sample(
        self, prompts: Sequence[Tokens], stops: Collection[int], settings: DecodingSettings
    ) -> list[list[Tokens]]:
        """Each prompt's samples, without the tokens that stopped them."""

    def last_logits(self, opening: Tokens, texts: Sequence[Tokens]) -> np.ndarray:
        """The logits after each text, (texts, vocabulary). An opening is read only once."""

    def answer(self, prompts: Sequence[Tokens], stops: Collection[int], most: int) -> list[Tokens]:
        """Each prompt's greedy answer. The prompts are sorted, and start alike."""


class CTranslate2:
    PACKAGE = "ctranslate2"
    _TEXTS_AT_ONCE, _ANSWERS_AT_ONCE = 16, 8

    def __init__(self, folder: Path, scratch: Path) -> None:
        import ctranslate2

        converted = scratch / f"{folder.name}.ctranslate2"
        if not converted.exists():
            converter = ctranslate2.converters.TransformersConverter(str(folder))
            converter.convert(str(converted), quantization="int8")
        self._generator = ctranslate2.Generator(
            str(converted), compute_type="int8", intra_threads=torch.get_num_threads()
        )
        self._names = AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens
        self._opening: Tokens = []

    def sample(
        self, prompts: Sequence[Tokens], stops: Collection[int], settings: DecodingSettings
    ) -> list[list[Tokens]]:
        # As a static prompt it is read once. With `num_hypotheses` it is read for each sample.
        found = (
            self._generator.generate_batch(
                [self._names(prompt[-1:])] * settings.samples,
                static_prompt=self._names(prompt[:-1]),
                cache_static_prompt=False,
                include_prompt_in_result=False,
                sampling_topk=settings.top_k,
                min_length=1,
                max_length=settings.max_new_tokens,
                end_token=sorted(stops),
            )
            for prompt in prompts
        )
        return [[result.sequences_ids[0] for result in own] for own in found]

    def last_logits(self, opening: Tokens, texts: Sequence[Tokens]) -> np.ndarray:
        # It reads a batch in one pass only as far as its shortest text, and then token by token.
        by_length: dict[int, list[int]] = {}
        for row, text in enumerate(texts):
            by_length.setdefault(len(text), []).append(row)
        logits = {}
        for rows in by_length.values():
            results = self._generator.generate_batch(
                [self._names(texts[row]) for row in rows],
                static_prompt=self._names(opening),
                max_batch_size=self._TEXTS_AT_ONCE,
                include_prompt_in_result=False,
                max_length=1,
                return_logits_vocab=True,
            )
            logits |= {
                row: np.array(one.logits[0][0]) for row, one in zip(rows, results, strict=True)
            }
        return np.stack([logits[row] for row in range(len(texts))])

    def answer(self, prompts: Sequence[Tokens], stops: Collection[int], most: int) -> list[Tokens]:
        opening = prompts[0][: shared_length([prompt[:-1] for prompt in prompts])]
        if opening[: len(self._opening)] != self._opening or len(self._opening) < len(opening) / 2:
            self._opening = opening
        results = self._generator.generate_batch(
            [self._names(prompt[len(self._opening) :]) for prompt in prompts],
            static_prompt=self._names(self._opening),
            max_batch_size=self._ANSWERS_AT_ONCE,
            include_prompt_in_result=False,
            max_length=most,
            end_token=sorted(stops),
        )
        return [result.sequences_ids[0] for result in results]


class LlamaCpp:
    """Many sequences in one batch and one cache, as in its `batched` and `parallel` examples."""

    PACKAGE = "llama-cpp-python"
    _SEQUENCES = 64
    _OPENINGS = 4
    _ANSWERS_AT_ONCE = 16
    _TOKENS, _TOKENS_CACHED = 2048, 8192

    def __init__(self, folder: Path, scratch: Path) -> None:
        import llama_cpp

        from benchmarks.gguf_files import write_gguf

        self._api, path = llama_cpp, scratch / f"{folder.name}.gguf"
        if not path.exists():
            write_gguf(folder, path, eight_bits=True)
        llama_cpp._logger.set_verbose(False)
        llama_cpp.llama_backend_init()
        model = llama_cpp.llama_model_load_from_file(
            bytes(path), llama_cpp.llama_model_default_params()
        )
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_batch = self._TOKENS_CACHED, self._TOKENS
        options.n_seq_max, options.kv_unified = self._SEQUENCES + self._OPENINGS, True
        options.n_threads = options.n_threads_batch = torch.get_num_threads()
        self._context = llama_cpp.llama_init_from_model(model, options)
        self._cache = llama_cpp.llama_get_memory(self._context)
        self._batch = llama_cpp.llama_batch_init(self._TOKENS, 0, 1)
        self._vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
        self._openings: dict[tuple[int, ...], int] = {}
        self._last: Tokens = []
        self._rng = np.random.default_rng(0)

    def sample(
        self, prompts: Sequence[Tokens], stops: Collection[int], settings: DecodingSettings
    ) -> list[list[Tokens]]:
        count, found = settings.samples, []
        for start in range(0, len(prompts), self._SEQUENCES // count):
            batch = prompts[start : start + self._SEQUENCES // count]
            first = self._read([(row * count, 0, prompt) for row, prompt in enumerate(batch)])
            first[:, list(stops)] = -np.inf
            samples: list[Tokens] = [[] for _ in range(len(batch) * count)]
            for number in range(len(samples)):
                self._share(number - number % count, number)
            live = dict(enumerate(first.repeat(count, 0)))
            while live:
                parts = []
                for number, logits in live.items():
                    if (token := self._draw(logits, settings.top_k)) not in stops:
                        position = len(batch[number // count]) + len(samples[number])
                        samples[number].append(token)
                        if len(samples[number]) < settings.max_new_tokens:
                            parts.append((number, position, [token]))
                live = dict(zip((part[0] for part in parts), self._read(parts), strict=True))
            self._forget(len(samples))
            found += [samples[at : at + count] for at in range(0, len(samples), count)]
        return found

    def last_logits(self, opening: Tokens, texts: Sequence[Tokens]) -> np.ndarray:
        if (key := tuple(opening)) not in self._openings:
            self._openings[key] = self._SEQUENCES + len(self._openings)
            self._read([(self._openings[key], 0, opening)])
        logits = []
        for start in range(0, len(texts), self._SEQUENCES // 2):
            batch = texts[start : start + self._SEQUENCES // 2]
            for number in range(len(batch)):
                self._share(self._openings[key], number)
            logits.append(self._read([(at, len(opening), text) for at, text in enumerate(batch)]))
            self._forget(len(batch))
        return np.concatenate(logits)

    def answer(self, prompts: Sequence[Tokens], stops: Collection[int], most: int) -> list[Tokens]:
        found, last = [], self._SEQUENCES
        for start in range(0, len(prompts), self._ANSWERS_AT_ONCE):
            batch, live = prompts[start : start + self._ANSWERS_AT_ONCE], {}
            for number, prompt in enumerate(batch):
                # As its server does, it keeps what a prompt shares with the one before.
                kept = shared_length([prompt[:-1], self._last])
                self._api.llama_memory_seq_rm(self._cache, last, kept, -1)
                [live[number]], self._last = self._read([(last, kept, prompt[kept:])]), prompt
                self._share(last, number)
            answers: list[Tokens] = [[] for _ in batch]
            while live:
                parts = []
                for number, logits in live.items():
                    if (token := int(logits.argmax())) not in stops and len(answers[number]) < most:
                        parts.append((number, len(batch[number]) + len(answers[number]), [token]))
                        answers[number].append(token)
                live = dict(zip((part[0] for part in parts), self._read(parts), strict=True))
            self._forget(len(batch))
            found += answers
        return found

    def _read(self, parts: Sequence[tuple[int, int, Tokens]]) -> np.ndarray:
        """Feed each (sequence, first position, tokens), and give the logits after its last."""
        batch, at, ends = self._batch, 0, []
        for sequence, first, tokens in parts:
            for position, token in enumerate(tokens, first):
                batch.token[at], batch.pos[at], batch.logits[at] = token, position, False
                batch.n_seq_id[at], batch.seq_id[at][0] = 1, sequence
                at += 1
            batch.logits[at - 1] = True
            ends.append(at - 1)
        batch.n_tokens = at
        if parts and (status := self._api.llama_decode(self._context, batch)):
            raise RuntimeError(f"llama.cpp could not read {at} tokens: status {status}.")
        rows = (self._api.llama_get_logits_ith(self._context, end) for end in ends)
        return np.array([np.ctypeslib.as_array(row, (self._vocabulary,)) for row in rows])

    def _share(self, source: int, sequence: int) -> None:
        self._api.llama_memory_seq_cp(self._cache, source, sequence, -1, -1)

    def _forget(self, count: int) -> None:
        for sequence in range(count):
            self._api.llama_memory_seq_rm(self._cache, sequence, -1, -1)

    def _draw(self, logits: np.ndarray, top_k: int) -> int:
        options = logits.argpartition(-top_k)[-top_k:]
        return int(options[(logits[options] + self._rng.gumbel(size=top_k)).argmax()])


# By the names of their modules.
ENGINES: dict[str, type[CTranslate2 | LlamaCpp]] = {
    "ctranslate2": CTranslate2,
    "llama_cpp": LlamaCpp,
}
