"""Messages' other operations: counting tokens, and compacting."""

from collections.abc import Mapping
from typing import Any

from toolwire.core.compaction import Compacted, is_compaction, summary_in
from toolwire.errors import OutputError
from toolwire.protocols.messages import Quirk
from toolwire.protocols.messages.betas import compacts_in_band
from toolwire.protocols.messages.request import path_of
from toolwire.protocols.operation import Operation, ReadReply, narrowed
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import anthropic_messages as wire

COMPACTION_FIELDS: JsonObject = {"compaction": {"type": "summarize"}}
"""What turns a chat call into a compaction."""


def count_tokens(target: Target, body: JsonObject) -> Operation[int]:
    """Count the input of a chat call's `body`."""
    on_vertex = Quirk.VERTEX in target.quirks
    return Operation(
        "/models/count-tokens:rawPredict" if on_vertex else "/messages/count_tokens",
        narrowed({"model": target.model, **body}, wire.CreateMessage, wire.CountTokens),
        lambda data, _: structure(data, wire.TokenCount).input_tokens,
    )


def compact(target: Target, body: JsonObject, read: ReadReply) -> Operation[Compacted] | None:
    """Send a `body` that has `COMPACTION_FIELDS`. One signed block replaces the messages.

    Gives `None` for a conversation that is compacted in-band: the API refuses the two together.
    """
    contents = (turn["content"] for turn in body["messages"] if turn["role"] == "assistant")
    blocks = (block for content in contents for block in content if _is_block(block))
    if compacts_in_band(body) or not all(block.get("signature") for block in blocks):
        return None

    def parse(data: Any, headers: Mapping[str, str]) -> Compacted:
        response = read(data, headers)
        blocks = filter(is_compaction, response.message.parts)
        if not any(map(summary_in, blocks)):
            raise OutputError("The provider's compaction failed, and has no summary.", response)
        return Compacted([response.message], [response], native=True)

    # The API refuses edits of the context beside a compaction.
    rest = {key: value for key, value in body.items() if key != "context_management"}
    return Operation(path_of(target, stream=False), wire.MessagesOptions(extra=rest), parse)


def _is_block(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") == "compaction"
