"""Batches of the Gemini API. Vertex has another API, which needs Cloud Storage."""

from typing import Any

from toolwire.errors import DecodeError
from toolwire.protocols.batches import Page, Result, Status, as_written, not_run, segment, with_body
from toolwire.protocols.gemini.request import resource
from toolwire.protocols.operation import Operation
from toolwire.protocols.target import Target
from toolwire.runtime import structure, unstructure
from toolwire.runtime.jsonio import JsonObject
from toolwire.runtime.transport.failures import provider_error
from toolwire.wire import batches as wire

# A file may have 2 GB. These bounds are ours, since a batch is written in memory.
MAX_REQUESTS = 100_000
MAX_BYTES = 200_000_000
# Inline requests may have 20 MB, and all their results come in one reply.
MAX_INLINE = (100, 19_000_000)

_ENDINGS = {
    "SUCCEEDED": "completed",
    "FAILED": "failed",
    "EXPIRED": "expired",
    "CANCELLED": "cancelled",
}
_GRPC_CANCELLED = 1
# A result's error has gRPC's code. Any other than these is the server's own failure.
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 11: 400, 16: 401}


def body(body: JsonObject) -> JsonObject:
    """A model call's body goes unchanged."""
    return body


def line(target: Target, id: str, body: bytes, inline: bool) -> bytes:
    """One request of a batch."""
    named = wire.GeminiLine(metadata=wire.GeminiKey(key=id)) if inline else wire.GeminiLine(key=id)
    return with_body(named, "request", body)


def create(target: Target, label: str, input: str | list[bytes]) -> Operation[Status]:
    """Submit a file's id, or inline requests."""
    if isinstance(input, str):
        source = wire.GeminiInput(file_name=input)
    else:
        source = wire.GeminiInput(requests=wire.GeminiRequests(requests=as_written(input)))
    created = wire.GeminiCreate(batch=wire.GeminiJob(display_name=label, input_config=source))
    return Operation(f"{resource(target)}:batchGenerateContent", created, _parse)


def retrieve(id: str) -> Operation[Status]:
    """Ask how a batch is doing."""
    return Operation(_path(id), None, _parse, method="GET")


def cancel(id: str) -> Operation[object]:
    """Have a batch stop. The reply is empty."""
    return Operation(f"{_path(id)}:cancel", None, lambda data, _: data)


def page(query: dict[str, str]) -> Operation[Page]:
    """List batches. Their order is not documented, so they are given no time."""

    def parse(data: Any, _: object) -> Page:
        listed = structure(data, wire.GeminiPage)
        later = {"pageToken": listed.next_page_token} if listed.next_page_token else None
        return Page([*map(_status, listed.operations or ())], later)

    return Operation("/batches", None, parse, method="GET", query={"pageSize": "100", **query})


def result(data: Any) -> Result:
    """Read an inline result, or a line of the results' file."""
    read = structure(data, wire.GeminiResult)
    id = read.key or (read.metadata and read.metadata.key)
    if not id or not (read.error or read.response):
        raise DecodeError("A batch's result lacks its key, or both a reply and an error.")
    if not read.error:
        return Result(id, read.response)
    code = read.error.code if isinstance(read.error.code, int) else 0
    if code == _GRPC_CANCELLED:
        return Result(id, error=not_run("cancelled"))
    status = code if 400 <= code < 600 else _STATUSES.get(code, 500)
    return Result(id, error=provider_error({"error": unstructure(read.error)}, status))


def _path(id: str) -> str:
    return f"/batches/{segment(id.removeprefix('batches/'))}"


def _parse(data: Any, _: object) -> Status:
    return _status(structure(data, wire.GeminiOperation))


def _status(operation: wire.GeminiOperation) -> Status:
    batch = operation.metadata or wire.GeminiBatch()
    output = batch.output or operation.response or wire.GeminiOutput()
    ending = _ENDINGS.get((batch.state or "").rpartition("_")[2])
    if operation.done and not ending:
        ending = "failed" if operation.error else "completed"
    return Status(
        id=operation.name,
        ending=ending,
        label=batch.display_name or None,
        problem=(operation.error and operation.error.message) or "",
        results=(output.inlined_responses and output.inlined_responses.inlined_responses) or (),
        files=[output.responses_file] if output.responses_file else (),
    )
