"""Replays recorded provider exchanges through the client, over loopback."""

import base64
import random

from tests.support.reference import json_lines
from toolwire import Client, ProviderError, ToolwireError
from toolwire.testing import RawReply, ScriptedServer


def recordings(name):
    return json_lines(f"recordings/{name}.jsonl")


def body_of(recording):
    response = recording["response"]
    if "body_base64" in response:
        return base64.b64decode(response["body_base64"])
    return response["body"].encode()


def cut(body, seed, pieces=12):
    """`body` in pieces, cut at arbitrary bytes."""
    places = sorted(random.Random(seed).sample(range(len(body)), min(pieces, len(body))))
    return [body[a:b] for a, b in zip([0, *places], [*places, len(body)], strict=True) if a < b]


async def replay(name, model_for, *, errors_only=False):
    """Each recording with its response or error. `model_for` takes the server's URL."""
    outcomes = []
    async with ScriptedServer() as server:
        model = model_for(server.url)
        for recording in recordings(name):
            if errors_only and "error" not in recording["expected"]:
                continue
            recorded = recording["response"]
            pieces = cut(body_of(recording), recording["id"])
            server.script(RawReply(pieces, status=recorded["status"], headers=recorded["headers"]))
            try:
                async with Client(max_retries=0) as client:  # A 429 would pause a shared one.
                    outcome = await client.generate(model, "Hello", stream=recording["stream"])
            except ToolwireError as error:
                outcome = error
            outcomes.append((recording, outcome))
    return outcomes


def observed(outcome, expected):
    """The outcome in the form of `expected`, with only the keys that it asserts."""
    if isinstance(outcome, ProviderError):
        error = {"status": outcome.status, "message": outcome.message}
        return {"error": {key: error[key] for key in expected.get("error", error)}}
    if isinstance(outcome, ToolwireError):
        return outcome
    calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in outcome.tool_calls]
    for call, wanted in zip(calls, expected.get("tool_calls", []), strict=False):
        if wanted["id"] is None and call["id"]:  # The provider sent none, so we made one up.
            call["id"] = None
    values = {
        "text": outcome.text,
        "reasoning": outcome.reasoning,
        "tool_calls": calls,
        "finish": outcome.finish_reason,
        "usage": {key: getattr(outcome.usage, key) for key in expected.get("usage", {})},
    }
    return {key: values.get(key) for key in expected}


async def mismatches(name, model_for):
    """The recordings that do not give their expected values, by id."""
    outcomes = await replay(name, model_for)
    assert outcomes
    seen = [(r["id"], observed(outcome, r["expected"]), r["expected"]) for r, outcome in outcomes]
    return {id: (got, expected) for id, got, expected in seen if got != expected}
