"""Adapts a conversation's history to the rules of one provider and model.

Goal: any history can be sent, and one that needs no repair is visited once.

Plan: adapt each message by itself. The message keeps the result, with a summary of what it holds.
Those summaries show which of the repairs that look at several messages are needed.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from attrs import define

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Media, Part, Reasoning, Text, ToolCall, ToolResult
from toolwire.protocols.encoding.draft import Draft, Scope, Trait
from toolwire.protocols.encoding.writing import plain_text
from toolwire.protocols.history import media
from toolwire.protocols.history.adapting import adapt_message, with_valid_text
from toolwire.protocols.history.pairing import is_legal_id, pair_calls
from toolwire.protocols.history.rules import Rules
from toolwire.protocols.target import Target


@define(eq=False, repr=False)
class _Adapted:
    """A message's adaptation to a target, which is cached on the message.

    Attributes:
        replacements: The messages that are sent in its place, or `None` if it goes as it is.
        calls, results: The id and the tool's name of each.
        needs_pairing: It has a call with an illegal id, or it was split into several messages.
    """

    key: object
    replacements: Sequence[Message] | None = None
    traits: tuple[Trait, ...] = ()
    warnings: tuple[str, ...] = ()
    calls: tuple[tuple[str, str], ...] = ()
    results: tuple[tuple[str, str], ...] = ()
    needs_pairing: bool = False


def repair_history(draft: Draft, rules: Rules) -> None:
    """Rewrite `draft.system` and `draft.messages`, and set `draft.traits`.

    Afterwards each message is as `adapt_message` leaves it; call ids are legal; a message with
    calls is followed at once by a result for each, in order; and the media are within the limits.
    """
    given = draft.messages
    draft.system = [with_valid_text(draft, text) for text in draft.system]
    paired = _adapt_messages(draft, rules)
    if "media" in draft.traits:
        media.check_attachments(draft, rules, given)
    if not paired:
        pair_calls(draft, rules)
    if "media" in draft.traits:
        media.limit_media(draft, rules)


def _adapt_messages(draft: Draft, rules: Rules) -> bool:
    """Returns whether the calls and results are already as `pair_calls` would leave them."""
    plain = _unchanged(draft.target)
    key, scope = plain.key, Scope(draft.target)
    messages: list[Message] = []
    paired = True
    calls: list[tuple[str, str]] = []
    waiting: tuple[tuple[str, str], ...] = ()
    for message in draft.messages:
        kept = getattr(message, "_adapted", None)
        if kept is plain and not waiting:
            messages.append(message)
            continue
        if not (kept and kept.key is key):
            kept = plain if _is_plain(message) else _adapt(scope, message, rules, key)
            if "upload" not in kept.traits:  # It may have expired by the next request.
                object.__setattr__(message, "_adapted", kept)
        if kept.replacements is None:
            messages.append(message)
        else:
            messages += kept.replacements
        if kept.traits:
            draft.traits.update(kept.traits)
        if kept.warnings:
            draft.warn(*kept.warnings)

        if (results := kept.results) and results == waiting:
            waiting = ()
        elif results:
            paired = paired and results == waiting[: len(results)]
            waiting = waiting[len(results) :]
        elif waiting or kept.needs_pairing:
            paired = False
        elif waiting := kept.calls:
            calls += waiting
    draft.messages = messages
    ids_are_unique = len(dict(calls)) == len(calls)
    return paired and ids_are_unique and not waiting


@lru_cache(maxsize=256)
def _unchanged(target: Target) -> _Adapted:
    """The adaptation that all plain messages share. Its key stands for the target."""
    return _Adapted(key=object())


def _is_plain(message: Message) -> bool:
    """Whether this is one ASCII text that is not blank, which every target takes as it is."""
    text = plain_text(message)
    return text is not None and text.isascii() and message.role != "system"


def _adapt(scope: Scope, message: Message, rules: Rules, key: object) -> _Adapted:
    messages = adapt_message(scope, message, rules)
    parts = messages[0].parts if len(messages) == 1 else ()
    calls, results, needs_pairing = [], [], len(messages) > 1
    for part in parts:
        if isinstance(part, ToolCall):
            calls.append((part.id, part.name))
            needs_pairing = needs_pairing or not is_legal_id(part.id, scope.target, rules)
        elif isinstance(part, ToolResult):
            results.append((part.call_id, part.name))
    traits = set(_traits(message.parts))
    if message.role == "system":
        traits.add("system")
    if parts and isinstance(parts[-1], Reasoning):
        traits.add("final_reasoning")
    return _Adapted(
        key,
        replacements=None if parts and messages[0] is message else messages,
        traits=tuple(traits),
        warnings=scope.take_warnings(),
        calls=tuple(calls),
        results=tuple(results),
        needs_pairing=needs_pairing,
    )


def _traits(parts: Sequence[Part]) -> Iterator[Trait]:
    for part in parts:
        if getattr(part, "cache", None):
            yield "cache_hint"
        if isinstance(part, ToolResult):
            yield from _traits(part.content)
        elif isinstance(part, ToolCall):
            if part.namespace or (part.replay and "namespace" in part.replay.data):
                yield "namespace"
        elif isinstance(part, Media):
            yield from ("media", "upload") if part.upload else ("media",)
        elif isinstance(part, HostedItem):
            yield "hosted"
        elif isinstance(part, Text) and part.replay:
            yield "replayed_text"
