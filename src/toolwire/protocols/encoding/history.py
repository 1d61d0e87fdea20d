"""Makes any conversation acceptable to one target, whoever wrote it and wherever it broke off."""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, TypeAlias

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import HostedItem, Part, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.errors import DecodeError
from toolwire.protocols.encoding.draft import Draft
from toolwire.runtime import jsonio

_NO_RESULT = (Text("This call was interrupted, and has no result."),)
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class _Turn:
    """A message with calls, and their results as they are found."""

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
    message that answers each, in order. Nine letters and digits must be a legal id.
    """
    adapted: list[Message | _Turn] = []
    waiting: _Waiting = {}
    taken: set[str] = set()
    for message in draft.messages:
        parts = message.parts
        if message.role == "tool":
            _answer(draft, message, waiting, adapted)
        elif len(parts) == 1 and type(parts[0]) is Text and parts[0].replay is None:
            adapted.append(message)  # Most messages, and any target takes them.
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
                    turn.calls.append(part := _legal(part, legal_id, taken))
                if part is not None:
                    kept.append(part)
            if kept:
                adapted.append(holding(kept, message))
            if turn.calls:
                adapted.append(turn)
    draft.messages = [_results(draft, m) if isinstance(m, _Turn) else m for m in adapted]


def holding(parts: Sequence[Part], message: Message) -> Message:
    """`message` with these parts. Most need no change, and a long history is sent many times."""
    return message if tuple(parts) == message.parts else Message(message.role, parts)


def _for_target(draft: Draft, part: Part) -> Part | None:
    assert not isinstance(part, ToolResult)
    replay, target = part.replay, draft.target
    if replay and replay.provider == target.provider and replay.protocol == target.protocol:
        return part
    if isinstance(part, (Reasoning, HostedItem)):
        source = f"{replay.provider}/{replay.protocol}" if replay else "elsewhere"
        draft.warn(f"Reasoning and hosted-tool items from {source} were left out of the history.")
        return None
    if isinstance(part, Refusal):
        return Text(part.text) if part.text else None
    return evolve(part, replay=None) if replay else part


def _legal(call: ToolCall, legal_id: re.Pattern[str], taken: set[str]) -> ToolCall:
    if not call.name or _NOT_IN_A_NAME.search(call.name):  # Models invent names.
        call = evolve(call, name=_NOT_IN_A_NAME.sub("_", call.name)[:64] or "_")
    # An id that comes with the target's own replay data is one that the target may remember.
    if not legal_id.fullmatch(call.id) or (call.id in taken and not call.replay):
        new = call.id
        while (new := sha256(ascii((new, len(taken))).encode()).hexdigest()[:9]) in taken:
            pass
        call = evolve(call, id=new)
    taken.add(call.id)
    return call


def _answer(
    draft: Draft, message: Message, waiting: _Waiting, strays: list[Message | _Turn]
) -> None:
    """Give each result to its call. One with no call becomes a message of its own."""
    for result in message.parts:
        assert isinstance(result, ToolResult)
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
    return holding(results, turn.answers or Message("tool", ()))


def parse_arguments(raw: str, max_depth: int = jsonio.MAX_DEPTH) -> dict[str, Any] | None:
    """The JSON object in `raw`, or `None` if there is none."""
    try:
        value = jsonio.loads(raw, max_depth)
    except DecodeError:
        return None
    return value if isinstance(value, dict) else None


def arguments_object(call: ToolCall) -> dict[str, Any]:
    """What the model wrote, for a protocol that takes only an object."""
    if call.freeform:
        return {"input": call.raw_arguments}
    return parse_arguments(call.raw_arguments) or {}


def arguments_json(call: ToolCall) -> str:
    """What the model wrote, for a server that refuses history whose arguments do not parse."""
    if call.arguments is not None and not call.freeform:
        return call.raw_arguments
    return jsonio.dumps(arguments_object(call)).decode()


def keep_system_first(draft: Draft) -> None:
    """Opening system messages join the system text, and later ones become the user's."""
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
    """A later system message, for a target that has none. Its text cannot close the tag."""
    text = message.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    hints = [part.cache for part in message.parts if isinstance(part, Text) and part.cache]
    return Message.user(Text(f"<system>\n{text}\n</system>", cache=hints[-1] if hints else None))
