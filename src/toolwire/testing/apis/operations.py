"""What the APIs do besides answering: counting tokens, and compacting a conversation."""

import time
from typing import Literal, TypeAlias

from toolwire.core.response import Usage
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis import messages, responses
from toolwire.testing.apis.framing import COUNT_PATHS, Api, api_of, signature
from toolwire.testing.script import ReceivedRequest, Reply

Operation: TypeAlias = Literal["count", "compact"]


def operation_of(request: ReceivedRequest) -> Operation | None:
    """What `request` asks for, unless that is an answer."""
    if request.path.endswith(COUNT_PATHS):
        return "count"
    if request.path.endswith("/responses/compact"):
        return "compact"
    body = request.json if api_of(request.path) == "messages" else None
    return "compact" if isinstance(body, dict) and body.get("compaction") else None


def count(api: Api, request: ReceivedRequest) -> JsonObject:
    """A token count, by the estimate that a reply's default usage has."""
    tokens = Reply().usage_for(request).input_tokens
    match api:
        case "responses":
            return {"object": "response.input_tokens", "input_tokens": tokens}
        case "gemini":
            details = [{"modality": "TEXT", "tokenCount": tokens}]
            return {"totalTokens": tokens, "promptTokensDetails": details}
        case "converse":
            return {"inputTokens": tokens}
    return {"input_tokens": tokens}


def compacted_responses(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """The input's user messages, and one opaque item in place of everything else."""
    given = request.json.get("input") or []
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    said = [item["content"] for item in items if item.get("role") == "user"]
    output: list[JsonObject] = [
        {
            "id": f"msg_{serial}_{index}",
            "type": "message",
            "role": "user",
            "status": "completed",
            "content": [{"type": "input_text", "text": text}] if isinstance(text, str) else text,
        }
        for index, text in enumerate(said)
    ]
    sealed = {
        "id": f"cmp_{serial}",
        "type": "compaction",
        "encrypted_content": f"encrypted-{serial}",
    }
    return {
        "id": f"resp_{serial}",
        "object": "response.compaction",
        "created_at": int(time.time()),
        "output": [*output, sealed],
        "usage": responses.body(reply, request, serial)["usage"],
    }


def compacted_messages(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """A message of one signed block. A reply with no text gives the block of a failed summary."""
    block: JsonObject = {"type": "compaction", "content": "".join(reply.text) or None}
    if reply.text:
        block["signature"] = signature(serial)
    # A compaction's tokens are reported as an iteration, and not in the top-level counts.
    spent = messages.body(reply, request, serial)["usage"] | {"type": "compaction"}
    message = messages.body(Reply(finish="compaction", usage=Usage()), request, serial)
    return message | {"content": [block], "usage": message["usage"] | {"iterations": [spent]}}
