"""Reads reasoning from Chat Completions replies, and sends it back in the same field.

Servers use different fields for it, so a part's replay data records the `field` that the text
arrived in, along with any signatures.
"""

from collections.abc import Hashable, Sequence

from attrs import evolve

from toolwire.core.parts import Reasoning
from toolwire.protocols.decoding.assembler import Assembler, join_deltas
from toolwire.runtime import structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import openai_chat as wire

_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
_TEXT_IN = {"reasoning.text": "text", "reasoning.summary": "summary"}


class Thoughts:
    """The reasoning of one reply. Some servers send the same text in two or three fields."""

    def __init__(self, out: Assembler, key: Hashable) -> None:
        self._out = out
        self._key = key
        self._kept: JsonObject = {}
        self._blocks: list[tuple[wire.ReasoningDetail, list[str]]] = []

    def write(self, field: str, text: str) -> None:
        """Add text that came in `field`."""
        slot = self._out.reasoning(self._key)
        if "field" not in self._kept:
            self.keep("field", field)
        slot.write(text)

    def keep(self, name: str, value: object) -> None:
        """Store a value that must be sent back with this message."""
        self._kept[name] = value
        self._out.reasoning(self._key).replay = self._kept

    def detail(self, detail: wire.ReasoningDetail, *, streamed: bool) -> None:
        """Read one of `reasoning_details`. In a stream, it may continue the one before."""
        text = detail.text or detail.summary or ""
        if streamed and self._blocks and _continues(self._blocks[-1][0], detail, text):
            block, pieces = self._blocks[-1]
            block.signature = detail.signature or block.signature
            block.id = block.id or detail.id
            block.extra.update({k: v for k, v in detail.extra.items() if v is not None})
            pieces.append(text)
        else:  # A copy, since the caller may hold the raw event.
            self._blocks.append((evolve(detail, extra=dict(detail.extra)), [text]))
        if "field" not in self._kept:
            self._out.reasoning(self._key).write(text)

    def finish(self) -> None:
        """Join the streamed `reasoning_details`, and store them for replay."""
        if not self._blocks:
            return
        for block, pieces in self._blocks:
            if len(pieces) > 1:
                setattr(block, _TEXT_IN[block.type or ""], join_deltas(pieces))
        self.keep("reasoning_details", unstructure([block for block, _ in self._blocks]))
        if any(block.text or block.summary for block, _ in self._blocks):
            # The details already hold the text; do not send it twice.
            self._kept.pop("field", None)


def _continues(block: wire.ReasoningDetail, piece: wire.ReasoningDetail, text: str) -> bool:
    if piece.type != block.type or piece.type not in _TEXT_IN:
        return False
    if isinstance(piece.index, int) and isinstance(block.index, int) and piece.index != block.index:
        return False
    if piece.id and block.id and piece.id != block.id:
        return False
    # A signature closes its block, and OpenRouter may give the next block the same index.
    return (
        not block.signature or piece.signature == block.signature or not (text or piece.signature)
    )


def echo(parts: Sequence[Reasoning], turn: wire.Message) -> None:
    """Copy reasoning onto an assistant message, in the fields that it arrived in."""
    chunks: list[wire.Part] = []
    for part in parts:
        kept = dict(part.replay.data) if part.replay else {}
        field = kept.pop("field", None)
        if field in _FIELDS:
            setattr(turn, field, (getattr(turn, field) or "") + part.text)
        elif field == "content":
            chunk = wire.Part(type="thinking", thinking=[wire.Part(type="text", text=part.text)])
            chunk.signature = kept.get("signature", chunk.signature)
            chunks.append(chunk)
        signed = structure(kept, wire.Message)
        turn.reasoning_opaque = signed.reasoning_opaque or turn.reasoning_opaque
        turn.extra_content = signed.extra_content or turn.extra_content
        if signed.reasoning_details:
            turn.reasoning_details = [*(turn.reasoning_details or ()), *signed.reasoning_details]
    if chunks:
        said = turn.content or []
        rest = [wire.Part(type="text", text=said)] if isinstance(said, str) else said
        turn.content = chunks + rest
