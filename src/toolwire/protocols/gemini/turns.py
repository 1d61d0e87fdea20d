"""Converts a conversation to Gemini's `contents`."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from toolwire.core.messages import Message
from toolwire.core.parts import (
    File,
    HostedItem,
    Image,
    Media,
    Part,
    Reasoning,
    Refusal,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.protocols.arguments import arguments_object
from toolwire.protocols.encoding.draft import Draft, Scope
from toolwire.protocols.encoding.writing import (
    write_messages,
)
from toolwire.protocols.gemini.sources import REPORTS
from toolwire.protocols.history import order
from toolwire.protocols.history.media import holds_media
from toolwire.runtime import UNSET, Unset, structure
from toolwire.wire import gemini as wire

# The placeholder signature that Gemini accepts on calls that it did not make itself.
_UNSIGNED = "skip_thought_signature_validator"
_TOKEN = "continuationToken"
_FITS_IN_A_RESULT = ("image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain")


def take_continuation(draft: Draft) -> str | None:
    """Remove a paused last turn and return its continuation token, which is sent instead."""
    tokens: list[str] = []
    while draft.messages and (token := _token(draft.messages[-1])):
        tokens.append(token)
        draft.messages.pop()
    return tokens[0] if tokens else None


def _token(message: Message) -> Any:
    last = message.parts[-1]
    return last.replay.data.get(_TOKEN) if isinstance(last, HostedItem) else None


def sendable(scope: Scope, message: Message) -> Message | None:
    """`message`, unless nothing in it is sent. A paused turn stays, for its token."""
    has_content = message.role == "system" or any(map(_is_sent, message.parts))
    return message if has_content or _token(message) else None


def turns(draft: Draft) -> Any:
    """Convert the messages. `repair_history` and `take_continuation` must have run first."""
    if "hosted" in draft.traits:
        draft.messages = [m for m in draft.messages if any(map(_is_sent, m.parts))]
    order.mend_ending(draft)
    if not draft.messages:
        raise draft.cannot_take("a conversation with nothing in it; add a user message")
    opening = takewhile(lambda message: message.role == "assistant", draft.messages)
    if any(message.tool_calls for message in opening):
        draft.warn("The history opens with a call, so a user turn was put before it.")
        draft.messages.insert(0, Message.user("Begin."))
    return write_messages(draft, _contents, joins=[("assistant", "assistant")])


def _contents(scope: Scope, group: Sequence[Message]) -> list[wire.Content]:
    """A call must follow a user's turn, so neighbouring replies go as one."""
    said = [message for message in group if message.role != "tool"]
    role = "model" if group[0].role == "assistant" else "user"
    parts = [part for message in said for part in _parts(scope, message)]
    contents = [wire.Content(role=role, parts=parts)]
    if (results := group[-1]).role != "tool":
        return contents
    calls = said[-1].tool_calls if said else []
    if len(calls) != len(results.parts):
        raise scope.cannot_take("a tool result without its call; send the whole conversation")
    return contents + _results(scope, results, tuple([_call_id(scope, call) for call in calls]))


def _is_sent(part: Part) -> bool:
    if isinstance(part, HostedItem):
        return part.kind not in (*REPORTS, _TOKEN)
    if isinstance(part, Text | Reasoning | Refusal):
        # Empty text is refused, unless it carries a signature.
        return bool(part.text or _replay_value(part, "thoughtSignature"))
    return True


def _part(scope: Scope, part: Part) -> wire.Part:
    assert not isinstance(part, ToolResult)
    if isinstance(part, HostedItem):
        return structure(part.replay.data, wire.Part)
    signature = _replay_value(part, "thoughtSignature")
    if isinstance(part, ToolCall):
        id, args = _call_id(scope, part), arguments_object(part)
        call = wire.FunctionCall(id=id, name=part.name, args=args)
        return wire.Part(function_call=call, thought_signature=signature)
    if isinstance(part, Media):
        return _media(scope, part, signature)
    thought = isinstance(part, Reasoning) or UNSET
    return wire.Part(text=part.text, thought=thought, thought_signature=signature)


def _media(scope: Scope, media: Media, signature: str | Unset = UNSET) -> wire.Part:
    if isinstance(media, Image) and media.detail not in (None, "auto"):
        scope.warn("An image's detail was left out: set media_resolution in Gemini's options.")
    if isinstance(media, File) and media.cite:
        scope.warn("cite=True was left out: Gemini does not cite a file that is sent to it.")
    if media.data is not None:
        blob = wire.Blob(mime_type=media.media_type, data=media.base64())
    else:
        uri = media.url or media.file_id or ""
        file = wire.FileData(mime_type=media.bare_type or UNSET, file_uri=uri)
        return wire.Part(file_data=file, thought_signature=signature)
    return wire.Part(inline_data=blob, thought_signature=signature)


def _parts(scope: Scope, message: Message) -> list[wire.Part]:
    parts = [_part(scope, part) for part in message.parts if _is_sent(part)]
    # Of parallel calls, the model signs only the first, and only the first is checked.
    first = next((part for part in parts if part.function_call), None)
    if first and scope.target.profile.signed_calls:
        first.thought_signature = first.thought_signature or _UNSIGNED
    return parts


def _results(scope: Scope, message: Message, ids: tuple[str | Unset, ...]) -> list[wire.Content]:
    """One turn with every result and nothing else, then one with the media that did not fit."""
    answers: list[wire.Part] = []
    attached: list[wire.Part] = []
    for id, result in zip(ids, message.parts, strict=True):
        assert isinstance(result, ToolResult)
        inside: list[wire.Part] = []
        outside: list[wire.Part] = []
        for part in (_media(scope, item) for item in result.content if not isinstance(item, Text)):
            (inside if _fits_in_result(scope, part, result) else outside).append(part)
        if outside:
            attached += [wire.Part(text=f"Attached to the result of {result.name}:"), *outside]
        answer = wire.FunctionResponse(
            id=id,
            name=result.name,
            response={"error" if result.is_error else "output": result.text},
            parts=inside or UNSET,
        )
        answers.append(wire.Part(function_response=answer))
    return [wire.Content(role="user", parts=parts) for parts in (answers, attached) if parts]


def _fits_in_result(scope: Scope, part: wire.Part, result: ToolResult) -> bool:
    if not part.inline_data:
        return False
    fits = (part.inline_data.mime_type or "").startswith(_FITS_IN_A_RESULT)
    return fits and holds_media(scope, result)


def _call_id(scope: Scope, call: ToolCall) -> str | Unset:
    """Gemini's own call goes back with the id that it came with, or with none."""
    if not scope.target.profile.signed_calls:
        return UNSET
    return _replay_value(call, "id") if call.replay else call.id


def _replay_value(part: Part, key: str) -> str | Unset:
    replay = None if isinstance(part, ToolResult) else part.replay
    value = replay.data.get(key) if replay else None
    return value if isinstance(value, str) else UNSET
