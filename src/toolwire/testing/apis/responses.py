"""A `Reply` as OpenAI's Responses API writes it."""

import time
from collections.abc import Iterator, Sequence

from toolwire.core.response import Usage
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.script import Call, ReceivedRequest, Reply

# The settings that a response echoes, with their defaults.
_ECHOED: JsonObject = {
    "model": "scripted",
    "background": False,
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "reasoning": {"effort": None, "summary": None},
    "store": True,
    "temperature": 1.0,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "top_p": 1.0,
    "truncation": "disabled",
}
_INCOMPLETE = {"stop": None, "tool_calls": None, "length": "max_output_tokens"}


def body(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """The finished response."""
    asked = request.json
    tools = asked.get("tools") or []
    offered = dict(_by_full_name(tools))
    output = [_reasoning(reply, serial)] if reply.reasoning else []
    if reply.text or reply.refusal or not (reply.calls or reply.reasoning):
        output.append(_message(reply, serial))
    for index, call in enumerate(reply.calls):
        output.append(_call(call, f"{serial}_{index}", offered.get(call.name, {})))
    reason = _INCOMPLETE.get(reply.finish_reason, reply.finish_reason)
    if reason:
        output[-1]["status"] = "incomplete"
    return {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "incomplete" if reason else "completed",
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        **{key: value if asked.get(key) is None else asked[key] for key, value in _ECHOED.items()},
        "tools": [{"strict": None, **t} if t.get("type") == "function" else t for t in tools],
        "output": output,
        "usage": _usage(reply.usage_for(request)) | reply.reported_cost,
    }


def unfinished(response: JsonObject, status: str) -> JsonObject:
    """A response as it looks before it has any output."""
    rest = {key: value for key, value in response.items() if key != "usage"}
    return {**rest, "status": status, "incomplete_details": None, "output": []}


def events(reply: Reply, response: JsonObject) -> list[JsonObject]:
    """The stream that builds `response`."""
    stream = _events(reply, response)
    return [{**event, "sequence_number": number} for number, event in enumerate(stream)]


def _reasoning(reply: Reply, serial: int) -> JsonObject:
    return {
        "id": f"rs_{serial}",
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": "".join(reply.reasoning)}],
        "encrypted_content": f"encrypted-{serial}",
    }


def _message(reply: Reply, serial: int) -> JsonObject:
    content: list[JsonObject] = []
    if reply.text or not reply.refusal:
        text = "".join(reply.text)
        content.append({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
    if reply.refusal:
        content.append({"type": "refusal", "refusal": "".join(reply.refusal)})
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "phase": "commentary" if reply.calls else "final_answer",
        "content": content,
    }


def _by_full_name(tools: list[JsonObject]) -> Iterator[tuple[str, JsonObject]]:
    """The tools under the names that a script uses on every protocol: `namespace_name`."""
    for tool in tools:
        if tool.get("type") != "namespace":
            yield str(tool.get("name")), tool
            continue
        for member in tool.get("tools") or ():
            name = f"{tool.get('name')}_{member.get('name')}"
            yield name, member | {"namespace": tool.get("name")}


def _call(call: Call, suffix: str, tool: JsonObject) -> JsonObject:
    freeform = tool.get("type") == "custom"
    return {
        "id": f"ctc_{suffix}" if freeform else f"fc_{suffix}",
        "type": "custom_tool_call" if freeform else "function_call",
        "status": "completed",
        "call_id": call.id or f"call_{suffix}",
        "name": tool.get("name", call.name),
        **({"namespace": tool["namespace"]} if "namespace" in tool else {}),
        "input" if freeform else "arguments": call.raw_arguments,
    }


def _usage(usage: Usage) -> JsonObject:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cache_read_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


def _events(reply: Reply, response: JsonObject) -> Iterator[JsonObject]:
    first = "queued" if response["background"] else "in_progress"
    yield {"type": "response.created", "response": unfinished(response, first)}
    if response["background"]:
        yield {"type": "response.queued", "response": unfinished(response, "queued")}
    yield {"type": "response.in_progress", "response": unfinished(response, "in_progress")}
    calls = iter(reply.calls)
    for index, item in enumerate(response["output"]):
        if item["type"] == "reasoning":
            # Only the finished item's encrypted content can be replayed.
            empty: JsonObject = {"summary": [], "encrypted_content": "partial"}
            inner = _reasoning_events(item, reply.reasoning)
        elif item["type"] == "message":
            empty = {"content": [], "status": "in_progress"}
            inner = _message_events(item, reply)
        else:
            empty = {"input" if "input" in item else "arguments": "", "status": "in_progress"}
            inner = _call_events(item, next(calls).deltas)
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        for kind, fields in inner:
            yield {
                "type": f"response.{kind}",
                "item_id": item["id"],
                "output_index": index,
            } | fields
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _reasoning_events(item: JsonObject, deltas: Sequence[str]) -> Iterator[tuple[str, JsonObject]]:
    [part] = item["summary"]
    yield "reasoning_summary_part.added", {"summary_index": 0, "part": part | {"text": ""}}
    for delta in deltas:
        yield "reasoning_summary_text.delta", {"summary_index": 0, "delta": delta}
    yield "reasoning_summary_text.done", {"summary_index": 0, "text": part["text"]}
    yield "reasoning_summary_part.done", {"summary_index": 0, "part": part}


def _message_events(item: JsonObject, reply: Reply) -> Iterator[tuple[str, JsonObject]]:
    for index, part in enumerate(item["content"]):
        kind = part["type"]
        key, deltas = ("refusal", reply.refusal) if kind == "refusal" else ("text", reply.text)
        common: JsonObject = {"content_index": index} | ({"logprobs": []} if key == "text" else {})
        yield "content_part.added", {"content_index": index, "part": part | {key: ""}}
        for delta in deltas:
            yield f"{kind}.delta", {**common, "delta": delta}
        yield f"{kind}.done", {**common, key: part[key]}
        yield "content_part.done", {"content_index": index, "part": part}


def _call_events(item: JsonObject, deltas: Sequence[str]) -> Iterator[tuple[str, JsonObject]]:
    if "input" in item:
        kind, whole = "custom_tool_call_input", {"input": item["input"]}
    else:
        kind, whole = "function_call_arguments", {key: item[key] for key in ("name", "arguments")}
    for delta in deltas:
        yield f"{kind}.delta", {"delta": delta}
    yield f"{kind}.done", whole
