"""Places prompt-cache hints, within a provider's limit on their number.

Plan: list the caller's explicit hints in prompt order, and drop the earliest if there are too many.
If `auto_cache` is set, spend what is left of the limit on the last user or tool message, then the
system text, then the tools.
"""

from collections.abc import Iterator
from typing import TypeAlias

from attrs import evolve

from toolwire.core.parts import CacheHint, Media, Text, ToolResult
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.history.adapting import repaired, with_parts

_Place: TypeAlias = tuple[int, int]
"""A message's index and a part's. The tools and the system text come before message 0."""

_TOOLS, _SYSTEM = -2, -1

MAX_CACHE_HINTS = 4
"""The limit per request at every provider that takes explicit hints."""


def place_cache_hints(draft: Draft, cap: int, *, automatic: bool = True) -> None:
    """Leave at most `cap` hints in `draft`: the latest explicit ones, then automatic ones.

    A hint inside a tool result moves to the result. Pass `automatic=False` for a target that
    caches automatically, and a `cap` of 0 for one that accepts no hints.
    """
    hints = dict(_explicit(draft))
    places = list(hints)
    if (excess := len(places) - cap) > 0:
        draft.warn(
            f"{excess} of {len(places)} cache hints were left out: "
            f"{draft.target.provider} takes {cap or 'none'} for this model."
        )
        for place in places[:excess]:
            _set(draft, place, None)
    if automatic and (hint := draft.request.auto_cache):
        if not cap:
            draft.leave_out("auto_cache")
        free = [p for p in _automatic(draft) if p not in hints and _in_order(p, hint, hints)]
        for place in free[: max(0, -excess)]:
            _set(draft, place, hint, lasting=False)


def _in_order(place: _Place, hint: CacheHint, others: dict[_Place, CacheHint]) -> bool:
    """Claude refuses a long-lived hint that comes after a short-lived one."""
    return not any(
        _is_long(hint) != _is_long(other) and _is_long(hint) == (place > at)
        for at, other in others.items()
    )


def _is_long(hint: CacheHint) -> bool:
    return hint.ttl not in (None, "5m")


def _explicit(draft: Draft) -> Iterator[tuple[_Place, CacheHint]]:
    if draft.cache_tools and draft.tools:
        yield (_TOOLS, 0), draft.cache_tools
    for index, text in enumerate(draft.system):
        if text.cache:
            yield (_SYSTEM, index), text.cache
    for turn, message in enumerate(draft.messages if "cache_hint" in draft.traits else ()):
        for index, part in enumerate(message.parts):
            if hint := getattr(part, "cache", None):
                yield (turn, index), hint
            elif isinstance(part, ToolResult):
                for item in part.content:
                    if item.cache:
                        _set(draft, (turn, index), item.cache)
                        yield (turn, index), item.cache
                        break


def _automatic(draft: Draft) -> Iterator[_Place]:
    """Candidate places, longest prefix first, since caching that saves the most."""
    for turn in reversed(range(len(draft.messages))):
        if (message := draft.messages[turn]).role in ("user", "tool"):
            yield turn, len(message.parts) - 1
            break
    if draft.system:
        yield _SYSTEM, len(draft.system) - 1
    if draft.tools:
        yield _TOOLS, 0


def _set(draft: Draft, place: _Place, hint: CacheHint | None, *, lasting: bool = True) -> None:
    """Set or remove a hint. An automatic one is not `lasting`: the next request moves it on."""
    turn, index = place
    if turn == _TOOLS:
        draft.cache_tools = hint
    elif turn == _SYSTEM:
        draft.system[index] = evolve(draft.system[index], cache=hint)
    else:
        parts = list(draft.messages[turn].parts)
        if isinstance(part := parts[index], Text | Media | ToolResult):
            parts[index] = evolve(part, cache=hint)
        draft.messages[turn] = (repaired if lasting else with_parts)(parts, draft.messages[turn])
