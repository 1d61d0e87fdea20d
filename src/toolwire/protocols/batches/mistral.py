"""Mistral's batch jobs. Their results have OpenAI's form."""

from typing import Any

from toolwire.protocols.batches import LABEL, Page, Status, as_written, openai, segment, with_body
from toolwire.protocols.operation import Operation
from toolwire.protocols.target import Target
from toolwire.runtime import structure
from toolwire.runtime.jsonio import JsonObject
from toolwire.wire import batches as wire

# These bounds are ours, for the memory that a batch takes while it is written.
MAX_REQUESTS = 100_000
MAX_BYTES = 200_000_000
MAX_INLINE = (100, 10_000_000)

_PAGE_SIZE = 100
_ENDINGS = {
    "SUCCESS": "completed",
    "FAILED": "failed",
    "TIMEOUT_EXCEEDED": "expired",
    "CANCELLED": "cancelled",
}

result = openai.result


def body(body: JsonObject) -> JsonObject:
    """The job names the model."""
    return {key: value for key, value in body.items() if key != "model"}


def line(target: Target, id: str, body: bytes, inline: bool) -> bytes:
    """One request of a job."""
    return with_body(wire.MistralLine(custom_id=id), "body", body)


def create(target: Target, label: str, input: str | list[bytes]) -> Operation[Status]:
    """Submit a file's id, or inline requests."""
    endpoint = "/v1/chat/completions"
    job = wire.MistralCreate(model=target.model, endpoint=endpoint, metadata={LABEL: label})
    if isinstance(input, str):
        job.input_files = [input]
    else:
        job.requests = as_written(input)
    return Operation("/batch/jobs", job, _parse)


def retrieve(id: str) -> Operation[Status]:
    """Ask how a job is doing."""
    return Operation(f"/batch/jobs/{segment(id)}", None, _parse, method="GET")


def cancel(id: str) -> Operation[object]:
    """Have a job stop."""
    return Operation(f"/batch/jobs/{segment(id)}/cancel", None, _parse)


def page(query: dict[str, str]) -> Operation[Page]:
    """List jobs, the newest first."""
    number = int(query.get("page", 0))

    def parse(data: Any, _: object) -> Page:
        listed = structure(data, wire.MistralPage)
        has_more = listed.data and (number + 1) * _PAGE_SIZE < listed.total
        later = {"page": str(number + 1)} if has_more else None
        return Page([*map(_status, listed.data or ())], later)

    query = {"page_size": str(_PAGE_SIZE), **query}
    return Operation("/batch/jobs", None, parse, method="GET", query=query)


def _parse(data: Any, _: object) -> Status:
    return _status(structure(data, wire.MistralBatch))


def _status(job: wire.MistralBatch) -> Status:
    return Status(
        id=job.id,
        ending=_ENDINGS.get(job.status),
        label=(job.metadata or {}).get(LABEL),
        created=job.created_at or None,
        problem=openai.describe(job.errors or ()),
        results=job.outputs or (),
        files=[file for file in (job.output_file, job.error_file) if file],
        inputs=job.input_files or (),
    )
