"""Decodes Converse, streamed or whole."""

import base64
from collections.abc import Callable
from typing import Any

from attrs import define, field

from toolwire.core.parts import Citation, Image, decode_base64
from toolwire.core.response import FinishReason, Usage
from toolwire.errors import DecodeError
from toolwire.protocols.arguments import parse_arguments
from toolwire.protocols.converse.eventstream import exception
from toolwire.protocols.decoding.assembler import Assembler, CallSlot, Slot, join_deltas, tier_of
from toolwire.runtime import UNSET, Unknown, Unset, digits, structure, structurer, unstructure
from toolwire.wire import bedrock_converse as wire

_FINISH: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
    "refusal": "content_filter",
}
_READ_ONLY_TOOLS = ("_grounding", "web_search", "web_fetch")

_delta = structurer(wire.ContentBlockDelta)
_OTHER_EVENTS: dict[bytes, Callable[[Any], object]] = {
    b"messageStart": structurer(wire.MessageStart),
    b"contentBlockStart": structurer(wire.ContentBlockStart),
    b"contentBlockStop": structurer(wire.ContentBlockStop),
    b"messageStop": structurer(wire.MessageStop),
    b"metadata": structurer(wire.Metadata),
}


@define(eq=False)
class _Block:
    """One content block while it is open. It is its own key in the assembler.

    Attributes:
        held: The start event of a block that is buffered until it is complete.
        pieces: A hosted call's input, or the base 64 of an image or of redacted reasoning.
    """

    text: Slot | None = None
    reasoning: Slot | None = None
    call: CallSlot | None = None
    held: wire.ContentBlock | None = None
    pieces: list[str] = field(factory=list)
    signature: list[str] = field(factory=list)


