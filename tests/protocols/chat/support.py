"""Small builders of Chat Completions replies, and the check against OpenAI's document."""

import json

from tests.support.vendor import violations

DONE = "[DONE]"
COUNTS = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def sse(*payloads):
    """One framed event for each payload."""
    return [f"data: {p if p == DONE else json.dumps(p)}\n\n".encode() for p in payloads]


def delta(finish=None, **members):
    return {"id": "c1", "choices": [{"index": 0, "delta": members, "finish_reason": finish}]}


def streamed(*deltas, finish="stop"):
    """A stream of these deltas that ends in good order."""
    return sse(*(delta(**members) for members in deltas), delta(finish), DONE)


def plain(message, finish="stop", **members):
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return json.dumps({"id": "c1", "choices": [choice], **members})


def piece(name=None, arguments=None, **members):
    """A delta with one piece of a call."""
    function = {"name": name, "arguments": arguments}
    return {"tool_calls": [{"function": {k: v for k, v in function.items() if v}, **members}]}


def openai_violations(body):
    return violations("openai-2026-08-21.json", "CreateChatCompletionRequest", body)
