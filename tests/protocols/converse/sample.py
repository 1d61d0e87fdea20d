"""One rich reply, streamed and plain, and the framing that the other tests build theirs with."""

import json
import struct
import zlib

from toolwire.providers import Bedrock

CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def model_for(url, id=CLAUDE):
    return Bedrock(api_key="dummy", base_url=url).model(id)


def header(name, value):
    return struct.pack(
        f">B{len(name)}sBH{len(value)}s", len(name), name.encode(), 7, len(value), value.encode()
    )


def prelude(total, header_bytes):
    lengths = struct.pack(">II", total, header_bytes)
    return lengths + zlib.crc32(lengths).to_bytes(4)


def frame(headers, payload=b""):
    message = prelude(16 + len(headers) + len(payload), len(headers)) + headers + payload
    return message + zlib.crc32(message).to_bytes(4)


def event(name, **payload):
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    packed = b"".join(header(*pair) for pair in headers.items())
    # Bedrock pads each payload with a member named `p`.
    return frame(packed, json.dumps({**payload, "p": "abcdef"}, ensure_ascii=False).encode())


def start(index, **content):
    return event("contentBlockStart", contentBlockIndex=index, start=content)


def delta(index, **content):
    return event("contentBlockDelta", contentBlockIndex=index, delta=content)


def stop(index):
    return event("contentBlockStop", contentBlockIndex=index)


USAGE = {
    "inputTokens": 12,
    "outputTokens": 34,
    "totalTokens": 166,
    "cacheReadInputTokens": 100,
    "cacheWriteInputTokens": 20,
}
WEATHER = {"toolUseId": "tooluse_one", "name": "weather"}
CLOCK = {"toolUseId": "tooluse_two", "name": "clock"}

EVENTS: list[bytes] = [
    event("messageStart", role="assistant"),
    delta(0, reasoningContent={"text": "Two things "}),
    delta(0, reasoningContent={"text": "to look up."}),
    delta(0, reasoningContent={"signature": "c2lnbmVk"}),
    stop(0),
    delta(1, text="Checking Zürich "),
    delta(1, text="and 東京 🌦"),
    stop(1),
    start(2, toolUse=WEATHER),
    delta(2, toolUse={"input": '{"city":"Zü'}),
    delta(2, toolUse={"input": 'rich","days":2}'}),
    stop(2),
    start(3, toolUse=CLOCK),
    delta(3, toolUse={"input": '{"city":"東京"}'}),
    stop(3),
    event("messageStop", stopReason="tool_use"),
    event("metadata", usage=USAGE, metrics={"latencyMs": 420}),
]

_THOUGHT = {"text": "Two things to look up.", "signature": "c2lnbmVk"}
CONTENT = [
    {"reasoningContent": {"reasoningText": _THOUGHT}},
    {"text": "Checking Zürich and 東京 🌦"},
    {"toolUse": {**WEATHER, "input": {"city": "Zürich", "days": 2}}},
    {"toolUse": {**CLOCK, "input": {"city": "東京"}}},
]
PLAIN: bytes = json.dumps(
    {
        "output": {"message": {"role": "assistant", "content": CONTENT}},
        "stopReason": "tool_use",
        "usage": USAGE,
        "metrics": {"latencyMs": 420},
    },
    ensure_ascii=False,
).encode()