class Decoder:
    """Blocks are matched by index. Once a block stops, its index may be reused."""

    def __init__(self, out: Assembler) -> None:
        self._out = out
        self._open: dict[object, _Block] = {}
        self._stop: wire.MessageStop | None = None
        self._has_usage = False

    def event(self, name: bytes, data: Any) -> object:
        if name == b"contentBlockDelta":
            change = _delta(data)
            if (block := self._open.get(change.content_block_index)) is None:
                block = self._open[change.content_block_index] = _Block()
            if block.text and (text := change.delta.text):
                block.text.write(text)
            else:
                self._write(block, change.delta)
            return change
        if name.endswith(b"Exception"):  # A gateway may frame one as an event.
            raise exception(name, data)
        if (read := _OTHER_EVENTS.get(name)) is None:
            return Unknown({name.decode(errors="replace"): data})
        event = read(data)
        if isinstance(event, wire.ContentBlockStart):
            self._end(event.content_block_index)
            self._open[event.content_block_index] = self._begin(event.start or wire.ContentBlock())
        elif isinstance(event, wire.ContentBlockStop):
            self._end(event.content_block_index)
        elif isinstance(event, wire.MessageStop):
            self._stop = event
        elif isinstance(event, wire.Metadata) and event.usage:
            self._out.usage, self._has_usage = _usage(event.usage, event.service_tier), True
        if self._has_usage:  # Usage comes after the stop, so the stop alone does not end the reply.
            self.close(marked=False)
        return event

    def whole(self, data: Any) -> object:
        response = structure(data, wire.ConverseResponse)
        message = response.output and response.output.message
        if message or response.stop_reason:
            for content in (message and message.content) or ():
                self._read(_Block(), content)
            if response.usage:
                self._out.usage = _usage(response.usage, response.service_tier)
            self._finish(response.stop_reason or None)
        return response

    def close(self, *, marked: bool) -> None:
        """The reply is complete after `messageStop`, even if usage never arrives."""
        if self._stop:
            for index in list(self._open):
                self._end(index)
            self._finish(self._stop.stop_reason or None)

    # Streamed blocks

    def _begin(self, start: wire.ContentBlock) -> _Block:
        block = _Block()
        if (use := start.tool_use) and not _is_hosted(use):
            block.call = self._out.call(block, use.tool_use_id or "", use.name or "")
        elif use or start.tool_result or start.image or start.extra:
            block.held = start
            self._note_hosted_call(start)
        return block

    def _write(self, block: _Block, delta: wire.Delta) -> None:
        if delta.tool_use:
            if block.call:
                block.call.write(delta.tool_use.input or "")
            elif block.held:
                block.pieces.append(delta.tool_use.input or "")
            else:
                raise DecodeError("Arguments came for a tool call that had not begun.")
        elif reasoning := delta.reasoning_content:
            block.reasoning = block.reasoning or self._out.reasoning(block)
            block.reasoning.write(reasoning.text or "")
            if reasoning.signature:
                block.signature.append(reasoning.signature)
            if reasoning.redacted_content:
                block.pieces.append(reasoning.redacted_content)
        elif delta.text or delta.citation:
            block.text = block.text or self._out.text(block)
            block.text.write(delta.text or "")
            if delta.citation:
                block.text.cite(_citation(delta.citation))
        elif block.held and (result := block.held.tool_result):
            result.content = result.content or []
            result.content.extend(delta.tool_result or ())
        elif block.held and (image := block.held.image) and delta.image:
            image.source = source = delta.image.source or image.source
            image.extra.update(delta.image.extra)
            if delta.image.source and source and source.bytes_:
                block.pieces.append(source.bytes_)

    def _end(self, index: object) -> None:
        if (block := self._open.pop(index, None)) is None:
            return
        if block.reasoning:
            self._sign(block.reasoning, "".join(block.signature), _join_base64(block.pieces))
        elif held := block.held:
            if held.tool_use:
                held.tool_use.input = parse_arguments(join_deltas(block.pieces)) or {}
            elif held.tool_result:
                held.tool_result.content = held.tool_result.content or []
            elif held.image and block.pieces:
                held.image.source = wire.Source(bytes_=_join_base64(block.pieces))
            elif not held.image:
                return  # Drop an unknown block type: we cannot know how to merge its deltas.
            self._read(block, held)

    # Reading finished blocks

    def _read(self, key: _Block, content: wire.ContentBlock) -> None:
        out = self._out
        self._note_hosted_call(content)
        if isinstance(content.text, str):
            out.text(key).write(content.text)
        if cited := content.citations_content:
            slot = out.text(key)
            slot.write("".join([piece.text or "" for piece in cited.content or ()]))
            for citation in cited.citations or ():
                slot.cite(_citation(citation))
        elif reasoning := content.reasoning_content:
            shown = reasoning.reasoning_text or wire.ReasoningText()
            slot = out.reasoning(key)
            slot.write(shown.text or "")
            self._sign(slot, shown.signature or "", reasoning.redacted_content or "")
        elif (use := content.tool_use) and not _is_hosted(use):
            call = out.call(key, use.tool_use_id or "", use.name or "")
            if use.input not in (UNSET, None):
                call.write(digits.write(out.exact(use.input)))
        elif content.image and (image := _image(content.image)):
            out.add(key, image)
        elif not isinstance(content.text, str):
            data = {k: value for k, value in unstructure(content).items() if value is not None}
            if data:
                out.hosted(key, next(iter(data)), data)

    def _note_hosted_call(self, content: wire.ContentBlock) -> None:
        use = content.tool_use
        if use and _is_hosted(use) and not (use.name or "").endswith(_READ_ONLY_TOOLS):
            self._out.may_have_written = True

    def _sign(self, slot: Slot, signature: str, redacted: str) -> None:
        if signature or redacted:
            # Bedrock hosts many vendors' models, and each can verify only its own signatures.
            made_by = self._out.target.profile.maker
            data = {"signature": signature, "redactedContent": redacted, "maker": made_by}
            slot.replay = {key: value for key, value in data.items() if value}
        elif slot.text:
            slot.replay = {}

    def _finish(self, reason: str | None) -> None:
        self._out.finish(_FINISH.get(reason or "", "other"), reason, paused=reason == "pause_turn")


def _is_hosted(use: wire.ToolUse) -> bool:
    """A plain call's type is "tool_use", or absent."""
    return (use.type or "").endswith("_tool_use")


def _join_base64(pieces: list[str]) -> str:
    """Each piece has its own padding, so they are joined as bytes."""
    if len(pieces) < 2:
        return "".join(pieces)
    return base64.b64encode(b"".join(map(decode_base64, pieces))).decode()


def _image(image: wire.Media) -> Image | None:
    source, media_type = image.source or wire.Source(), f"image/{image.format or 'png'}"
    if source.bytes_:
        return Image(decode_base64(source.bytes_), media_type)
    return Image(None, media_type, url=source.s3_location.uri) if source.s3_location else None


def _citation(note: wire.Citation) -> Citation:
    web = note.location and note.location.web
    url = (web and web.url) or note.source or None
    return Citation(url=url, title=note.title or None, data=unstructure(note))


def _usage(usage: wire.Usage, tier: wire.ServedTier | Unset | None) -> Usage:
    read, written = usage.cache_read_input_tokens or 0, usage.cache_write_input_tokens or 0
    return Usage(
        input_tokens=(usage.input_tokens or 0) + read + written,
        output_tokens=usage.output_tokens or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=sum(
            write.input_tokens or 0 for write in usage.cache_details or () if write.ttl == "1h"
        ),
        service_tier=tier_of(tier and tier.type),
    )
