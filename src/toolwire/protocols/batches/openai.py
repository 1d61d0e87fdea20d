"""OpenAI's Batch API, for Responses and Chat."""

from collections.abc import Iterable
from typing import Any

from toolwire.errors import DecodeError
from toolwire.protocols.batches import LABEL, Page, Result, Status, not_run, segment, with_body
from toolwire.protocols.operation import Operation
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.failures import provider_error
from toolwire.wire import batches as wire

MAX_REQUESTS = 50_000
MAX_BYTES = 200_000_000
MAX_INLINE = (0, 0)

_ENDPOINTS = {"responses": "/v1/responses", "chat": "/v1/chat/completions"}
_ENDINGS = ("completed", "failed", "expired", "cancelled")
_MAX_PROBLEMS = 3


def body(body: JsonObject) -> JsonObject:
    """A model call's body goes unchanged."""
    return body


def line(target: Target, id: str, body: bytes, inline: bool) -> bytes:
    """One line of the input file."""
    return with_body(wire.OpenAILine(custom_id=id, url=_ENDPOINTS[target.protocol]), "body", body)


def create(target: Target, label: str, input: str | list[bytes]) -> Operation[Status]:
    """Submit an uploaded file."""
    assert isinstance(input, str)
    endpoint = _ENDPOINTS[target.protocol]
    created = wire.OpenAICreate(input_file_id=input, endpoint=endpoint, metadata={LABEL: label})
    return Operation("/batches", created, _parse)


def retrieve(id: str) -> Operation[Status]:
    """Ask how a batch is doing."""
    return Operation(f"/batches/{segment(id)}", None, _parse, method="GET")


def cancel(id: str) -> Operation[object]:
    """Have a batch stop, which may take ten minutes."""
    return Operation(f"/batches/{segment(id)}/cancel", None, _parse)


def page(query: dict[str, str]) -> Operation[Page]:
    """List batches, the newest first."""

    def parse(data: Any, _: object) -> Page:
        listed = structure(data, wire.OpenAIPage)
        after = {"after": listed.data[-1].id} if listed.has_more and listed.data else None
        return Page([*map(_status, listed.data)], after)

    return Operation("/batches", None, parse, method="GET", query={"limit": "100", **query})


def result(data: Any) -> Result:
    """Read a line of the output file or of the error file."""
    read = structure(data, wire.OpenAIResult)
    status = (read.response and read.response.status_code) or 200
    reply = (read.response and read.response.body) or None
    if status >= 400:
        return Result(
            read.custom_id, error=provider_error(reply or {"error": read.error or None}, status)
        )
    if read.error:
        error = provider_error({"error": read.error})
        if error.code in ("batch_expired", "batch_cancelled"):
            error = not_run(error.code.removeprefix("batch_"))
        error.should_retry = True  # With no status, the request was not judged.
        return Result(read.custom_id, error=error)
    if reply is None:
        raise DecodeError("A batch's result has neither a reply nor an error.")
    return Result(read.custom_id, reply)


def describe(problems: Iterable[wire.Problem]) -> str:
    """The first few reasons why a batch failed."""
    texts = [f"Line {p.line}: {p.message}" if p.line else p.message for p in problems if p.message]
    return " ".join(texts[:_MAX_PROBLEMS])


def _parse(data: Any, _: object) -> Status:
    return _status(structure(data, wire.OpenAIBatch))


def _status(batch: wire.OpenAIBatch) -> Status:
    return Status(
        id=batch.id,
        ending=batch.status if batch.status in _ENDINGS else None,
        label=(batch.metadata or {}).get(LABEL),
        created=batch.created_at or None,
        problem=describe((batch.errors and batch.errors.data) or ()),
        files=[file for file in (batch.output_file_id, batch.error_file_id) if file],
    )
