"""Adapts a conversation to the Messages API's rules.

Goal: remove what the API would reject, with a warning, and keep everything else unchanged.

Plan: after `adapt_history`, find the hosted-tool calls of finished turns that never got a result.
Walk the messages backwards, dropping those calls, blank text, and reasoning that is unsigned or
ends a turn. Then move system messages to where the model accepts them.
"""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part, Reasoning, Text, ToolCall
from toolwire.protocols.encoding.claude import Claude
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.encoding.history import adapt_history, as_user_text, with_parts
from toolwire.protocols.messages import CONTAINER, Quirk

PartT = TypeVar("PartT", bound=Part)

_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")


def adapt_turns(draft: Draft, model: Claude | None) -> str | None:
    """Adapt `draft` in place. Returns the id of the current turn's code container, if any."""
    ends_with_user = bool(draft.messages) and draft.messages[-1].role == "user"
    adapt_history(draft, _CALL_ID)
    native = model is not None and model.takes_system_messages

    # The model's turn goes on, across pauses and tool results, until the user speaks.
    speakers = ("user",) if native else ("user", "system")
    spoken = [index for index, message in enumerate(draft.messages) if message.role in speakers]
    ongoing = spoken[-1] + 1 if spoken else 0
    containers = [i for i in _hosted(draft.messages[ongoing:]) if i.kind == CONTAINER]
    abandoned = _unanswered(draft.messages[:ongoing], draft.messages)
    if abandoned:
        draft.warn("A hosted tool's call that never got its result was left out of the history.")

    kept: list[Message] = []
    for message in reversed(draft.messages):
        parts = _without_blanks(draft, message.parts)
        if message.role == "assistant":
            ended = bool(kept) and kept[-1].role != "assistant"
            parts = _sendable_parts(draft, parts, abandoned, ended=ended)
        elif not parts:
            draft.warn("A message with nothing but blank text was left out.")
        if parts:
            kept.append(with_parts(parts, message))
    draft.messages = kept[::-1]
    draft.system = _without_blanks(draft, draft.system)
    _place_system_messages(draft, native=native)
    if not draft.messages or (ends_with_user and draft.messages[-1].role == "assistant"):
        raise draft.cannot_take("a request in which the user says nothing")
    return str(containers[-1].replay.data.get("id")) if containers else None


def _place_system_messages(draft: Draft, *, native: bool) -> None:
    """Place system messages. Where supported, one must go between user and assistant turns."""
    placed: list[Message] = []
    waiting: list[Message] = []
    for message in draft.messages:
        if message.role == "assistant":
            placed += [*waiting, message]
            waiting = []
        elif message.role != "system":
            placed.append(message)
        elif not placed:
            draft.system += [part for part in message.parts if isinstance(part, Text)]
        elif native and placed[-1].role != "assistant":
            waiting.append(message)
        else:
            placed.append(as_user_text(message))
    draft.messages = placed + waiting


def without_blanks(parts: Sequence[PartT]) -> list[PartT]:
    """Drop empty text, and whitespace-only text unless other text accompanies it."""
    words = any(isinstance(part, Text) and part.text.strip() for part in parts)
    return [part for part in parts if not isinstance(part, Text) or (words and part.text)]


def _without_blanks(draft: Draft, parts: Sequence[PartT]) -> list[PartT]:
    kept = without_blanks(parts)
    if len(kept) < len(parts) and _hints(kept) < _hints(parts):
        draft.warn("A cache hint on blank text was left out.")
    return kept


def _hints(parts: Sequence[Part]) -> int:
    return sum(isinstance(part, Text) and part.cache is not None for part in parts)


def _hosted(messages: Sequence[Message]) -> Iterator[HostedItem]:
    return (part for message in messages for part in message.parts if isinstance(part, HostedItem))


def _unanswered(finished: Sequence[Message], everything: Sequence[Message]) -> set[str]:
    """The ids of hosted tools' calls in `finished` that have no result."""
    calls = {str(i.replay.data.get("id")) for i in _hosted(finished) if i.kind.endswith("tool_use")}
    return calls - {str(item.replay.data.get("tool_use_id")) for item in _hosted(everything)}


def _sendable_parts(
    draft: Draft, parts: Sequence[Part], abandoned: set[str], *, ended: bool
) -> list[Part]:
    """The parts of an assistant message that can be sent back. `ended`: it ends its turn."""
    kept: list[Part] = []
    for part in parts:
        if isinstance(part, HostedItem):
            if part.kind != CONTAINER and str(part.replay.data.get("id")) not in abandoned:
                kept.append(_without_caller(part, abandoned))
        elif isinstance(part, Reasoning):
            data = part.replay.data if part.replay else {}
            signed = "signature" in data or "data" in data
            if signed or Quirk.UNSIGNED_THINKING in draft.target.quirks:
                kept.append(part)
            else:
                draft.warn("Reasoning that has no signature was left out of the history.")
        elif isinstance(part, ToolCall):
            kept.append(_without_caller(part, abandoned))
        elif isinstance(part, Text):
            kept.append(part)
        else:
            draft.warn("An assistant's images, files and refusals were left out of the history.")
    while ended and kept and isinstance(kept[-1], Reasoning):
        draft.warn("Reasoning that led to no answer was left out of the history.")
        kept.pop()
    return kept


def _without_caller(part: HostedItem | ToolCall, abandoned: set[str]) -> Part:
    """`part` without its `caller` field, if that refers to a dropped code-execution call."""
    caller = part.replay.data.get("caller") if part.replay else None
    if part.replay and isinstance(caller, dict) and str(caller.get("tool_id")) in abandoned:
        data = {key: value for key, value in part.replay.data.items() if key != "caller"}
        return evolve(part, replay=evolve(part.replay, data=data))
    return part
