"""Decodes Messages, streamed or whole."""

from itertools import count
from typing import Any

from attrs import define, evolve, field

from toolwire.core.parts import Citation
from toolwire.core.response import FinishReason, Usage
from toolwire.errors import DecodeError, ProviderError
from toolwire.protocols.arguments import parse_arguments
from toolwire.protocols.decoding.assembler import Assembler, CallSlot, Slot, join_deltas, tier_of
from toolwire.protocols.messages import CONTAINER
from toolwire.runtime import UNSET, Unknown, digits, structure, structurer, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import anthropic_messages as wire

_REASONS: dict[str | None, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "server_timeout": "length",
    "refusal": "content_filter",
}
_PAUSES = ("pause_turn", "compaction")
_READ_ONLY_TOOLS = ("web_search", "web_fetch", "tool_search", "advisor")
_PRICING = ("cache_creation", "server_tool_use", "service_tier", "speed")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")

_event = structurer(wire.StreamEvent)


@define
class _Block:
    """One content block, from its start to its stop.

    Attributes:
        slot: `None` for a hosted tool's block, which is kept only once it is whole.
        pieces: Deltas that emit no event, by field: a signature, or a hosted block's content.
    """

    key: int
    start: wire.OutputBlock
    slot: Slot | None = None
    pieces: dict[str, list[str]] = field(factory=dict)

    def add(self, name: str, piece: str | None) -> None:
        if piece:
            self.pieces.setdefault(name, []).append(piece)


class Decoder:
    """Decodes one reply. A non-streamed one is read as a stream of already complete blocks."""

    def __init__(self, out: Assembler) -> None:
        self._out = out
        self._keys = count()
        self._open: dict[object, _Block] = {}
        self._blocks: list[_Block] = []
        self._unparsed_call: tuple[int, JsonObject] | None = None
        self._state = wire.Message()
        self._usage = wire.Usage()

    def event(self, name: bytes, data: Any) -> object:
        event = _event(data)
        if isinstance(event, wire.BlockDeltaEvent):
            delta, block = event.delta, self._open.get(event.index)
            if type(delta) is wire.TextDelta and block and type(block.start) is wire.TextBlock:
                assert block.slot
                block.slot.write(delta.text or "")
            else:
                self._delta(event.index, delta)
        elif isinstance(event, wire.BlockStartEvent):
            self._start(event.index, event.content_block)
        elif isinstance(event, wire.BlockStopEvent):
            self._stop(event.index, abandoned=bool(event.incomplete))
        elif isinstance(event, wire.MessageStartEvent):
            self._begin(event.message)
        elif isinstance(event, wire.MessageDeltaEvent):
            self._update(event.delta or wire.Message())
            self._record_usage(event.usage or wire.Usage())
        elif event.type == "message_stop":
            self._finish()
        return event

    def whole(self, data: Any) -> object:
        message = structure(data, wire.Message)
        if isinstance(message.content, list) or message.stop_reason:
            self._begin(message)
            self._finish()
        return message

    def close(self, *, marked: bool) -> None:
        """Only `message_stop` ends this protocol's stream, or `[DONE]` from a gateway."""
        if marked and self._state.stop_reason:
            self._finish()

    # Blocks

    def _start(self, index: object, start: wire.OutputBlock) -> _Block:
        self._stop(index)
        # Another block follows, so the call with unparseable input was not truncated. Keep it,
        # since the API rejects a result without its call.
        if self._unparsed_call:
            self._keep(*self._unparsed_call)
            self._unparsed_call = None
        out, key = self._out, next(self._keys)
        self._open[index] = block = _Block(key, start)
        self._blocks.append(block)
        if isinstance(start, wire.TextBlock):
            block.slot = out.text(key)
            block.slot.write(start.text or "")
            for citation in start.citations or ():
                _cite(block.slot, citation)
        elif isinstance(start, wire.ThinkingBlock):
            block.slot = out.reasoning(key)
            block.slot.replay = {}
            block.slot.write(start.thinking or "")
        elif isinstance(start, wire.RedactedThinkingBlock):
            block.slot = out.reasoning(key)
            block.slot.replay = _present({**start.extra, "data": start.data or None}) or None
        elif isinstance(start, wire.ToolUseBlock):
            block.slot = out.call(key, start.id or "", start.name or "")
            block.start = evolve(start, input=out.exact(start.input))
            caller = start.caller if start.caller and start.caller.get("type") != "direct" else None
            block.slot.replay = _present({**start.extra, "caller": caller}) or None
        elif _may_write(start.data):
            out.may_have_written = True
        return block

    def _delta(self, index: object, delta: wire.Delta) -> None:
        block = self._open.get(index)
        if block and block.slot is None:
            for name, piece in unstructure(delta).items():
                if name != "type" and isinstance(piece, str):
                    block.add(name, piece)
        elif isinstance(delta, wire.InputJsonDelta):
            if block and isinstance(block.slot, CallSlot):
                block.slot.write(delta.partial_json or "")
            elif delta.partial_json:
                raise DecodeError("Arguments came for a tool call that is not open.")
        elif isinstance(delta, wire.ThinkingDelta):
            self._slot(index, wire.ThinkingBlock).write(delta.thinking or "")
        elif isinstance(delta, wire.SignatureDelta):
            self._slot(index, wire.ThinkingBlock)
            self._open[index].add("signature", delta.signature)
        elif isinstance(delta, wire.TextDelta):
            self._slot(index, wire.TextBlock).write(delta.text or "")
        elif isinstance(delta, wire.CitationsDelta):
            _cite(self._slot(index, wire.TextBlock), delta.citation)

    def _slot(self, index: object, kind: type[wire.TextBlock | wire.ThinkingBlock]) -> Slot:
        """The slot for a delta. Gateways may omit block starts, or mix kinds at one index."""
        block = self._open.get(index)
        if block is None or not isinstance(block.start, kind):
            block = self._start(index, kind())
        assert block.slot
        return block.slot

    def _stop(self, index: object, *, abandoned: bool = False) -> None:
        if (block := self._open.pop(index, None)) is None:
            return
        start, slot = block.start, block.slot
        joined = {name: join_deltas(pieces) for name, pieces in block.pieces.items()}
        if isinstance(start, Unknown):
            if not abandoned:
                self._hosted(block.key, start.data, joined)
        elif isinstance(start, wire.ToolUseBlock) and isinstance(slot, CallSlot):
            slot.cut = abandoned
            if start.input and not slot.text.strip():
                text = start.input
                slot.write(text if isinstance(text, str) else digits.write(text))
        elif isinstance(start, wire.ThinkingBlock) and slot and not abandoned:
            signature = joined.get("signature") or start.signature or None
            kept = _present({**start.extra, "signature": signature})
            slot.replay = kept if kept or slot.text else None

    def _hosted(self, key: int, start: JsonObject, joined: dict[str, str]) -> None:
        """Store a hosted block in its non-streamed form, or hold it if its input is invalid."""
        written = joined.pop("partial_json", None)
        if written is None:
            self._keep(key, start | joined)
        elif (arguments := parse_arguments(written)) is not None:
            self._keep(key, start | joined | {"input": arguments})
        else:
            self._unparsed_call = key, start | joined

    def _keep(self, key: int, data: JsonObject) -> None:
        self._out.hosted(key, str(data.get("type")), data)

    # The message as a whole

    def _begin(self, message: wire.Message) -> None:
        if self._blocks and (message.id or None) != self._out.id:
            raise DecodeError("A second message began before the first had ended.")
        self._out.id, self._out.model = message.id or None, message.model or None
        self._update(message)
        # `message_start` can hold blocks too, when code that the model ran calls a tool.
        for block in () if self._blocks else message.content or ():
            self._start(None, block)
            self._stop(None)

    def _update(self, message: wire.Message) -> None:
        state = self._state
        state.stop_reason = message.stop_reason or state.stop_reason
        state.stop_details = message.stop_details or state.stop_details
        state.container = message.container or state.container
        self._record_usage(message.usage or wire.Usage())

    def _record_usage(self, usage: wire.Usage) -> None:
        """Counts are cumulative. Input counts that some servers reset to zero are ignored."""
        self._out.record_cost(usage)
        names = ["output_tokens", "output_tokens_details", "iterations", *_PRICING]
        if any(getattr(usage, name) for name in _INPUT_COUNTS):
            names += _INPUT_COUNTS
        for name in names:
            if (value := getattr(usage, name)) not in (None, UNSET):
                setattr(self._usage, name, value)
        iterations = self._usage.iterations or ()
        if answering := [item for item in iterations if item.type == "message"]:
            self._out.context_tokens = _usage(answering[-1]).input_tokens
        apart = [item for item in iterations if item.type == "compaction"]
        tier, speed = self._usage.service_tier, self._usage.speed
        passes = (_usage(evolve(item, service_tier=tier, speed=speed)) for item in apart)
        self._out.usage = sum(passes, _usage(self._usage))

    def _finish(self) -> None:
        out, state = self._out, self._state
        for index in list(self._open):
            self._stop(index)
        raw = state.stop_reason or None
        reason, paused = _REASONS.get(raw, "other"), raw in _PAUSES
        if raw == "schema_enforcement_failed":
            _cut(self._blocks)
            message = "The model's output did not fit its schema, and was discarded. Ask again."
            raise ProviderError(message, code=raw, request_id=out.request_id)
        if reason not in ("stop", "tool_calls") and not paused:
            _cut(self._blocks[-1:])
        if raw == "refusal" and state.stop_details:
            out.refusal(next(self._keys)).write(state.stop_details.explanation or "")
        if state.container and isinstance(state.container.get("id"), str):
            out.hosted(next(self._keys), CONTAINER, state.container)
        out.sort(lambda key: key)
        out.finish(reason, raw, paused=paused)


