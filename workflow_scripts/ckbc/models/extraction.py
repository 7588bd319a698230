"""Extracting an object, or a verdict, from the text of a server's reply."""

import math
import re

from ckbc.models.interface import Generation, Prompt
from ckbc.models.replies import Reply

_PLAIN_MARGIN = 3.5
"""What a bare yes or no counts for."""

# The word must stand apart: "No idea" and "True or false" say neither.
_VERDICT = re.compile(
    r"(?i)\W*(?:answer\W+)?(?:(?P<yes>yes|true)|no|false)\b"
    r" *(?:$|[^\w /?-]|- |(?:it|this|that|the)\b)"
)
_LEAD_IN = re.compile(
    r"(?i)^(?:(?:sure|certainly|of course|okay)[!,.:]+\s*"
    r"|\**(?:the |my |a |one )?(?:\w+ )?(?:answer|completion|missing words?|object)"
    r"(?: is:?| are:?| would be:?|:)\**\s*|[-*•] |1\. |\.{3}\s*|…\s*)+"
)
_EMPHASISED = re.compile(r"\*\*(.+?)\*\*|(?<!\w)[\"“`]([^\"“”`]+)[\"”`]")
_NO_ANSWER = re.compile(
    r"(?i)^(?:sorry[,.]|as an ai\b|i(?:.m| am) (?:sorry|not sure|unable)"
    r"|i (?:cannot|can.t|do not|don.t) )"
)
_SENTENCE_END = re.compile(r"(?<=\w{4})[.!] +(?=[A-Z])")


def object_in(reply: Reply, prompt: Prompt) -> Generation:
    """Extract the object from the talk in a chat model's reply. It is empty if there is none."""
    said = reply.text.strip()
    opening = r"\W+".join(re.findall(r"\w+", prompt.asked))
    if opening and (again := re.search(rf"(?i)(?<!\w){opening}(?!\w)[*\"”:]*\s+(?=\S)", said)):
        said = said[again.end() :]
    lines = [_LEAD_IN.sub("", line.strip()) for line in said.splitlines()]
    text = next((line for line in lines if line and not line.rstrip("*").endswith(":")), "")
    if _NO_ANSWER.match(text):
        return Generation("", reply.score)
    text = _SENTENCE_END.split(text)[0]
    if emphasised := _EMPHASISED.search(text):
        text = emphasised[1] or emphasised[2]
    cut_off = bool(text) and reply.cut_off and said.endswith(text)
    text = text.strip(' *"“”')
    # A closing stop goes, unless it belongs to the word, as in "U.S."
    text = re.sub(r"(?<!\.\w)[.!]+$", "", text).strip(' *"“”')
    return Generation(text, reply.score, cut_off)


def margin_in(reply: Reply) -> float | None:
    """Return the log-odds of yes against no, from the first token's scores or else the words."""
    chances = {"yes": 0.0, "no": 0.0}
    for token, score in reply.first_tokens:
        if (word := token.strip().casefold()) in chances:
            chances[word] += math.exp(score)
    if sum(chances.values()) > 0.5:
        # One that is not among the likeliest tokens is at most as likely as the last of them.
        least = max(math.exp(min(score for _, score in reply.first_tokens)), 1e-9)
        least = min(least, max(1 - sum(chances.values()), 1e-9))
        return math.log(max(chances["yes"], least) / max(chances["no"], least))
    if not (verdict := _VERDICT.match(reply.text)):
        return None
    return _PLAIN_MARGIN if verdict["yes"] else -_PLAIN_MARGIN


def first_line_of(reply: Reply) -> Generation:
    """Return the object from a model that continues a text: the first line of its reply."""
    text, ended, _ = reply.text.partition("\n")
    return Generation(text.strip(), reply.score, reply.cut_off and not ended)
