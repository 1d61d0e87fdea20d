"""One reply in Messages, streamed and plain: reasoning, non-ASCII text, two calls and usage."""

import json

from toolwire.providers import Anthropic


def model_for(url):
    return Anthropic(api_key="test-key", base_url=url).model("claude-sonnet-4-5")


def frame(event):
    text = f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n"
    return text.encode("utf-8", "backslashreplace")


def begin(**message):
    opening = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    return {"type": "message_start", "message": {**opening, "content": [], **message}}


def start(index, kind, **fields):
    content = {"type": kind, **fields}
    return {"type": "content_block_start", "index": index, "content_block": content}


def delta(index, kind, **fields):
    content = {"type": f"{kind}_delta", **fields}
    return {"type": "content_block_delta", "index": index, "delta": content}


def stop(index, **fields):
    return {"type": "content_block_stop", "index": index, **fields}


def end(reason="end_turn", usage=None, **fields):
    ending = {"type": "message_delta", "delta": {"stop_reason": reason, **fields}, "usage": usage}
    return [ending, {"type": "message_stop"}]


_READ = {"input_tokens": 21, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 40}
_WRITTEN = {"output_tokens": 57, "output_tokens_details": {"thinking_tokens": 9}}

EVENTS: list[bytes] = [
    frame(event)
    for event in [
        begin(usage={**_READ, "output_tokens": 1}),
        {"type": "ping"},
        start(0, "thinking", thinking="", signature=""),
        delta(0, "thinking", thinking="Two cities, "),
        delta(0, "thinking", thinking="so two calls."),
        delta(0, "signature", signature="c2lnbmVk"),
        stop(0),
        start(1, "text", text=""),
        delta(1, "text", text="Checking Zürich "),
        delta(1, "text", text="and 東京 🌦"),
        stop(1),
        start(2, "tool_use", id="toolu_1", name="weather", input={}),
        delta(2, "input_json", partial_json=""),
        delta(2, "input_json", partial_json='{"city":"Zü'),
        delta(2, "input_json", partial_json='rich"}'),
        stop(2),
        start(3, "tool_use", id="toolu_2", name="weather", input={}),
        delta(3, "input_json", partial_json='{"city":"東京",'),
        delta(3, "input_json", partial_json='"days":2}'),
        stop(3),
        *end("tool_use", _WRITTEN),
    ]
]

CONTENT = [
    {"type": "thinking", "thinking": "Two cities, so two calls.", "signature": "c2lnbmVk"},
    {"type": "text", "text": "Checking Zürich and 東京 🌦"},
    {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Zürich"}},
    {"type": "tool_use", "id": "toolu_2", "name": "weather", "input": {"city": "東京", "days": 2}},
]

PLAIN: bytes = json.dumps(
    begin(content=CONTENT, stop_reason="tool_use", usage=_READ | _WRITTEN)["message"],
    ensure_ascii=False,
).encode()