def _may_write(block: JsonObject) -> bool:
    """Whether `block` is the call or result of a hosted tool that is not known to be read-only."""
    kind = str(block.get("type"))
    tool = str(block.get("name")) if kind == "server_tool_use" else kind
    return kind.endswith(("_tool_use", "_tool_result")) and not tool.startswith(_READ_ONLY_TOOLS)


def _cut(blocks: list[_Block]) -> None:
    for block in blocks:
        if isinstance(block.slot, CallSlot):
            block.slot.cut = True


def _present(data: JsonObject) -> JsonObject:
    return {key: value for key, value in data.items() if value is not None}


def _cite(slot: Slot, citation: wire.Citation) -> None:
    slot.replay = {}  # Marks the citations as this provider's own, to be sent back.
    url = citation.url or citation.source or None
    title = citation.title or citation.document_title or None
    slot.cite(Citation(url=url, title=title, data=unstructure(citation)))


def _usage(usage: wire.Usage) -> Usage:
    read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    details = usage.output_tokens_details or wire.TokenDetails()
    lifetimes, batch = usage.cache_creation or wire.CacheWrites(), usage.service_tier == "batch"
    return Usage(
        input_tokens=(usage.input_tokens or 0) + read + written,
        output_tokens=usage.output_tokens or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=details.thinking_tokens or 0,
        cache_write_1h_tokens=min(written, lifetimes.ephemeral_1h_input_tokens or 0),
        web_searches=(usage.server_tool_use or wire.HostedUse()).web_search_requests or 0,
        service_tier=None if batch else tier_of(usage.speed) or tier_of(usage.service_tier),
        batch=batch,
    )
