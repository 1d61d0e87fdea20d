"""Anthropic's Message Batches. A batch has no label, so only its results show whose it is."""

from typing import Any

from toolwire.errors import DecodeError
from toolwire.protocols.batches import (
    Page,
    Result,
    Status,
    as_written,
    not_run,
    seconds,
    segment,
    with_body,
)
from toolwire.protocols.operation import Operation
from toolwire.protocols.target import Target
from toolwire.runtime import structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.failures import provider_error
from toolwire.wire import batches as wire

MAX_REQUESTS = 100_000
MAX_BYTES = 256_000_000
MAX_INLINE = (MAX_REQUESTS, MAX_BYTES)

_PATH = "/messages/batches"
# A result has only the error's type. Any other than these is the server's own failure.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


def body(body: JsonObject) -> JsonObject:
    """A model call's body goes unchanged."""
    return body


def line(target: Target, id: str, body: bytes, inline: bool) -> bytes:
    """One request of a batch."""
    return with_body(wire.AnthropicLine(custom_id=id), "params", body)


def create(target: Target, label: str, input: str | list[bytes]) -> Operation[Status]:
    """Submit requests."""
    assert isinstance(input, list)
    return Operation(_PATH, wire.AnthropicCreate(requests=as_written(input)), _parse)


def retrieve(id: str) -> Operation[Status]:
    """Ask how a batch is doing."""
    return Operation(f"{_PATH}/{segment(id)}", None, _parse, method="GET")


def cancel(id: str) -> Operation[object]:
    """Have a batch stop."""
    return Operation(f"{_PATH}/{segment(id)}/cancel", None, _parse)


def page(query: dict[str, str]) -> Operation[Page]:
    """List batches, the newest first."""

    def parse(data: Any, _: object) -> Page:
        listed = structure(data, wire.AnthropicPage)
        after = {"after_id": listed.data[-1].id} if listed.has_more and listed.data else None
        return Page([*map(_status, listed.data)], after)

    return Operation(_PATH, None, parse, method="GET", query={"limit": "100", **query})


def result(data: Any) -> Result:
    """Read a line of the results."""
    read = structure(data, wire.AnthropicResult)
    id, outcome = read.custom_id, read.result
    if outcome.type in ("canceled", "expired"):
        return Result(id, error=not_run("expired" if outcome.type == "expired" else "cancelled"))
    if outcome.error:
        kind = (outcome.error.error and outcome.error.error.type) or ""
        return Result(
            id, error=provider_error(unstructure(outcome.error), _STATUSES.get(kind, 500))
        )
    if not outcome.message:
        raise DecodeError("A batch's result has neither a reply nor an error.")
    return Result(id, outcome.message)


def _parse(data: Any, _: object) -> Status:
    return _status(structure(data, wire.AnthropicBatch))


def _status(batch: wire.AnthropicBatch) -> Status:
    return Status(
        id=batch.id,
        ending="completed" if batch.processing_status == "ended" else None,
        size=sum((batch.request_counts or {}).values()),
        created=seconds(batch.created_at),
        # Not `results_url`, which names Anthropic's own host even behind a proxy.
        results_path=f"{_PATH}/{segment(batch.id)}/results",
    )
