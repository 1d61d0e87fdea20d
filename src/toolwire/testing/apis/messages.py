"""A `Reply` as Anthropic's Messages API writes it."""

from collections.abc import Iterator

from toolwire.core.response import Usage
from toolwire.errors import DecodeError
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.script import Call, ReceivedRequest, Reply

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_ONLY_AT_THE_START = ("cache_creation", "service_tier", "inference_geo")  # Of a stream's usage.


def body(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """The finished message. A refusal is sent as the stop reason, with text in `stop_details`."""
    content: list[JsonObject] = []
    if reply.reasoning:
        thinking = "".join(reply.reasoning)
        content.append({"type": "thinking", "thinking": thinking, "signature": f"signed-{serial}"})
    if reply.text:
        content.append({"type": "text", "text": "".join(reply.text), "citations": None})
    content += [_call(call, f"{serial}_{index}") for index, call in enumerate(reply.calls)]
    reason = _STOP_REASONS.get(reply.finish_reason, reply.finish_reason)
    details = {"type": "refusal", "category": None, "explanation": "".join(reply.refusal)}
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": request.json.get("model", "scripted"),
        "content": content,
        "container": None,
        "stop_reason": "refusal" if reply.refusal else reason,
        "stop_sequence": None,
        "stop_details": details if reply.refusal else None,
        "usage": _usage(reply.usage_for(request)),
    }


def events(reply: Reply, message: JsonObject) -> list[JsonObject]:
    """The stream that builds `message`."""
    ending = {k: message[k] for k in ("stop_reason", "stop_sequence", "stop_details", "container")}
    usage = message["usage"]
    so_far = usage | {
        "output_tokens": min(1, usage["output_tokens"]),
        "output_tokens_details": None,
    }
    so_far.pop("iterations", None)
    start: JsonObject = message | dict.fromkeys(ending) | {"content": [], "usage": so_far}
    counts = {key: value for key, value in usage.items() if key not in _ONLY_AT_THE_START}
    return [
        {"type": "message_start", "message": start},
        {"type": "ping"},
        *_block_events(reply, message["content"]),
        {"type": "message_delta", "delta": ending, "usage": counts},
        {"type": "message_stop"},
    ]


def _call(call: Call, suffix: str) -> JsonObject:
    try:
        arguments = jsonio.loads(call.raw_arguments)
    except DecodeError:
        arguments = {}  # Only a stream can carry arguments that are not JSON.
    return {
        "type": "tool_use",
        "id": call.id or f"toolu_{suffix}",
        "name": call.name,
        "input": arguments,
        "caller": {"type": "direct"},
    }


def _usage(usage: Usage) -> JsonObject:
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_creation": None,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        "server_tool_use": None,
        "service_tier": "standard",
        "inference_geo": None,
    }


def _block_events(reply: Reply, blocks: list[JsonObject]) -> Iterator[JsonObject]:
    calls = iter(reply.calls)
    for index, block in enumerate(blocks):
        if block["type"] == "thinking":
            empty: JsonObject = {"thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": text} for text in reply.reasoning]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        elif block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": text} for text in reply.text]
        elif block["type"] == "compaction":
            empty = {"content": None}
            deltas = [{"type": "compaction_delta", "content": block["content"]}]
        else:
            empty = {"input": {}}
            pieces = ["", *next(calls).deltas]
            deltas = [{"type": "input_json_delta", "partial_json": text} for text in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
