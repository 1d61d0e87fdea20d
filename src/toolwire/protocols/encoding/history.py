"""Adapts a conversation's history to the rules of one provider and model.

Goal: a history can be sent even if another provider produced it or it was interrupted.

Plan: adapt each message by itself. Then walk the messages once to pair calls with results: rewrite
invalid call ids, and leave a placeholder (`_Turn`) after each message with tool calls. Tool results
are filed under their call's placeholder as they are found. Each placeholder then becomes one tool
message, with an error result for any unanswered call. Last, count the media.
"""

import re
from hashlib import sha256
from typing import TypeAlias

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import File, Image, Reasoning, Text, ToolCall, ToolResult
from toolwire.protocols.encoding import media
from toolwire.protocols.encoding.adapting import (
    adapt_message,
    valid_text,
    with_parts,
    with_valid_text,
)
from toolwire.protocols.encoding.compactions import carry_compactions
from toolwire.protocols.encoding.draft import Draft
from toolwire.protocols.encoding.media_counts import limit_media
from toolwire.protocols.encoding.order import latest_user_turn
from toolwire.protocols.encoding.rules import Rules

_NO_RESULT = (Text("This call was interrupted, and has no result."),)
_NEW_ID_LENGTH = 9  # Mistral accepts only this length, and every other provider allows it.
_ANY_ID = re.compile("[^\ud800-\udfff]+")
_MODEL_IDS = {"plain": re.compile(r"[A-Za-z0-9_-]+"), "nine": re.compile(r"[A-Za-z0-9]{9}")}


class _Turn:
    """The tool calls of one message, and the results found for them so far."""

    __slots__ = ("answers", "calls", "results")

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.results: dict[int, ToolResult] = {}
        self.answers: Message | None = None


_Waiting: TypeAlias = dict[str, list[tuple[_Turn, int]]]
"""The calls with no result yet, by their original ids."""


def adapt_history(draft: Draft, rules: Rules) -> None:
    """Rewrite `draft.system` and `draft.messages` so that a protocol can lower them one by one.

    Afterwards each message is as `adapt_message` leaves it; call ids are legal; a message with
    calls is followed at once by one tool message that answers each, in order; and the media are
    within the target's limits.
    """
    _check_attachments(draft, rules)
    carry_compactions(draft)
    draft.system = [with_valid_text(draft.scope, text) for text in draft.system]
    adapted = [draft.convert(adapt_message, message, rules) for message in draft.messages]
    draft.messages = _pair_calls(draft, [message for message in adapted if message], rules)
    limit_media(draft, rules)


def _check_attachments(draft: Draft, rules: Rules) -> None:
    """What the user has just attached is never replaced by a note: the answer would be wrong."""
    for index in latest_user_turn(draft.messages):
        for part in draft.messages[index].parts:
            if isinstance(part, Image | File):
                sent = media.relabelled(draft.scope, part)
                if what := media.fault(draft.target, rules, sent, from_tool=False):
                    raise draft.cannot_take(what)


def _pair_calls(draft: Draft, messages: list[Message], rules: Rules) -> list[Message]:
    legal = rules.call_id(draft.target), _MODEL_IDS.get(draft.target.profile.call_ids, _ANY_ID)
    paired: list[Message | _Turn] = []
    waiting: _Waiting = {}
    taken: set[str] = set()
    bound = draft.target.profile.binds_thinking
    for message in messages:
        if bound and waiting and Reasoning in map(type, message.parts):
            waiting.clear()  # Moving a late result up would change what this thinking came after.
        if message.role == "tool":
            _match_results(draft, message, waiting, paired)
        elif message.role != "assistant" or not message.tool_calls:
            paired.append(message)
        else:
            turn, parts = _Turn(), list(message.parts)
            for index, call in enumerate(parts):
                if isinstance(call, ToolCall):
                    places = waiting.get(call.id)
                    # Some providers number calls from zero in every reply.
                    if not places or places[0][0] is not turn:
                        places = waiting[call.id] = []
                    places.append((turn, len(turn.calls)))
                    parts[index] = sent = _with_legal_id(call, legal, taken)
                    turn.calls.append(sent)
            paired += [with_parts(parts, message), turn]
    return [_results(draft, one) if isinstance(one, _Turn) else one for one in paired]


def _with_legal_id(
    call: ToolCall, legal: tuple[re.Pattern[str], re.Pattern[str]], taken: set[str]
) -> ToolCall:
    for_protocol, for_model = legal
    # A duplicate id is kept if the target itself issued it, since it may have stored that id.
    duplicate = call.id in taken and not call.replay
    if duplicate or not (for_protocol.fullmatch(call.id) and for_model.fullmatch(call.id)):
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
        if places := waiting.get(result.call_id):
            turn, index = places.pop(0)
            turn.results[index], turn.answers = result, message
        elif draft.continues_stored_history:
            strays.append(Message("tool", result))
        else:
            draft.warn(f"The result for {result.call_id!r} has no call, and went as user text.")
            title = valid_text(draft.scope, f"Result of the tool {result.name}:")
            strays.append(Message.user(title, result.content))


def _results(draft: Draft, turn: _Turn) -> Message:
    results = []
    for index, call in enumerate(turn.calls):
        if (result := turn.results.get(index)) is None:
            draft.warn(f"The call to {call.name!r} has no result; the model was told so.")
            result = ToolResult(call.id, call.name, _NO_RESULT, is_error=True)
        elif result.call_id != call.id or result.name != call.name:
            result = evolve(result, call_id=call.id, name=call.name)
        results.append(result)
    return with_parts(results, turn.answers or Message("tool", results))
