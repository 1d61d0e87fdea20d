"""A conversation can be saved, and go on at any provider.

Of the recordings, a seeded sample is taken. TOOLWIRE_ALL_RECORDINGS=1 takes them all, and with
`-s` the counts are shown.
"""

import asyncio
import copy
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from urllib.parse import unquote

import pytest
from botocore.eventstream import EventStreamBuffer

from tests.protocols.chat import sample as chat
from tests.protocols.chat.support import openai_violations
from tests.protocols.converse import sample as converse
from tests.protocols.gemini import sample as gemini
from tests.protocols.gemini import vendor as gemini_vendor
from tests.protocols.messages import sample as messages
from tests.protocols.messages import vendor as messages_vendor
from tests.protocols.responses import sample as responses
from tests.protocols.responses import vendor as responses_vendor
from tests.support import bedrock
from tests.support.recordings import body_of, recordings
from toolwire import (
    ConfigurationError,
    Message,
    Request,
    RequestError,
    ToolCall,
    ToolDefinition,
    ToolwireError,
    dumps,
    loads,
    providers,
)
from toolwire.testing import RawReply

SAMPLES = {
    "responses": responses,
    "chat": chat,
    "messages": messages,
    "gemini": gemini,
    "converse": converse,
}
# These only prepare requests, so nothing listens at their address.
MODELS = {name: sample.model_for("http://127.0.0.1") for name, sample in SAMPLES.items()}
VIOLATIONS = {
    "responses": responses_vendor.violations,
    "chat": openai_violations,
    "messages": messages_vendor.violations,
    "gemini": gemini_vendor.violations,
    "converse": lambda body: bedrock.violations(body, MODELS["converse"].id),
}
FILES = {
    "responses": "openai-responses",
    "chat": "openai-chat",
    "messages": "anthropic-messages",
    "gemini": "gemini",
    "converse": "bedrock-converse",
}
TOOLS = [ToolDefinition("weather", "Forecast.", {"type": "object", "properties": {}})]


# Reading bodies without the code under test

OPAQUE_KEYS = {
    "encrypted_content",
    "encrypted_index",
    "reasoning_opaque",
    "redactedContent",
    "signature",
    "thought_signature",
    "thoughtSignature",
}


def objects(value):
    """Every JSON object in `value`, in order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects(item)


def payloads(body):
    if body.startswith(b"\0"):
        frames = EventStreamBuffer()
        frames.add_data(body)
        return [json.loads(frame.payload) for frame in frames]
    if body.lstrip().startswith((b"{", b"[")):
        return [json.loads(body)]
    return [json.loads(data) for data in re.findall(rb"^data: ?(\{.*)", body, re.MULTILINE)]


def blobs(value):
    """The signatures and encrypted data in `value`."""
    found = set()
    for node in objects(value):
        sealed = node.get("type") in ("redacted_thinking", "reasoning.encrypted")
        keys = node.keys() & (OPAQUE_KEYS | {"data"} if sealed else OPAQUE_KEYS)
        found.update(node[key] for key in keys if node[key] and isinstance(node[key], str))
    return found


def owed(reply):
    """The blobs that must go back. Responses encrypts an item anew each time that it sends it."""
    done = [event for event in reply if event.get("type") == "response.output_item.done"]
    return blobs(done or reply)


def pairing(body):
    """The ids of a body's calls, and those of its results."""
    calls, results = [], []
    for node in objects(body):
        kind = node.get("type")
        if kind in ("function_call", "function_call_output"):
            (calls if kind == "function_call" else results).append(node["call_id"])
        elif kind == "tool_use" or (kind == "function" and "id" in node):
            calls.append(node["id"])
        elif kind == "tool_result" or "tool_call_id" in node:
            results.append(node.get("tool_use_id") or node["tool_call_id"])
        for call, result, id in [
            ("functionCall", "functionResponse", "id"),
            ("toolUse", "toolResult", "toolUseId"),
        ]:
            calls += [node[call].get(id)] if call in node else []
            results += [node[result].get(id)] if result in node else []
    return calls, results


def answered(message):
    """A reply, and what comes before the model speaks again."""
    results = [Message.tool(call, f"Result {n}") for n, call in enumerate(message.tool_calls)]
    return [message, *(results or [Message.user("Go on.")])]


# Recorded replies


def chosen(protocol):
    """The sample is half from replies with a signature or a blob, which have more to lose."""
    successes = [r for r in recordings(FILES[protocol]) if "error" not in r["expected"]]
    if os.environ.get("TOOLWIRE_ALL_RECORDINGS"):
        return successes
    random.Random(protocol).shuffle(successes)
    return successes[:10] + [r for r in successes[10:] if blobs(payloads(body_of(r)))][:10]


