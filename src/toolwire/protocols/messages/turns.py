"""Converts a conversation to Anthropic's message format."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from attrs import evolve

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
from toolwire.protocols.encoding.draft import Draft, given
from toolwire.protocols.importing.kept import restore
from toolwire.protocols.messages.rules import without_blanks
from toolwire.runtime import UNSET, Unknown, Unset, structure
from toolwire.wire import anthropic_messages as wire

_ROLES: dict[str, Literal["user", "assistant", "system"]] = {
    "user": "user",
    "tool": "user",
    "assistant": "assistant",
    "system": "system",
}


def turns(draft: Draft) -> Iterator[wire.InputMessage]:
    """The conversation, with neighbouring messages of one side merged."""
    calls: dict[str, ToolCall] = {}
    for role, messages in groupby(draft.messages, lambda message: _ROLES[message.role]):
        parts = [part for message in messages for part in message.parts]
        calls |= {part.id: part for part in parts if isinstance(part, ToolCall)}
        yield wire.InputMessage(role=role, content=[_block(draft, part, calls) for part in parts])


def _block(draft: Draft, part: Part, calls: dict[str, ToolCall]) -> wire.InputBlock:
    if isinstance(part, Content):
        return restore(draft, part, _part(draft, part))
    if isinstance(part, ToolResult):
        return _result(draft, part, calls.get(part.call_id))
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


def _part(draft: Draft, part: Content) -> wire.TextBlock | wire.MediaBlock:
    if isinstance(part, Text):
        return text_block(part)
    if isinstance(part, Image) and part.detail not in (None, "auto"):
        draft.warn("An image's detail was left out: Messages has no such setting.")
    picture = isinstance(part, Image) or part.bare_type.startswith("image/")
    block = wire.MediaBlock(
        type="image" if picture else "document",
        source=_source(draft, part, picture),
        cache_control=cache_control(part.cache),
    )
    if isinstance(part, File) and not picture:
        block.title = part.filename or UNSET
        block.citations = {"enabled": True} if part.cite else UNSET
    elif isinstance(part, File) and part.cite:
        draft.warn("cite was left out: Messages cites documents, not images.")
    return block


def text_block(part: Text) -> wire.TextBlock:
    """Text, with its citations if they are this provider's own."""
    own = part.citations if part.replay else ()
    citations = [evolve(structure(cited.data, wire.Citation), file_id=UNSET) for cited in own]
    return wire.TextBlock(
        text=part.text, citations=citations or UNSET, cache_control=cache_control(part.cache)
    )


def _source(draft: Draft, part: Image | File, picture: bool) -> wire.Source:
    if part.file_id is not None:
        return wire.Source(type="file", file_id=part.file_id)
    if part.url is not None:
        return wire.Source(type="url", url=part.url)
    if picture or part.bare_type == "application/pdf":
        return wire.Source(type="base64", media_type=part.bare_type, data=part.base64())
    if not part.is_text:
        raise draft.cannot_take(f"a file of type {part.bare_type!r}; send a PDF, an image or text")
    if (text := part.as_text()) is None:
        raise draft.cannot_take("a text file that is not UTF-8")
    return wire.Source(type="text", media_type="text/plain", data=text)


def _result(draft: Draft, result: ToolResult, call: ToolCall | None) -> wire.ToolResultBlock:
    parts = [evolve(p, cache=None) if p.cache else p for p in without_blanks(result.content)]
    if result.is_error and not parts:  # An error is refused without content.
        parts = [Text("Error")]
    only = parts[0] if len(parts) == 1 else None
    lone = only.text if isinstance(only, Text) and not only.replay else None
    return wire.ToolResultBlock(
        tool_use_id=result.call_id,
        content=lone or [restore(draft, p, _part(draft, p)) for p in parts] or UNSET,
        is_error=result.is_error or UNSET,
        toolset_name=call.replay.data.get("toolset_name", UNSET) if call and call.replay else UNSET,
        cache_control=cache_control(result.cache),
    )


def cache_control(hint: CacheHint | None) -> wire.CacheControl | Unset:
    """Convert a cache hint to `cache_control`."""
    return wire.CacheControl(ttl=given(hint.ttl)) if hint else UNSET
