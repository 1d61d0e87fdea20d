"""How each provider writes a batch's status, a list of batches, and a result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from toolwire.runtime.jsonio import JsonObject

if TYPE_CHECKING:
    from toolwire.testing.batches import StoredBatch

_DAY = 24 * 3600
_FAILURE = "The script asked for this batch to fail."
_MISTRAL_ENDINGS = {"completed": "SUCCESS", "expired": "TIMEOUT_EXCEEDED"}
_GRPC_CODES = {400: 3, 401: 16, 403: 7, 404: 5, 429: 8, 503: 14}
_GRPC_INTERNAL = 13


def status(batch: StoredBatch, origin: str = "", *, inline: bool = False) -> JsonObject:
    """A batch as its provider reports it."""
    match batch.vendor:
        case "anthropic":
            return _anthropic(batch, origin)
        case "google":
            return _google(batch)
        case "mistral":
            return _mistral(batch, inline)
    return _openai(batch)


def page(vendor: str, batches: Sequence[StoredBatch], query: Mapping[str, str]) -> JsonObject:
    """The part of a list that `query` asks for."""
    size = _count(query.get("limit") or query.get("pageSize") or query.get("page_size"), 20)
    ids = [batch.id for batch in batches]
    after = query.get("after") or query.get("after_id") or query.get("pageToken")
    start = ids.index(after) + 1 if after in ids else _count(query.get("page"), 0) * size
    shown, has_more = ids[start : start + size], start + size < len(ids)
    data = [status(batch) for batch in batches[start : start + size]]
    if vendor == "google":
        return {"operations": data} | ({"nextPageToken": shown[-1]} if has_more and shown else {})
    if vendor == "mistral":
        return {"object": "list", "data": data, "total": len(ids)}
    ends = {"first_id": shown[0], "last_id": shown[-1]} if shown else {}
    return {"object": "list", "data": data, "has_more": has_more, **ends}


def result(batch: StoredBatch, id: str, reply: tuple[int, Any] | None) -> JsonObject | None:
    """The line for a reply's status and body, or for a request that was not run, if it has one."""
    if batch.vendor == "anthropic":
        return {"custom_id": id, "result": _anthropic_result(batch, reply)}
    if reply is None:
        if batch.vendor != "openai" or batch.ending != "expired":
            return None
        error = {"code": "batch_expired", "message": "The request was not run in time."}
        return {"id": f"req_{id}", "custom_id": id, "response": None, "error": error}
    code, body = reply
    if batch.vendor != "google":
        response = {"status_code": code, "request_id": f"req_{id}", "body": body}
        return {"id": f"req_{id}", "custom_id": id, "response": response, "error": None}
    named: JsonObject = {"key": id}
    if not batch.input_file:
        sent = batch.creation.json["batch"]["inputConfig"]["requests"]["requests"][int(id)]
        named = {"metadata": sent["metadata"]} if "metadata" in sent else {}
    if code < 400:
        return named | {"response": body}
    message = body.get("error", {}).get("message") if isinstance(body, dict) else body
    return named | {"error": {"code": _GRPC_CODES.get(code, _GRPC_INTERNAL), "message": message}}


def _openai(batch: StoredBatch) -> JsonObject:
    running = "cancelling" if batch.ending == "cancelled" else "in_progress"
    failed = batch.has_ended and batch.ending == "failed"
    problem = {"code": "scripted", "message": _FAILURE, "line": 1, "param": None}
    return {
        **_job(batch),
        "input_file_id": batch.input_file,
        "completion_window": "24h",
        "status": batch.ending if batch.has_ended else running,
        "output_file_id": batch.output_file,
        "error_file_id": batch.error_file,
        "errors": {"object": "list", "data": [problem]} if failed else None,
        "request_counts": {
            "total": len(batch.requests),
            "completed": len(batch.results) - batch.failures,
            "failed": batch.failures,
        },
    }


def _mistral(batch: StoredBatch, inline: bool) -> JsonObject:
    running = "CANCELLATION_REQUESTED" if batch.ending == "cancelled" else "RUNNING"
    ending = _MISTRAL_ENDINGS.get(batch.ending, batch.ending.upper())
    return {
        **_job(batch),
        "model": batch.creation.json["model"],
        "input_files": [batch.input_file] if batch.input_file else [],
        "status": ending if batch.has_ended else running,
        "output_file": batch.output_file,
        "error_file": batch.error_file,
        "outputs": batch.results if inline and batch.has_ended else None,
        "errors": [{"message": _FAILURE}] if batch.has_ended and ending == "FAILED" else [],
        "total_requests": len(batch.requests),
        "completed_requests": len(batch.results),
        "succeeded_requests": len(batch.results) - batch.failures,
        "failed_requests": batch.failures,
    }


def _job(batch: StoredBatch) -> JsonObject:
    return {
        "id": batch.id,
        "object": "batch",
        "endpoint": batch.creation.json["endpoint"],
        "metadata": batch.creation.json.get("metadata"),
        "created_at": int(batch.created_at),
    }


def _anthropic(batch: StoredBatch, origin: str) -> JsonObject:
    kinds = [line["result"]["type"] for line in batch.results]
    counts = {kind: kinds.count(kind) for kind in ("succeeded", "errored", "canceled", "expired")}
    running = "canceling" if batch.ending == "cancelled" else "in_progress"
    results_url = f"{origin}{batch.creation.path}/{batch.id}/results"
    return {
        "id": batch.id,
        "type": "message_batch",
        "processing_status": "ended" if batch.has_ended else running,
        "request_counts": {"processing": len(batch.requests) - len(kinds), **counts},
        "created_at": _timestamp(batch.created_at),
        "expires_at": _timestamp(batch.created_at + _DAY),
        "results_url": results_url if batch.has_ended else None,
    }


def _anthropic_result(batch: StoredBatch, reply: tuple[int, Any] | None) -> JsonObject:
    if reply is None and batch.ending == "failed":  # There, only single requests can fail.
        reply = 500, {"type": "error", "error": {"type": "api_error", "message": _FAILURE}}
    if reply is None:
        return {"type": "canceled" if batch.ending == "cancelled" else "expired"}
    code, body = reply
    return (
        {"type": "succeeded", "message": body} if code < 400 else {"type": "errored", "error": body}
    )


def _google(batch: StoredBatch) -> JsonObject:
    ending = "SUCCEEDED" if batch.ending == "completed" else batch.ending.upper()
    metadata = {
        "name": f"batches/{batch.id}",
        "model": "models/" + batch.creation.path.rpartition("/")[2].partition(":")[0],
        "displayName": batch.creation.json["batch"].get("displayName", ""),
        "state": f"BATCH_STATE_{ending if batch.has_ended else 'RUNNING'}",
        "createTime": _timestamp(batch.created_at),
        "batchStats": {"requestCount": str(len(batch.requests))},
    }
    operation: JsonObject = {"name": metadata["name"], "metadata": metadata}
    if batch.has_ended:
        operation["done"] = True
    if batch.has_ended and ending == "FAILED":
        operation["error"] = {"code": _GRPC_INTERNAL, "message": _FAILURE}
    if batch.output_file:
        operation["response"] = metadata["output"] = {"responsesFile": batch.output_file}
    elif batch.results:
        inlined = {"inlinedResponses": {"inlinedResponses": batch.results}}
        operation["response"] = metadata["output"] = inlined
    return operation


def _count(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() else default


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