def issuer(recording, protocol, url):
    """The model that a recording came from, as nearly as we have it, served at `url`."""
    request, name = recording["request"], recording["provider"]
    in_path = re.search(r"/models?/([^/]+)(:\w+|/converse)", request["url"] or "")
    id = unquote(in_path[1]) if in_path else (request["body"] or {}).get("model")
    id = id or MODELS[protocol].id
    try:
        return providers.model(f"{name}/{protocol}:{id}", api_key="dummy", base_url=url)
    except ConfigurationError:
        if protocol in ("responses", "chat"):
            return providers.OpenAICompatible(url, name=name).model(id, protocol)
        return SAMPLES[protocol].model_for(url).provider.model(id)


def documented(body):
    """Without what vendors put in hosted items, which go back untouched, and do not define."""
    body = copy.deepcopy(body)
    for node in objects(body):
        node.pop("abort_reason", None)  # In the result of Anthropic's code execution.
        if node.get("type") == "search" and node.get("sources"):  # OpenAI's own feeds.
            node["sources"] = [source for source in node["sources"] if source["type"] != "api"]
    return body


def faults(client, source, history, reply, counts):
    request = Request(history, tools=TOOLS)
    home = json.dumps(client.prepare(source, request).body)
    counts["blobs returned"] += len(owed(reply))
    yield from (f"its issuer lacks {blob[:20]}" for blob in owed(reply) if blob not in home)
    sealed = any(n.get("type") == "compaction" and "content" not in n for n in objects(reply))
    for protocol, target in MODELS.items():
        if sealed and (target.provider.name, protocol) != (
            source.provider.name,
            source.protocol.name,
        ):
            with pytest.raises(RequestError, match="cannot read the result"):
                client.prepare(target, request)
            continue
        body = client.prepare(target, request).body
        counts["bodies"] += 1
        yield from (f"{protocol}: {line}" for line in VIOLATIONS[protocol](documented(body)))
        if target.provider.name != source.provider.name:
            text = json.dumps(body)
            yield from (f"{protocol} has {blob[:20]}" for blob in blobs(reply) if blob in text)


@pytest.mark.parametrize("protocol", FILES)
async def test_a_recorded_reply_goes_on_everywhere_and_its_blobs_only_home(
    client, server, protocol
):
    failures, counts = {}, Counter()
    for recording in chosen(protocol):
        source, body = issuer(recording, protocol, server.url), body_of(recording)
        server.script(RawReply(body))
        try:
            request = Request("Hello", max_tokens=2048)
            response = await client.generate(source, request, stream=recording["stream"])
            history = [Message.user("Hello"), *answered(response.message)]
            loaded = loads(dumps(history))
            assert loaded == history, recording["id"]
            found = list(faults(client, source, loaded, payloads(body), counts))
        except ToolwireError as error:
            found = [repr(error)]
        counts["replies"] += 1
        if found:
            failures[recording["id"]] = found
    print(protocol, dict(counts), f"{len(failures)} failed")
    assert failures == {}
    assert counts["blobs returned"]


# Conversations of our own


async def tour(client, server):
    """Each protocol answers in turn, and then each again. Gives what each was sent and said."""
    history, exchanges = [Message.user("Weather?")], []
    for protocol, sample in [*SAMPLES.items()] * 2:
        server.script(RawReply(sample.EVENTS))
        response = await client.generate(
            sample.model_for(server.url), Request(history, tools=TOOLS)
        )
        exchanges.append((protocol, server.requests[-1].json, response))
        history = loads(dumps([*history, *answered(response.message)]))
    return exchanges


async def test_a_conversation_moves_across_all_protocols(client, server):
    issued = {name: owed(payloads(b"".join(sample.EVENTS))) for name, sample in SAMPLES.items()}
    assert sum(map(bool, issued.values())) >= 4
    earlier = []
    for protocol, body, response in await tour(client, server):
        calls, results = pairing(body)
        assert calls == results
        assert len(calls) == sum(len(said.tool_calls) for _, said in earlier)
        text = json.dumps(body, ensure_ascii=False)
        assert all(json.dumps(said.text, ensure_ascii=False)[1:-1] in text for _, said in earlier)
        own = issued[protocol] if protocol in dict(earlier) else set()
        assert all(blob in text for blob in own)
        assert blobs(body).isdisjoint(set().union(*issued.values()) - own)
        earlier.append((protocol, response))


async def test_a_moving_conversation_passes_each_vendors_definition(client, server):
    for protocol, body, _ in await tour(client, server):
        assert VIOLATIONS[protocol](body) == [], protocol


