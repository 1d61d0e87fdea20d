"""Converts a conversation to Anthropic's message format."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, Literal

from attrs import evolve

from toolwire.core.messages import Message
from toolwire.core.parts import (
    CacheHint,
    Content,
    File,
    HostedItem,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from toolwire.protocols.arguments import arguments_object
from toolwire.protocols.encoding.draft import Draft, Scope, given
from toolwire.protocols.encoding.writing import SAME_SIDE, write_messages
from toolwire.protocols.history.adapting import without_blanks
from toolwire.protocols.history.media import holds_media, is_image
from toolwire.protocols.history.replay import restore
from toolwire.runtime import UNSET, Unknown, Unset, structure
from toolwire.wire import anthropic_messages as wire

_ROLES: dict[str, Literal["user", "assistant", "system"]] = {
    "user": "user",
    "tool": "user",
    "assistant": "assistant",
    "system": "system",
}


def turns(draft: Draft) -> Any:
    """The conversation, with neighbouring messages of one side merged."""
    return write_messages(draft, _turns, joins=SAME_SIDE)


def _turns(scope: Scope, group: Sequence[Message]) -> list[wire.InputMessage]:
    lowered: list[wire.InputMessage] = []
    for index, message in enumerate(group):
        if message.role == "tool":
            calls = group[index - 1].tool_calls if index else []
            blocks = _results(scope, message, tuple(map(_toolset, calls)))
        else:
            blocks = [_block(scope, part) for part in message.parts]
        role = _ROLES[message.role]
        if lowered and lowered[-1].role == role:
            blocks = [*lowered.pop().content, *blocks]
        lowered.append(wire.InputMessage(role=role, content=blocks))
    return lowered


def _toolset(call: ToolCall) -> str | None:
    """A call to a member of a hosted toolset names the set, and so must its result."""
    name = call.replay.data.get("toolset_name") if call.replay else None
    return name if isinstance(name, str) else None


def _block(scope: Scope, part: Part) -> wire.InputBlock:
    assert not isinstance(part, ToolResult)
    if isinstance(part, Content):
        return restore(scope, part, _part(scope, part))
    if isinstance(part, HostedItem):
        return Unknown(part.replay.data)
    extra = dict(part.replay.data) if part.replay else {}
    if isinstance(part, ToolCall):
        arguments = arguments_object(part)
        return wire.ToolUseBlock(id=part.id, name=part.name, input=arguments, extra=extra)
    assert isinstance(part, Reasoning)
    if "data" in extra and not part.text:
        return wire.RedactedThinkingBlock(data=extra.pop("data"), extra=extra)
    return wire.ThinkingBlock(thinking=part.text, signature=extra.pop("signature", ""), extra=extra)


def _part(scope: Scope, part: Content) -> wire.TextBlock | wire.MediaBlock:
    if isinstance(part, Text):
        return text_block(part)
    if isinstance(part, Image) and part.detail not in (None, "auto"):
        scope.warn("An image's detail was left out: Messages has no such setting.")
    picture = is_image(part)
    block = wire.MediaBlock(
        type="image" if picture else "document",
        source=_source(part, picture),
        cache_control=cache_control(part.cache),
    )
    if isinstance(part, File) and not picture:
        block.title = part.filename or UNSET
        block.citations = {"enabled": True} if part.cite else UNSET
    elif isinstance(part, File) and part.cite:
        scope.warn("cite was left out: Messages cites documents, not images.")
    return block


def text_block(part: Text) -> wire.TextBlock:
    """Text, with its citations if they are this provider's own."""
    own = part.citations if part.replay else ()
    citations = [evolve(structure(cited.data, wire.Citation), file_id=UNSET) for cited in own]
    return wire.TextBlock(
        text=part.text, citations=citations or UNSET, cache_control=cache_control(part.cache)
    )


def _source(part: Image | File, picture: bool) -> wire.Source:
    if part.file_id is not None:
        return wire.Source(type="file", file_id=part.file_id)
    if part.url is not None:
        return wire.Source(type="url", url=part.url)
    if picture or part.bare_type == "application/pdf":
        return wire.Source(type="base64", media_type=part.bare_type, data=part.base64())
    return wire.Source(type="text", media_type="text/plain", data=part.as_text() or "")


def _results(
    scope: Scope, message: Message, toolsets: tuple[str | None, ...]
) -> list[wire.InputBlock]:
    """The results, and then the media that may not be inside them."""
    blocks: list[wire.InputBlock] = []
    moved: list[Content] = []
    for result, toolset in zip_longest(message.parts, toolsets[: len(message.parts)]):
        assert isinstance(result, ToolResult)
        parts = [evolve(p, cache=None) if p.cache else p for p in without_blanks(result.content)]
        media = [part for part in parts if not isinstance(part, Text)]
        if media and not holds_media(scope, result):
            moved += [Text(f"From the tool {result.name}:"), *media]
            parts = [part for part in parts if isinstance(part, Text)]
        blocks.append(_result(scope, result, parts, toolset))
    return blocks + [_block(scope, part) for part in moved]


def _result(
    scope: Scope, result: ToolResult, parts: list[Content], toolset: str | None
) -> wire.ToolResultBlock:
    if result.is_error and not parts:  # An error is refused without content.
        parts = [Text("Error")]
    only = parts[0] if len(parts) == 1 else None
    lone = only.text if isinstance(only, Text) and not only.replay else None
    return wire.ToolResultBlock(
        tool_use_id=result.call_id,
        content=lone or [restore(scope, p, _part(scope, p)) for p in parts] or UNSET,
        is_error=result.is_error or UNSET,
        toolset_name=given(toolset),
        cache_control=cache_control(result.cache),
    )


def cache_control(hint: CacheHint | None) -> wire.CacheControl | Unset:
    """Convert a cache hint to `cache_control`."""
    return wire.CacheControl(ttl=given(hint.ttl)) if hint else UNSET
