"""Adapts a conversation's history to the rules of one provider.

Goal: a history can be sent even if another provider produced it or it was interrupted.

Plan: walk the messages once. Drop data that only another provider can read, rewrite invalid call
ids and names, and leave a placeholder (`_Turn`) after each message with tool calls. Tool results
are filed under their call's placeholder as they are found. Finally each placeholder becomes one
tool message, with an error result for any unanswered call.
"""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import TypeAlias

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.importing.kept import is_for, warn_if_kept

_NO_RESULT = (Text("This call was interrupted, and has no result."),)
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME_LENGTH = 64  # The lowest limit on a tool's name among the protocols.
_NEW_ID_LENGTH = 9  # Mistral accepts only this length, and every other provider allows it.


class _Turn:
    """The tool calls of one message, and the results found for them so far."""

    __slots__ = ("answers", "calls", "results")

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.results: dict[int, ToolResult] = {}
        self.answers: Message | None = None


_Waiting: TypeAlias = dict[str, list[tuple[_Turn, int]]]
"""The calls with no result yet, by their original ids."""


def adapt_history(draft: Draft, legal_id: re.Pattern[str]) -> None:
    """Rewrite `draft.messages` so that a protocol can lower them one by one.

    Afterwards any `Replay` is the target's own, as is any reasoning or hosted item; no message
    is empty; call ids match `legal_id`; and a message with calls is followed at once by one tool
    message that answers each, in order. `legal_id` must accept nine letters and digits,
    which is the form of a replacement id.
    """
    adapted: list[Message | _Turn] = []
    waiting: _Waiting = {}
    taken: set[str] = set()
    for message in draft.messages:
        parts = message.parts
        if message.role == "tool":
            _match_results(draft, message, waiting, adapted)
        elif len(parts) == 1 and type(parts[0]) is Text and parts[0].replay is None:
            adapted.append(message)  # Fast path: plain text needs no adapting.
        else:
            turn, kept = _Turn(), []
            for original in parts:
                part = _for_target(draft, original)
                if isinstance(part, ToolCall):
                    places = waiting.get(part.id)
                    # Some providers number calls from zero in every reply.
                    if not places or places[0][0] is not turn:
                        places = waiting[part.id] = []
                    places.append((turn, len(turn.calls)))
                    turn.calls.append(part := _with_legal_id_and_name(part, legal_id, taken))
                if part is not None:
                    kept.append(part)
            if kept:
                adapted.append(with_parts(kept, message))
            if turn.calls:
                adapted.append(turn)
    draft.messages = [_results(draft, m) if isinstance(m, _Turn) else m for m in adapted]


def with_parts(parts: Sequence[Part], message: Message) -> Message:
    """`message` with these parts. It is reused if unchanged, to keep long histories cheap."""
    return message if tuple(parts) == message.parts else Message(message.role, parts)


def _for_target(draft: Draft, part: Part) -> Part | None:
    assert not isinstance(part, ToolResult)
    if (replay := part.replay) and is_for(draft.target, replay):
        return part
    warn_if_kept(draft, replay)
    if isinstance(part, (Reasoning, HostedItem)):
        source = f"{replay.provider}/{replay.protocol}" if replay else "elsewhere"
        draft.warn(f"Reasoning and hosted-tool items from {source} were left out of the history.")
        return None
    if isinstance(part, Refusal):
        return Text(part.text) if part.text else None
    return evolve(part, replay=None) if replay else part


def _with_legal_id_and_name(call: ToolCall, legal_id: re.Pattern[str], taken: set[str]) -> ToolCall:
    if not call.name or _NOT_IN_A_NAME.search(call.name):  # Models invent names.
        call = evolve(call, name=_NOT_IN_A_NAME.sub("_", call.name)[:_MAX_NAME_LENGTH] or "_")
    # A duplicate id is kept if the target itself issued it, since it may have stored that id.
    if not legal_id.fullmatch(call.id) or (call.id in taken and not call.replay):
        new = call.id
        while True:
            new = sha256(ascii((new, len(taken))).encode()).hexdigest()[:_NEW_ID_LENGTH]
            if new not in taken:
                break
        call = evolve(call, id=new)
    taken.add(call.id)
    return call


def _match_results(
    draft: Draft, message: Message, waiting: _Waiting, strays: list[Message | _Turn]
) -> None:
    """Match each result to its call. A result with no call becomes a separate message."""
    for result in message.parts:
        assert isinstance(result, ToolResult)
        for part in result.content:
            warn_if_kept(draft, part.replay)
        if places := waiting.get(result.call_id):
            turn, index = places.pop(0)
            turn.results[index], turn.answers = result, message
        elif _continues_stored_history(draft):
            strays.append(Message("tool", result))
        else:
            draft.warn(f"The result for {result.call_id!r} has no call, and went as user text.")
            strays.append(Message.user(f"Result of the tool {result.name}:", result.content))


def _continues_stored_history(draft: Draft) -> bool:
    request, keys = draft.request, ("previous_response_id", "conversation")
    extra = request.extra_body or {}
    return any(
        getattr(request, key, None) or getattr(request.options, key, None) or extra.get(key)
        for key in keys
    )


def _results(draft: Draft, turn: _Turn) -> Message:
    results = []
    for index, call in enumerate(turn.calls):
        if (result := turn.results.get(index)) is None:
            draft.warn(f"The call to {call.name!r} has no result; the model was told so.")
            result = ToolResult(call.id, call.name, _NO_RESULT, is_error=True)
        elif result.call_id != call.id or result.name != call.name:
            result = evolve(result, call_id=call.id, name=call.name)
        results.append(result)
    return with_parts(results, turn.answers or Message("tool", ()))


def keep_system_first(draft: Draft) -> None:
    """Move leading system messages to the system text, and make later ones user messages."""
    messages: list[Message] = []
    for message in draft.messages:
        if message.role != "system":
            messages.append(message)
        elif messages:
            messages.append(as_user_text(message))
        else:
            draft.system += [part for part in message.parts if isinstance(part, Text)]
    draft.messages = messages


def as_user_text(message: Message) -> Message:
    """Wrap a system message in `<system>` tags as a user message, escaping its text."""
    text = message.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    hints = [part.cache for part in message.parts if isinstance(part, Text) and part.cache]
    return Message.user(Text(f"<system>\n{text}\n</system>", cache=hints[-1] if hints else None))
