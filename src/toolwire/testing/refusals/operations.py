"""What the APIs refuse in a request to count tokens or to compact."""

from attrs import evolve

from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis.framing import Api
from toolwire.testing.apis.operations import Operation
from toolwire.testing.refusals.common import Errors, invalid, object_at
from toolwire.testing.script import ReceivedRequest

_COMPACTION_BETA = "compact-2026-09-04"

# The fields that each endpoint takes, as in the vendors' SDKs.
_FIELDS: dict[tuple[Api, Operation], str] = {
    ("responses", "count"): (
        "model input instructions previous_response_id conversation tools tool_choice "
        "parallel_tool_calls text reasoning truncation personality"
    ),
    ("responses", "compact"): (
        "model input instructions previous_response_id tools reasoning image service_tier "
        "safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention"
    ),
    ("messages", "count"): (
        "model messages system tools tool_choice thinking output_config output_format speed "
        "cache_control compaction context_management mcp_servers prefill resumption "
        "billing_policy anthropic_version"
    ),
    ("gemini", "count"): "model contents generateContentRequest",
    ("converse", "count"): "input",
}
_VERTEX_FIELDS = "model contents systemInstruction tools generationConfig"
_CONVERSE_FIELDS = "messages system toolConfig additionalModelRequestFields"


def check(api: Api, operation: Operation, request: ReceivedRequest) -> Errors:
    """The reasons to refuse a request, besides those that hold for its conversation."""
    if (api, operation) == ("messages", "compact"):
        yield from _compaction(request)
        return
    on_vertex = api == "gemini" and "/publishers/" in request.path
    yield from _unknown(request.json, _VERTEX_FIELDS if on_vertex else _FIELDS[api, operation])
    if api == "converse":
        yield from _unknown(object_at(request.json, "input", "converse"), _CONVERSE_FIELDS)


def conversation(api: Api, request: ReceivedRequest) -> ReceivedRequest:
    """`request`, with the chat call's body in place of any wrapper around it."""
    if api == "converse":
        return evolve(request, body=jsonio.dumps(object_at(request.json, "input", "converse")))
    inner = object_at(request.json, "generateContentRequest")
    return evolve(request, body=jsonio.dumps(inner)) if inner else request


def _unknown(body: JsonObject, fields: str) -> Errors:
    for name in body:
        if name not in fields.split():
            yield invalid(f"This endpoint has no field {name!r}.", name)


def _compaction(request: ReceivedRequest) -> Errors:
    body = request.json
    betas = [beta.strip() for beta in request.headers.get("anthropic-beta", "").split(",")]
    if _COMPACTION_BETA not in betas:
        yield invalid(f"compaction needs {_COMPACTION_BETA} in the anthropic-beta header.")
    for name in ("context_management", "stop_sequences"):
        if body.get(name):
            yield invalid(f"compaction cannot be combined with {name}.")
    if object_at(body, "output_config", "format"):
        yield invalid("compaction cannot be combined with an output format.")
