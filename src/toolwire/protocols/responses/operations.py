"""Responses' other operations: counting tokens, and compacting."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from toolwire.core.compaction import Compacted, is_compaction
from toolwire.errors import DecodeError, OutputError, RequestError
from toolwire.protocols.history.replay import with_replays
from toolwire.protocols.importing import from_wire
from toolwire.protocols.operation import Operation, ReadReply, narrowed
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import openai_responses as wire

COMPACTION_FIELDS: JsonObject = {}
"""Compaction has an endpoint of its own, and needs no field."""


def count_tokens(target: Target, body: JsonObject) -> Operation[int]:
    """Count the input of a chat call's `body`."""
    return Operation(
        "/responses/input_tokens",
        narrowed(body, wire.CreateResponse, wire.CountTokens),
        lambda data, _: structure(data, wire.TokenCount).input_tokens,
    )


def compact(target: Target, body: JsonObject, read: ReadReply) -> Operation[Compacted] | None:
    """Compact the input of a chat call's `body`. The whole output replaces it."""

    def parse(data: Any, headers: Mapping[str, str]) -> Compacted:
        output = structure(data, wire.Compacted).output
        response = read({**data, "output": []}, headers)
        try:
            messages = from_wire("responses", output, provider=target.provider).messages
        except RequestError as error:
            raise DecodeError(f"The compacted conversation cannot be read. {error}") from None
        if not any(is_compaction(part) for message in messages for part in message.parts):
            raise OutputError("The provider's reply has no compaction item.", response)
        tagged = [with_replays(message, account=target.account) for message in messages]
        return Compacted(tagged, [evolve(response, model=target.model)], native=True)

    return Operation("/responses/compact", narrowed(body, wire.CreateResponse, wire.Compact), parse)
