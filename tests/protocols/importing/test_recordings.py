"""Every request that a provider accepted imports, and prepares again with nothing lost."""

import json
from collections import Counter

import pytest

from tests.support.recordings import recordings
from toolwire import Client, ToolwireError, from_wire, providers

FILES = {"responses": "openai-responses", "chat": "openai-chat", "messages": "anthropic-messages"}
TEXTS = ("text", "content", "input", "instructions", "system", "output", "refusal", "thinking")
REASONING = ("reasoning", "reasoning_content")
OPAQUE = ("signature", "encrypted_content", "thought_signature", "data")
MEDIA = ("url", "image_url", "file_url", "file_id", "file_data")
CALLS = ("function_call", "custom_tool_call", "tool_use")
DEFAULTS = (("type", "function"), ("type", "custom"), ("defer_loading", False))
RESULTS = ("function_call_output", "custom_tool_call_output", "tool_result")


def model_for(protocol, recording):
    name = recording["request"]["body"].get("model") or "unnamed"
    try:
        return providers.model(
            f"{recording['provider']}/{protocol}:{name}", base_url="http://127.0.0.1/v1"
        )
    except ToolwireError:
        host = providers.Anthropic() if protocol == "messages" else providers.OpenAI()
        return host.model(name, protocol)


def contents(value):
    """The texts, signatures, media, calls and results in a body's conversation."""
    if isinstance(value, list):
        for item in value:
            yield from contents(item)
    if not isinstance(value, dict):
        return
    if (
        call := value.get("function")
        or value.get("custom")
        or (value.get("type") in CALLS and value)
    ):
        arguments = call.get("arguments", call.get("input"))
        yield "call", call.get("name"), value.get("namespace"), canonical(arguments)
        value = {k: v for k, v in value.items() if k not in ("function", "custom", "input")}
    if value.get("type") in RESULTS or value.get("role") == "tool":
        yield ("result",)
    # The one exception: some clients write the same reasoning under both names, and it goes once.
    if value.get("reasoning") == value.get("reasoning_content"):
        value = value | {"reasoning": None}
    for key, item in value.items():
        if not isinstance(item, str):
            yield from contents(item)
        elif item.strip() and key in (*TEXTS, *REASONING, *OPAQUE, *MEDIA):
            yield "opaque" if key in (*OPAQUE, *MEDIA) else "text", item


def canonical(arguments):
    try:
        parsed = json.loads(arguments or "{}") if not isinstance(arguments, dict) else arguments
    except ValueError:
        return arguments
    return json.dumps(parsed, sort_keys=True)


def tools(specs, namespace=None):
    for spec in specs or ():
        if spec.get("type") == "namespace":
            yield from tools(spec["tools"], spec["name"])
            continue
        fields = {**spec, "function": None, **spec.get("function", {})}
        said = {k: v for k, v in fields.items() if v is not None and (k, v) not in DEFAULTS}
        yield "tool", namespace, json.dumps(said, sort_keys=True)


def facts(body):
    said = {key: body.get(key) for key in ("input", "messages", "instructions", "system")}
    return Counter([*contents(said), *tools(body.get("tools"))])


def lost(protocol, recording):
    body = recording["request"]["body"]
    again = Client().prepare(model_for(protocol, recording), from_wire(protocol, body)).body
    before, after = facts(body), facts(again)
    # Neighbouring texts may be joined.
    text = "".join(fact[1] for fact in after.elements() if fact[0] == "text")
    return [f for f in before - after if f[0] != "text" or text.count(f[1]) < before[f]]


@pytest.mark.parametrize("protocol", FILES)
def test_nothing_is_lost(protocol):
    sent = [recording for recording in recordings(FILES[protocol]) if recording["request"]["body"]]
    accepted = [recording for recording in sent if recording["response"]["status"] == 200]
    kinds = {fact[0] for recording in accepted for fact in facts(recording["request"]["body"])}
    assert kinds == {"text", "opaque", "call", "result", "tool"}
    assert {r["id"]: missing for r in accepted if (missing := lost(protocol, r))} == {}
