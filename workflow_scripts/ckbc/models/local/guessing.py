"""Answering questions about cells: the likeliest objects, given values' chances, and a list.

All three grow as branches from one reading of the prompt. Questions with the same context read it
once, and are packed behind it in one row, so that a step of the model serves many.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

import torch

from ckbc.errors import CkbcError, excerpt
from ckbc.models.interface import LIST_MARK, Guesses, Prompt, Question
from ckbc.models.local import decoding
from ckbc.models.local.batches import Padded, Tokens, as_tree, shared_length, tree_batches
from ckbc.models.local.networks import Causal, Network, PromptCache, token_texts

# Attention costs more as a row grows, and a decoding step costs much the same for any.
_TOKENS_PER_ROW, _QUESTIONS_PER_ROW, _TOKENS_PER_PASS = 900, 16, 320
_LONGEST_OBJECT, _LONGEST_LIST = 24, 64
# The log-probabilities below which a branch of the search, or of a given value, is given up.
_LEAST_FOUND, _LEAST_GIVEN = math.log(0.01), math.log(1e-4)


class _Branch(NamedTuple):
    question: int
    tokens: tuple[int, ...]
    total: float
    """The log-probability of the current object so far."""
    listing: bool = False
    """It follows the likeliest token to the end of a list."""


class Guesser:
    def __init__(self, network: Network, batch_size: int) -> None:
        self._network, self._batch_size = network, batch_size
        self._opening: tuple[Tokens, PromptCache] | None = None
        texts = token_texts(network.tokenizer)
        breaks, marks = (
            {token for token, text in enumerate(texts) if mark in text}
            for mark in ("\n", LIST_MARK)
        )
        self._stops = network.stop_ids | breaks
        self._ends = {False: self._stops, True: self._stops | marks}
        """The tokens that end an object, by whether it is in a list."""
        # A token such as ");" has some of the object's text.
        self._bare_ends = {
            in_list: sorted(token for token in ends if not self._object_in([token], in_list))
            for in_list, ends in self._ends.items()
        }

    @torch.inference_mode()
    def guess(self, questions: Sequence[Question]) -> list[Guesses]:
        prompts = [self._tokens(question.prompt) for question in questions]
        by_context, found = defaultdict(list), dict[int, Guesses]()
        for number, question in enumerate(questions):
            by_context[question.prompt.context].append(number)
        for numbers in by_context.values():
            for batch, branches, pending in self._read(numbers, prompts):
                longest = max(len(prompts[number]) for number in batch)
                room = self._network.target_limit(longest) - len(self._network.target_prefix) - 1
                guesses = self._search([questions[at] for at in batch], branches, pending, room)
                found.update(zip(batch, guesses, strict=True))
        return [found[number] for number in range(len(questions))]

    def _tokens(self, prompt: Prompt) -> Tokens:
        """Return the prompt's tokens, without its first examples if it is too long."""
        network, limit = self._network, self._network.prompt_limit
        tokens = network.prompt_tokens(prompt)
        needed = len(network.prompt_tokens(Prompt("", prompt.asked))) if len(tokens) > limit else 0
        if needed > limit:
            raise CkbcError(
                f"The question {excerpt(prompt.asked)} takes {needed:,} tokens without any case, "
                f"and the model reads at most {limit:,}. Shorten the subject."
            )
        return tokens[-limit:]

    def _read(
        self, numbers: Sequence[int], prompts: Sequence[Tokens]
    ) -> Iterator[tuple[Sequence[int], decoding.Branches, Tokens]]:
        """Yield batches of these prompts, read, and the token to feed first to each."""
        network = self._network
        if not decoding.shares_rows(network):
            for start in range(0, len(numbers), self._batch_size):
                batch = numbers[start : start + self._batch_size]
                cache = network.read([prompts[number] for number in batch])
                yield batch, decoding.OwnRows(network, cache), cache.pending.tolist()
            return
        opening, cache = self._read_opening([prompts[number][:-1] for number in numbers])
        tails = [prompts[number][len(opening) : -1] for number in numbers]
        most = math.ceil(len(tails) / math.ceil(len(tails) / _QUESTIONS_PER_ROW))
        for places in tree_batches(tails, _TOKENS_PER_ROW, most):
            batch, row = [numbers[at] for at in places], cache.branch(torch.tensor([0]))
            parts = _feed_as_tree(network, row, [tails[at] for at in places])
            yield batch, decoding.SharedRows(network, row, parts), [prompts[at][-1] for at in batch]

    def _read_opening(self, prompts: Sequence[Tokens]) -> tuple[Tokens, PromptCache]:
        """Return what the prompts start with, and its cache. The last call's may serve again."""
        shared = prompts[0][: shared_length(prompts)]
        if self._opening:
            last = self._opening[0]
            if shared[: len(last)] == last and len(last) >= 0.8 * len(shared):
                return self._opening
        self._opening = shared, self._network.read([[*shared, self._network.pad_id]])
        return self._opening

    def _search(
        self, questions: Sequence[Question], branches: decoding.Branches, tokens: Tokens, room: int
    ) -> list[Guesses]:
        searches = [_Search(self._network, question) for question in questions]
        alive = [
            _Branch(number, (), 0.0, listing)
            for number, question in enumerate(questions)
            for listing in (False, True)[: 1 + question.takes_list]
        ]
        # A list's first step is the search's.
        logits = branches.grow(range(len(questions)), tokens)
        places = [branch.question for branch in alive]
        for step in range(1, min(room, _LONGEST_LIST) + 1):
            children = defaultdict(list)
            for branch, place, scores in zip(
                alive, places, logits.log_softmax(-1).cpu()[places], strict=True
            ):
                grow = self._extend_list if branch.listing else self._extend_search
                for child in grow(searches[branch.question], branch, scores):
                    children[branch.question].append((child, place))
            kept = [
                child
                for number, offspring in children.items()
                for child in searches[number].worth_following(offspring)
            ]
            if not kept or step == min(room, _LONGEST_LIST):
                break
            alive, places = [child for child, _ in kept], list(range(len(kept)))
            logits = branches.grow([at for _, at in kept], [child.tokens[-1] for child in alive])
        return [search.guesses() for search in searches]

    def _extend_search(
        self, search: "_Search", branch: _Branch, scores: torch.Tensor
    ) -> Iterator[_Branch]:
        takes_list = search.question.takes_list
        bare = self._bare_ends[takes_list]
        ending = branch.total + float(scores[bare].logsumexp(0))
        search.first[self._object_in(branch.tokens, takes_list)] += math.exp(ending)
        scores[bare] = -torch.inf
        best = scores.topk(min(search.question.width, len(scores))).indices.tolist()
        for token in {*best, *search.next_tokens.get(branch.tokens, ())}:
            path, total = (*branch.tokens, token), branch.total + float(scores[token])
            if token in self._ends[takes_list]:
                search.first[self._object_in(path, takes_list)] += math.exp(total)
            else:
                yield _Branch(branch.question, path, total)

    def _extend_list(
        self, search: "_Search", branch: _Branch, scores: torch.Tensor
    ) -> Iterator[_Branch]:
        token = int(scores.argmax())
        path, ends = (*branch.tokens, token), token in self._stops
        if token not in self._ends[True]:
            yield branch._replace(tokens=path, total=branch.total + float(scores[token]))
            return
        objects = self._network.text_of(list(path)).partition("\n")[0].split(LIST_MARK)
        text = "".join(objects[len(search.listed) :][:1]).strip()
        if text and text not in search.listed:
            search.listed[text] = math.exp(branch.total)
            if not ends and len(search.listed) < search.question.width:
                yield branch._replace(tokens=path, total=float(scores[token]))

    def _object_in(self, tokens: Sequence[int], takes_list: bool) -> str:
        text = self._network.tokenizer.decode(
            list(tokens), skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return re.split(f"[\n{LIST_MARK if takes_list else ''}]", text)[0].strip()


class _Search:
    """What has been found for one question."""

    def __init__(self, network: Network, question: Question) -> None:
        self.question = question
        self.first: dict[str, float] = defaultdict(float)
        self.listed: dict[str, float] = {}
        self.next_tokens: dict[tuple[int, ...], set[int]] = defaultdict(set)
        """For each start of a given value, how it may go on."""
        for value in question.values:
            tokens = network.target_tokens(value)[len(network.target_prefix) :]
            for length, token in enumerate(tokens):
                self.next_tokens[tuple(tokens[:length])].add(token)

    def worth_following(self, children: list[tuple[_Branch, int]]) -> list[tuple[_Branch, int]]:
        """Return the list's branch, the given values', and the likeliest others."""
        followed, others = [], []
        for child in children:
            branch = child[0]
            is_given = branch.tokens in self.next_tokens and branch.total >= _LEAST_GIVEN
            if branch.listing or is_given:
                followed.append(child)
            elif branch.total >= _LEAST_FOUND and len(branch.tokens) < _LONGEST_OBJECT:
                others.append(child)
        return followed + nlargest(self.question.width, others, key=lambda child: child[0].total)

    def guesses(self) -> Guesses:
        best = nlargest(self.question.width, self.first, key=self.first.__getitem__)
        found = [text for text in best if self.first[text] >= math.exp(_LEAST_FOUND) / 2]
        first = {text: self.first[text] for text in [*found, *self.question.values]}
        return Guesses(first, self.listed)


def _feed_as_tree(network: Causal, cache: PromptCache, texts: Sequence[Tokens]) -> torch.Tensor:
    """Add texts to a cache's one row, hidden from one another. Return what each of them sees."""
    tokens, paths, ancestors = as_tree(texts)
    for start in range(0, len(tokens), _TOKENS_PER_PASS):
        new = tokens[start : start + _TOKENS_PER_PASS]
        end = start + len(new)
        visible = torch.cat([cache.mask.expand(len(new), -1), ancestors[start:end, :end]], dim=1)
        batch = Padded(new[None], torch.ones(1, len(new), dtype=torch.bool))
        network.feed_apart(cache, batch, visible[None], ~batch.mask)
    parts = torch.zeros(len(texts), len(tokens), dtype=torch.bool)
    for part, path in zip(parts, paths, strict=True):
        part[path] = True
    return torch.cat([cache.mask.expand(len(texts), -1), parts], dim=1)