AWKWARD_IDS = ["", "a" * 300, "call_1|fc_1", "functions.f:0", "é 1", "a\nb", "same", "same"]


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        ("openai/responses:gpt-5.5", r".{1,64}"),
        ("openai/chat:gpt-5.5", r".{1,40}"),
        ("azure/chat:deployment", r".{1,40}"),
        ("anthropic:claude-opus-4-8", r"[A-Za-z0-9_-]+"),
        ("vertex:claude-opus-4-8", r"[A-Za-z0-9_-]+"),
        ("openrouter/chat:anthropic/claude-opus-4.8", r"[A-Za-z0-9_-]+"),
        ("bedrock:us.anthropic.claude-opus-4-8", r"[A-Za-z0-9_-]{1,64}"),
        ("bedrock:us.amazon.nova-pro-v1:0", r"[A-Za-z0-9_.:-]{1,64}"),
        ("mistral:mistral-large-latest", r"[A-Za-z0-9]{9}"),
        ("openrouter/chat:mistralai/mistral-large", r"[A-Za-z0-9]{9}"),
        ("bedrock:mistral.mistral-large-2407-v1:0", r"[A-Za-z0-9]{9}"),
        ("google:gemini-3-flash-preview", r".+"),
    ],
)
async def test_call_ids_are_rewritten_to_the_targets_rule(client, spec, rule):
    model = providers.model(spec, api_key="dummy", base_url="http://127.0.0.1")
    made = [ToolCall(id, "weather", {}) for id in ["Legal1234", *AWKWARD_IDS]]
    history = ["Hi", *answered(Message.assistant(made))]
    calls, results = pairing(client.prepare(model, Request(history, tools=TOOLS)).body)
    assert calls == results
    assert len(set(calls)) == len(made)
    assert all(re.fullmatch(rule, id) for id in calls)
    assert calls[0] == "Legal1234"

    # An id that changed as the conversation grew would spoil the provider's cache.
    longer = [*history, *answered(Message.assistant(made))]
    later, _ = pairing(client.prepare(model, Request(longer, tools=TOOLS)).body)
    assert later[: len(calls)] == calls
    assert len(set(later)) == 2 * len(made)


A, B = ToolCall("a", "weather", {}), ToolCall("b", "weather", {})
CUT = ToolCall("c", "weather", None, '{"city": "Os', complete=False)
# Each with the number of calls that it has.
INTERRUPTED = {
    "no result, and nothing after": ([Message.assistant(A)], 1),
    "no result, and the user speaks": ([Message.assistant("Wait.", A), "Never mind."], 1),
    "one result of two": ([Message.assistant(A, B), Message.tool(B, "Rain")], 2),
    "a late result": ([Message.assistant(A), "Well?", Message.tool(A, "Rain")], 1),
    "a system message before the result": (
        [Message.assistant(A), Message.system("Be brief."), Message.tool(A, "Rain")],
        1,
    ),
    "a result twice": ([Message.assistant(A), Message.tool(A, "Rain"), Message.tool(A, "Sun")], 1),
    "a result whose call was trimmed away": ([Message.tool(A, "Rain")], 0),
    "an empty result": ([Message.assistant(A), Message.tool(A, "")], 1),
    "a call that was cut off": ([Message.assistant(CUT), "Again."], 1),
    "a reply with nothing in it": ([Message.assistant(), "Again."], 0),
    "a reply with empty text": ([Message.assistant(""), "Again."], 0),
}


def interrupted(client, protocol, name):
    request = Request(["Hi", *INTERRUPTED[name][0]], tools=TOOLS)
    return client.prepare(MODELS[protocol], request).body


@pytest.mark.parametrize("name", INTERRUPTED)
@pytest.mark.parametrize("protocol", MODELS)
async def test_an_interrupted_history_has_a_result_for_each_call(client, protocol, name):
    body = interrupted(client, protocol, name)
    calls, results = pairing(body)
    assert calls == results
    assert len(calls) == INTERRUPTED[name][1]
    assert all(node.get("text") != "" for node in objects(body))
    for said in INTERRUPTED[name][0]:
        if isinstance(said, Message) and said.role == "tool":
            assert said.parts[0].text in json.dumps(body)


@pytest.mark.parametrize("protocol", MODELS)
async def test_interrupted_histories_pass_the_vendors_definition(client, protocol):
    for name in INTERRUPTED:
        assert VIOLATIONS[protocol](interrupted(client, protocol, name)) == [], name


ONE_CALL = """
import asyncio, sys
import toolwire

async def main(spec, url):
    model = toolwire.providers.model(spec, api_key="dummy", base_url=url)
    async with toolwire.Client() as client:
        assert (await client.generate(model, "Hi")).tool_calls

asyncio.run(main(*sys.argv[1:]))
print(*[name for name in sys.modules if name.startswith("toolwire.wire.")])
"""


@pytest.mark.parametrize(
    ("protocol", "module"),
    [
        ("responses", "openai_responses"),
        ("chat", "openai_chat"),
        ("messages", "anthropic_messages"),
        ("gemini", "gemini"),
        ("converse", "bedrock_converse"),
    ],
)
async def test_one_protocol_imports_no_others_models(server, protocol, module):
    model = MODELS[protocol]
    server.script(RawReply(SAMPLES[protocol].EVENTS))
    spec = f"{model.provider.name}/{protocol}:{model.id}"
    command = [sys.executable, "-c", ONE_CALL, spec, server.url]
    output = await asyncio.to_thread(subprocess.check_output, command, text=True, timeout=60)
    assert output.split() == [f"toolwire.wire.{module}"]
