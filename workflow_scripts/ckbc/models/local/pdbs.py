"""p-DBS, and ordinary beam search to compare it with. Both stop an object at its first break.

In diverse beam search the groups choose their next token in turn, and a token is penalised for
each earlier group that chose it. p-DBS lowers that penalty for breaks. No score includes it.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import torch

from ckbc.config.settings import SearchSettings
from ckbc.kb.breaks import MARKS, first_break
from ckbc.models.interface import Generation
from ckbc.models.local.batches import Tokens
from ckbc.models.local.decoding import branches_of
from ckbc.models.local.networks import Network, token_texts

Options = list[tuple[int, float]]
"""The likeliest next tokens with their log-probabilities, best first."""


class Breaks:
    """The tokens that can end an object, found by their text: GPT-2 has marks in hundreds."""

    def __init__(self, tokenizer: Any, vocabulary_size: int) -> None:
        self._tokenizer = tokenizer
        # A model's output layer can be wider than its tokenizer's vocabulary.
        self._ends = {*tokenizer.all_special_ids, *range(len(tokenizer), vocabulary_size)}
        texts = token_texts(tokenizer)
        marked = (token for token, text in enumerate(texts) if any(mark in text for mark in MARKS))
        self.tokens = frozenset({*marked, *self._ends})

    def text(self, tokens: Sequence[int]) -> str:
        """Decode the tokens, with an end-of-text token as a line break."""
        if tokens and tokens[-1] in self._ends:
            return self.text(tokens[:-1]) + "\n"
        return self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)


class Beam(NamedTuple):
    group: int
    tokens: tuple[int, ...] = ()
    scores: tuple[float, ...] = ()
    undecided: bool = False
    """It ends in a mark that may lie inside a word. Its likeliest next token will show."""

    def then(self, token: int, score: float) -> "Beam":
        return self._replace(tokens=(*self.tokens, token), scores=(*self.scores, score))


@torch.inference_mode()
def search(
    network: Network, breaks: Breaks, prompts: Sequence[Tokens], settings: SearchSettings
) -> list[list[Generation]]:
    """Return what each prompt's beams found; in diverse search, in the order of the groups."""
    branches = branches_of(network, network.read(prompts))
    diverse = settings.method == "diverse"
    live = [[Beam(group) for group in range(settings.beams if diverse else 1)] for _ in prompts]
    finished: list[list[tuple[int, Generation]]] = [[] for _ in prompts]
    # Beams with the same tokens are one branch, which the model reads once.
    places: dict[tuple[int, tuple[int, ...]], int] = {(row, ()): row for row in range(len(prompts))}
    parents, tokens = list(range(len(prompts))), [prompt[-1] for prompt in prompts]
    while places:
        options = _likeliest(branches.grow(parents, tokens), settings.beams)
        for row, beams in enumerate(live):
            offers = [(beam, options[places[row, beam.tokens]]) for beam in beams]
            longer = [beam.then(*choices[0]) for beam, choices in offers if beam.undecided]
            free = [(beam, choices) for beam, choices in offers if not beam.undecided]
            if diverse:
                longer += _diverse_step(free, breaks, settings)
            else:
                longer += _beam_step(free, settings.beams - len(finished[row]) - len(longer))
            live[row] = []
            for beam in sorted(longer, key=lambda beam: beam.group):
                outcome = _finish_if_ended(beam, breaks, settings.max_new_tokens)
                if isinstance(outcome, Generation):
                    finished[row].append((beam.group, outcome))
                else:
                    live[row].append(outcome)
        grown = dict.fromkeys(
            (row, beam.tokens) for row, beams in enumerate(live) for beam in beams
        )
        parents = [places[row, path[:-1]] for row, path in grown]
        tokens = [path[-1] for _, path in grown]
        places = {branch: place for place, branch in enumerate(grown)}
    return [[found for _, found in sorted(ended, key=lambda pair: pair[0])] for ended in finished]


def _likeliest(logits: torch.Tensor, beams: int) -> list[Options]:
    # Fewer than `beams` tokens have a penalty, so no group looks further than this.
    scores, tokens = logits.log_softmax(-1).topk(min(beams, logits.shape[1]))
    return [
        list(zip(*row, strict=True)) for row in zip(tokens.tolist(), scores.tolist(), strict=True)
    ]


def _diverse_step(
    offers: Sequence[tuple[Beam, Options]], breaks: Breaks, settings: SearchSettings
) -> list[Beam]:
    votes: Counter[int] = Counter()

    def penalised(option: tuple[int, float]) -> float:
        token, score = option
        share = settings.break_share if token in breaks.tokens else 1
        return score - share * settings.penalty * votes[token]

    longer = []
    for beam, options in offers:
        token, score = max(options, key=penalised)
        votes[token] += 1
        longer.append(beam.then(token, score))
    return longer


def _beam_step(offers: Sequence[tuple[Beam, Options]], count: int) -> list[Beam]:
    longer = [beam.then(*option) for beam, options in offers for option in options]
    return sorted(longer, key=lambda beam: -sum(beam.scores))[:count]


def _finish_if_ended(beam: Beam, breaks: Breaks, max_new_tokens: int) -> Beam | Generation:
    last = len(beam.tokens) == max_new_tokens
    if not (last or beam.undecided or beam.tokens[-1] in breaks.tokens):
        return beam
    text = breaks.text(beam.tokens)
    end = first_break(f"{text} " if last else text)
    if end is not None:
        looked_ahead = beam.undecided and end < len(breaks.text(beam.tokens[:-1]))
        scores = beam.scores[:-1] if looked_ahead else beam.scores
        return Generation(text[:end], fmean(scores), False)
    if last:
        return Generation(text, fmean(beam.scores), True)
    return beam._replace(undecided=text.endswith(tuple(MARKS)))
