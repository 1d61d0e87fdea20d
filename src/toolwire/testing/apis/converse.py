"""A `Reply` as Amazon Bedrock's Converse API writes it."""

from collections.abc import Iterator

from toolwire.core.response import Usage
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis.framing import arguments_of, signature
from toolwire.testing.script import ReceivedRequest, Reply

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}


def body(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """The finished response. A refusal is a guardrail's, whose message is sent as the text."""
    content: list[JsonObject] = []
    if reply.reasoning:
        shown = {"text": "".join(reply.reasoning), "signature": signature(serial)}
        content.append({"reasoningContent": {"reasoningText": shown}})
    if reply.text or reply.refusal:
        content.append({"text": "".join(reply.text + reply.refusal)})
    for index, call in enumerate(reply.calls):
        use = {"toolUseId": call.id or f"tooluse_{serial}_{index}", "name": call.name}
        # Only a stream can carry arguments that are not JSON.
        content.append({"toolUse": {**use, "input": arguments_of(call) or {}}})
    reason = _STOP_REASONS.get(reply.finish_reason, reply.finish_reason)
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "guardrail_intervened" if reply.refusal else reason,
        "usage": _usage(reply.usage_for(request)),
        "metrics": {"latencyMs": 0},
    }


def events(reply: Reply, response: JsonObject) -> list[tuple[str, JsonObject]]:
    """The stream that builds `response`, as each event's name and payload."""
    return [
        ("messageStart", {"role": "assistant"}),
        *_block_events(reply, response["output"]["message"]["content"]),
        ("messageStop", {"stopReason": response["stopReason"]}),
        ("metadata", {key: response[key] for key in ("usage", "metrics")}),
    ]


def _usage(usage: Usage) -> JsonObject:
    return {
        "inputTokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "cacheReadInputTokens": usage.cache_read_tokens,
        "cacheWriteInputTokens": usage.cache_write_tokens,
        "outputTokens": usage.output_tokens,
        "totalTokens": usage.input_tokens + usage.output_tokens,
    }


def _block_events(reply: Reply, blocks: list[JsonObject]) -> Iterator[tuple[str, JsonObject]]:
    """Only a tool call has a start event."""
    calls = iter(reply.calls)
    for index, block in enumerate(blocks):
        place = {"contentBlockIndex": index}
        deltas: list[JsonObject]
        if use := block.get("toolUse"):
            start = {key: use[key] for key in ("toolUseId", "name")}
            yield "contentBlockStart", {**place, "start": {"toolUse": start}}
            deltas = [{"toolUse": {"input": text}} for text in next(calls).deltas]
        elif reasoning := block.get("reasoningContent"):
            pieces = [{"text": text} for text in reply.reasoning]
            pieces.append({"signature": reasoning["reasoningText"]["signature"]})
            deltas = [{"reasoningContent": piece} for piece in pieces]
        else:
            deltas = [{"text": text} for text in reply.text + reply.refusal]
        yield from (("contentBlockDelta", {**place, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", place
