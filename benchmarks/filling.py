"""Timings of the model's work in `ckbc fill`: a real run's questions are noted, and asked again.

Ours searches, scores the given values and lists, as it does for `fill`. A peer reads the same
prompts but writes only its greedy answer, so the ratio is a lower bound.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ckbc
from benchmarks.engines import ENGINES
from benchmarks.inference import our_model
from benchmarks.measure import Rounds, timed
from benchmarks.workload import sheet_file
from ckbc.cache import FOLDER_VARIABLE
from ckbc.config.overlays import WORKFLOW_DIR
from ckbc.files import read_json
from ckbc.models.interface import LIST_MARK, Guesses, Prompt, Question
from ckbc.models.local.model import LocalModel
from ckbc.models.local.networks import token_texts

_EXPEDITION = WORKFLOW_DIR / "presets/expedition"
_LONGEST_ANSWER = 24

Answering = Callable[[Sequence[Question]], list[str]]


def note_questions(task: str, scratch: Path, options: Mapping[str, Any]) -> None:
    """Run `fill` with an empty cache, and write what it asked of the model, call by call."""
    calls, guess = [], LocalModel.guess

    def noting(self: LocalModel, questions: Sequence[Question]) -> list[Guesses]:
        calls.append(questions)
        return guess(self, questions)

    kb, docs = _EXPEDITION / "species.csv", [_EXPEDITION / "notes"]
    with (
        patch.object(LocalModel, "guess", noting),
        patch.dict(os.environ, {FOLDER_VARIABLE: str(scratch / f"{task}_cache")}),
    ):
        if task == "documents":
            ckbc.fill(kb, docs=docs, device="cpu", **options)
        else:
            ckbc.fill(sheet_file(), device="cpu", **options)
    (scratch / f"{task}.json").write_text(json.dumps(calls))


def replay(task: str, contender: str, folder: Path, device: str, scratch: Path) -> Rounds:
    """Seconds a question, over the whole run. It is timed once: a cache would spoil a repeat."""
    calls = [
        [
            Question(Prompt(context, query, tuple(turns)), width, tuple(values), takes_list)
            for (context, query, turns), width, values, takes_list in call
        ]
        for call in read_json(scratch / f"{task}.json")
    ]
    if contender == "ours":
        answer = _our_answers(folder, device)
    else:
        answer = _peers_answers(contender, folder, scratch)
    answer([Question(Prompt("To warm up:", "A whisk is used for"), 1)])
    seconds, texts = timed(lambda: [text for call in calls for text in answer(call)], device)
    yield {"seconds": seconds / len(texts), "texts": texts}


def _our_answers(folder: Path, device: str) -> Answering:
    model = our_model(folder, device)
    return lambda questions: [
        max(one.first, key=one.first.__getitem__, default="") for one in model.guess(questions)
    ]


def _peers_answers(name: str, folder: Path, scratch: Path) -> Answering:
    # Ours gives the tokens, so that all read the very same ones. Only its tokenizer is used.
    network = our_model(folder, "cpu").network
    del network.model
    engine = ENGINES[name](folder, scratch)
    breaks = (at for at, text in enumerate(token_texts(network.tokenizer)) if "\n" in text)
    stops = {*network.stop_ids, *breaks}

    def answer(questions: Sequence[Question]) -> list[str]:
        texts = {}
        for context in dict.fromkeys(one.prompt.context for one in questions):
            prompts = [one.prompt for one in questions if one.prompt.context == context]
            found = engine.answer(list(map(network.prompt_tokens, prompts)), stops, _LONGEST_ANSWER)
            texts |= zip(prompts, map(network.text_of, found), strict=True)
        return [texts[one.prompt].split(LIST_MARK)[0].strip() for one in questions]

    return answer
