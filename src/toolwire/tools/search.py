"""The local tool search: an ordinary tool that ranks deferred tools with BM25, and names the best.

The result is the only record of a search, so `names_in` must go on reading stored conversations.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from heapq import nsmallest
from math import log
from typing import NamedTuple

from attrs import evolve

from toolwire.core.definitions import (
    AnyTool,
    HostedTool,
    ToolSearch,
    full_name,
    is_deferred,
    plain_tool,
)
from toolwire.core.derived import Derivable, derived
from toolwire.core.parts import ToolResult
from toolwire.runtime.jsonio import JsonObject
from toolwire.tools.context import offered_tools
from toolwire.tools.tool import Tool

_FOUND = "You can now call these tools:"
_NOTHING = "No tool matches. Try other words."
_LISTED = re.compile(r"^- (\S+)$", re.MULTILINE)
_INDEXES_PER_SET = 4  # Policies may give different users different parts of one tool set.

# BM25's usual constants: how soon a repeated word stops counting, and how much length matters.
_K1, _B = 1.2, 0.75
_NAME_WEIGHT = 2
_CAMEL_CASE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Thai, Japanese and Chinese have no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"  # Slow to compile, so `re` does that at first use.
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|e|y|(?<!s)s)$")


def with_search_tool(tools: Sequence[AnyTool], *, strict: bool | None = None) -> list[AnyTool]:
    """`tools`, with a tool that runs the search in place of the `ToolSearch`."""
    # The cache is given a copy, so that it keeps none of the caller's objects alive.
    return [_search_tool(evolve(t), strict) if type(t) is ToolSearch else t for t in tools]


def names_in(result: ToolResult) -> list[str]:
    """The full names of the tools that a search found."""
    return _LISTED.findall(result.text)


@lru_cache(maxsize=64)
def _search_tool(settings: ToolSearch, strict: bool | None) -> Tool:
    def search(arguments: JsonObject) -> str:
        tools = [t for t in offered_tools.get() if is_deferred(t) and full_name(t) != settings.name]
        names = _index(tools).best(arguments["query"], settings.limit) if tools else []
        return "\n- ".join([_FOUND, *names]) if names else _NOTHING

    about = settings.definition
    return Tool.from_schema(
        about.name,
        about.input_schema,
        description=about.description,
        execute=search,
        strict=strict,
        idempotent=True,
    )


def _index(tools: Sequence[AnyTool]) -> "Index":
    """A tool set has no object of its own, so its first tool holds the index, and frees it."""
    # Copies of a `Tool`, which a policy may make for each request, share its compiled schema.
    owner = tools[0]._compiled if isinstance(tools[0], Tool) else tools[0]
    build = derived(owner, _index_cache) if isinstance(owner, Derivable) else Index
    return build(tuple(map(_entry, tools)))


def _index_cache(_: Derivable) -> "Callable[[tuple[Entry, ...]], Index]":
    return lru_cache(_INDEXES_PER_SET)(Index)


def _entry(tool: AnyTool) -> "Entry":
    assert not isinstance(tool, HostedTool)
    about = tool if isinstance(tool, Tool) else plain_tool(tool)
    texts = (about.description, getattr(about.namespace, "description", None))
    return Entry(full_name(about), about.name, " ".join(filter(None, texts)))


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
