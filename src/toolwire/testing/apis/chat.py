"""A `Reply` as OpenAI's Chat Completions API writes it, with DeepSeek's field for reasoning."""

import time
from collections.abc import Iterator

from toolwire.core.response import Usage
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.script import Call, ReceivedRequest, Reply


def body(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """The finished completion."""
    tools = request.json.get("tools") or []
    freeform = {tool["custom"].get("name") for tool in tools if tool.get("type") == "custom"}
    message: JsonObject = {
        "role": "assistant",
        "content": "".join(reply.text) or (None if reply.calls or reply.refusal else ""),
        "refusal": "".join(reply.refusal) or None,
        "annotations": [],
    }
    if reply.reasoning:
        message["reasoning_content"] = "".join(reply.reasoning)
    if reply.calls:
        message["tool_calls"] = [
            _call(call, f"{serial}_{index}", call.name in freeform)
            for index, call in enumerate(reply.calls)
        ]
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.json.get("model", "scripted"),
        "choices": [_choice("message", message, reply.finish_reason)],
        "usage": _usage(reply.usage_for(request)) | reply.reported_cost,
    }


def events(reply: Reply, completion: JsonObject, request: ReceivedRequest) -> list[JsonObject]:
    """The chunks that build `completion`. Usage is sent only if it was asked for."""
    head = {key: completion[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    deltas = _deltas(reply, completion["choices"][0]["message"])
    choices = [*(_choice("delta", d) for d in deltas), _choice("delta", {}, reply.finish_reason)]
    chunks = [{**head, "choices": [choice]} for choice in choices]
    if (request.json.get("stream_options") or {}).get("include_usage"):
        chunks.append({**head, "choices": [], "usage": completion["usage"]})
    return chunks


def _choice(key: str, value: JsonObject, finish: str | None = None) -> JsonObject:
    return {"index": 0, key: value, "logprobs": None, "finish_reason": finish}


def _call(call: Call, suffix: str, freeform: bool) -> JsonObject:
    kind, key = ("custom", "input") if freeform else ("function", "arguments")
    written = {"name": call.name, key: call.raw_arguments}
    return {"id": call.id or f"call_{suffix}", "type": kind, kind: written}


def _usage(usage: Usage) -> JsonObject:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def _deltas(reply: Reply, message: JsonObject) -> Iterator[JsonObject]:
    content = None if message["content"] is None else ""
    yield {"role": "assistant", "content": content, "refusal": None}
    yield from ({"reasoning_content": delta} for delta in reply.reasoning)
    yield from ({"content": delta} for delta in reply.text)
    yield from ({"refusal": delta} for delta in reply.refusal)
    for index, call in enumerate(message.get("tool_calls", ())):
        kind = call["type"]
        key = "input" if kind == "custom" else "arguments"
        yield {"tool_calls": [{"index": index, **call, kind: call[kind] | {key: ""}}]}
        for delta in reply.calls[index].deltas:
            yield {"tool_calls": [{"index": index, kind: {key: delta}}]}
