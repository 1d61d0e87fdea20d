"""Responses' other operations: counting tokens, compacting, and background responses."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from attrs import evolve

from toolwire.core.compaction import Compacted, is_compaction
from toolwire.core.response import Response
from toolwire.errors import DecodeError, OutputError, RequestError
from toolwire.protocols.importing import from_wire
from toolwire.protocols.operation import Operation, ReadReply, narrowed
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import openai_responses as wire


def count_tokens(target: Target, body: JsonObject) -> Operation[int]:
    """Count the input of a chat call's `body`."""
    return Operation(
        "/responses/input_tokens",
        narrowed(body, wire.CreateResponse, wire.CountTokens),
        lambda data, _: structure(data, wire.TokenCount).input_tokens,
    )


def compact(target: Target, body: JsonObject, read: ReadReply) -> Operation[Compacted]:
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
        return Compacted(messages, [evolve(response, model=target.model)], native=True)

    return Operation("/responses/compact", narrowed(body, wire.CreateResponse, wire.Compact), parse)


def retrieve(response_id: str, read: ReadReply) -> Operation[Response[Any]]:
    """Fetch a stored or background response."""
    return Operation(stored_path(response_id), None, read, method="GET")


def cancel(response_id: str, read: ReadReply) -> Operation[Response[Any]]:
    """Stop a background response."""
    return Operation(f"{stored_path(response_id)}/cancel", None, read)


def stored_path(response_id: str) -> str:
    """The path of a response that the provider keeps."""
    if not isinstance(response_id, str) or not response_id.strip("."):
        raise RequestError("A response's id is a string such as response.id.")
    return "/responses/" + quote(response_id, safe="", errors="replace")
