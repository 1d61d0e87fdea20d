"""One rich reply, streamed and plain: reasoning, text that is not ASCII, two calls and usage."""

import json

from toolwire.providers import OpenAI

HEAD = {"id": "chatcmpl-sample", "created": 1, "model": "gpt-5.5"}
USAGE = {
    "prompt_tokens": 120,
    "completion_tokens": 45,
    "total_tokens": 165,
    "prompt_tokens_details": {"cached_tokens": 64},
    "completion_tokens_details": {"reasoning_tokens": 12},
}
DONE = b"data: [DONE]\n\n"


def model_for(url):
    return OpenAI(api_key="dummy", base_url=url).chat("gpt-5.5")


def _event(choices, usage=None):
    chunk = {**HEAD, "object": "chat.completion.chunk", "choices": choices, "usage": usage}
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def _delta(finish=None, **delta):
    return _event([{"index": 0, "delta": delta, "finish_reason": finish}])


def _call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _more(index, arguments):
    return _delta(tool_calls=[{"index": index, "function": {"arguments": arguments}}])


EVENTS = [
    _delta(role="assistant", content=""),
    _delta(reasoning_content="Two cities, "),
    _delta(reasoning_content="so two calls."),
    _delta(content="Voilà: Zürich "),
    _delta(content="and 東京 🌦."),
    _delta(tool_calls=[{"index": 0, **_call("call_a", "weather", "")}]),
    _more(0, '{"city":'),
    _more(0, '"Zürich"}'),
    _delta(tool_calls=[{"index": 1, **_call("call_b", "weather", "")}]),
    _more(1, '{"city":"東京",'),
    _more(1, '"days":2}'),
    _delta("tool_calls"),
    _event([], USAGE),
    DONE,
]

_MESSAGE = {
    "role": "assistant",
    "reasoning_content": "Two cities, so two calls.",
    "content": "Voilà: Zürich and 東京 🌦.",
    "tool_calls": [
        _call("call_a", "weather", '{"city":"Zürich"}'),
        _call("call_b", "weather", '{"city":"東京","days":2}'),
    ],
}
PLAIN = json.dumps(
    {
        **HEAD,
        "object": "chat.completion",
        "choices": [{"index": 0, "message": _MESSAGE, "finish_reason": "tool_calls"}],
        "usage": USAGE,
    },
    ensure_ascii=False,
).encode()
