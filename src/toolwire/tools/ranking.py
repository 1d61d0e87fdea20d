"""Ranks tools against a query with BM25, by the words of their names and descriptions."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import nsmallest
from math import log
from typing import NamedTuple

# BM25's usual constants: how soon a repeated word stops counting, and how much length matters.
_K1, _B = 1.2, 0.75
_NAME_WEIGHT = 2
_CAMEL_CASE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Thai, Japanese and Chinese have no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"  # Slow to compile, so that is left until it is used.
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|e|y|(?<!s)s)$")


class Entry(NamedTuple):
    """What is searched of one tool. `full_name` includes its namespace."""

    full_name: str
    name: str
    description: str


class Index:
    """For each word, the tools that have it and its score in each."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._scores: dict[str, dict[int, float]] = defaultdict(dict)
        texts = [_words(e.full_name) * _NAME_WEIGHT + _words(e.description) for e in entries]
        total_length = sum(map(len, texts)) or 1
        for place, words in enumerate(texts):
            damping = _K1 * (1 - _B + _B * len(words) * len(texts) / total_length)
            for word, count in Counter(words).items():
                self._scores[word][place] = count / (count + damping)

    def best(self, query: str, limit: int) -> list[str]:
        """The full names of the best matches. Tools that the query names come first."""
        totals: dict[int, float] = defaultdict(float)
        for word in dict.fromkeys(_words(query)):
            scores = self._scores.get(word, {})
            rarity = log(1 + (len(self._entries) - len(scores) + 0.5) / (len(scores) + 0.5))
            for place, score in scores.items():
                totals[place] += rarity * score
        asked = "_".join(query.replace(".", " ").lower().split())

        def rank(place: int) -> tuple[bool, bool, float, int]:
            entry = self._entries[place]
            return (
                asked != entry.full_name.lower(),
                asked != entry.name.lower(),
                -totals[place],
                place,
            )

        return [self._entries[place].full_name for place in nsmallest(limit, totals, rank)]


def _words(text: str) -> list[str]:
    """The words in lower case, without common English endings. "GitHub" is also "git" and "hub"."""
    words = []
    for word in re.findall(_WORD, unicodedata.normalize("NFKC", text)):
        pieces = _CAMEL_CASE.split(word)
        words += [word, *pieces] if len(pieces) > 1 else pieces
    return [_ENDING.sub("", word.casefold()) for word in words]
