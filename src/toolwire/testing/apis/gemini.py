"""A `Reply` as Google's Gemini API writes it."""

from toolwire.core.response import Usage
from toolwire.profiles import profile_for
from toolwire.runtime.jsonio import JsonObject
from toolwire.testing.apis.framing import arguments_of, signature
from toolwire.testing.script import ReceivedRequest, Reply

_FINISH_REASONS = {
    "stop": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
    "other": "OTHER",
}


def is_before_gemini_3(request: ReceivedRequest) -> bool:
    """Whether the model is one of those that give calls no id, and check no signatures."""
    return not profile_for(_model(request)).signed_calls


def body(reply: Reply, request: ReceivedRequest, serial: int) -> JsonObject:
    """The finished response. A refusal is a safety block, with its text in `finishMessage`."""
    parts = [{"text": "".join(reply.reasoning), "thought": True}] if reply.reasoning else []
    calls = _calls(reply, request, serial)
    if reply.text:
        parts.append({"text": "".join(reply.text)})
    # The signature goes on the first call, or else on the end of the answer.
    if calls:
        calls[0]["thoughtSignature"] = signature(serial)
    elif reply.reasoning and reply.text:
        parts[-1]["thoughtSignature"] = signature(serial)
    content = {"parts": parts + calls} if parts or calls else {}
    return {
        "candidates": [{"content": {**content, "role": "model"}, **_ending(reply), "index": 0}],
        "usageMetadata": _usage(reply.usage_for(request)),
        "modelVersion": _model(request),
        "responseId": f"response-{serial}",
    }


def events(reply: Reply, response: JsonObject) -> list[JsonObject]:
    """The chunks that build `response`. Calls come whole, and the last chunk has the ending."""
    [candidate] = response["candidates"]
    whole = candidate["content"].get("parts", [])
    parts: list[JsonObject] = [{"text": delta, "thought": True} for delta in reply.reasoning]
    parts += [{"text": delta} for delta in reply.text]
    parts += [part for part in whole if "functionCall" in part]
    last: JsonObject = next(
        (part for part in whole if "text" in part and "thoughtSignature" in part), {}
    )
    prompt = response["usageMetadata"]["promptTokenCount"]
    so_far = response | {"usageMetadata": {"promptTokenCount": prompt, "totalTokenCount": prompt}}
    return [
        *(so_far | {"candidates": [{"content": _turn(part), "index": 0}]} for part in parts),
        response | {"candidates": [candidate | {"content": _turn(last | {"text": ""})}]},
    ]


def _model(request: ReceivedRequest) -> str:
    return request.path.rpartition("/")[2].rpartition(":")[0]


def _turn(part: JsonObject) -> JsonObject:
    return {"parts": [part], "role": "model"}


def _calls(reply: Reply, request: ReceivedRequest, serial: int) -> list[JsonObject]:
    """Gemini sends arguments only as an object, so a call with anything else is withheld."""
    parts = []
    for index, call in enumerate(reply.calls):
        if (arguments := arguments_of(call)) is not None:
            written: JsonObject = {"name": call.name, "args": arguments}
            if call.id or not is_before_gemini_3(request):
                written["id"] = call.id or f"call_{serial}_{index}"
            parts.append({"functionCall": written})
    return parts


def _ending(reply: Reply) -> JsonObject:
    if reply.refusal:
        return {"finishReason": "SAFETY", "finishMessage": "".join(reply.refusal)}
    reason = _FINISH_REASONS.get(reply.finish_reason, reply.finish_reason)
    if reason == "STOP" and any(arguments_of(call) is None for call in reply.calls):
        reason = "MALFORMED_FUNCTION_CALL"
    return {"finishReason": reason}


def _usage(usage: Usage) -> JsonObject:
    """Counts of zero are left out, as the API leaves them out."""
    optional = {
        "cachedContentTokenCount": usage.cache_read_tokens,
        "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
        "thoughtsTokenCount": usage.reasoning_tokens,
    }
    return {
        "promptTokenCount": usage.input_tokens,
        **{name: count for name, count in optional.items() if count},
        "totalTokenCount": usage.input_tokens + usage.output_tokens,
    }
