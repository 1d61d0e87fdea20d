"""A stored job knows a request by what the caller said, not by how it is encoded."""

import attrs

import toolwire as tw
from tests.jobs.conftest import collect
from toolwire.prepare import plan
from toolwire.wire.openai_responses import ResponsesOptions

PNG = b"\x89PNG"
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}


def find(order: int) -> str:
    """Find an order."""


FIND = tw.Tool.make(find)
SETTINGS = [
    {},
    {"messages": "Ho"},
    {"messages": ["Hi", "Hi"]},
    *({"messages": tw.Message.user(tw.Image(PNG + end))} for end in (b"1", b"2")),
    {"messages": "Hi \ud800"},
    {"system": "Hi"},
    *({"tools": [tool]} for tool in (FIND, tw.FreeformTool("find"), tw.HostedTool({"type": "x"}))),
    *({"tools": [attrs.evolve(FIND, strict=strict)]} for strict in (False, True)),
    {"tools": [attrs.evolve(FIND, strict=True, convert=False)]},
    {"tools": [attrs.evolve(FIND, description="Other.")]},
    {"tools": [attrs.evolve(FIND, namespace=tw.Namespace("shop", "Orders."))]},
    {"tools": [attrs.evolve(FIND, defer=True), tw.ToolSearch()]},
    {"tools": [tw.ToolDefinition("find", None, SCHEMA)]},
    *({"tools": [FIND], "tool_choice": choice} for choice in ("none", "required", FIND)),
    *({"output": shape} for shape in (int, list[int], SCHEMA, tw.Output(int, strict=True))),
    *({name: 0} for name in ("temperature", "top_p", "seed")),
    *({name: False} for name in ("parallel_tool_calls", "store")),
    {"max_tokens": 20},
    {"stop": "END"},
    {"reasoning_effort": "low"},
    {"auto_cache": True},
    {"options": ResponsesOptions(service_tier="flex")},
    *({name: {"x": "1"}} for name in ("extra_body", "extra_headers")),
]


async def test_each_change_is_asked_once_however_it_is_encoded(server, client, store, monkeypatch):
    async def ask_each():
        for settings in SETTINGS:
            request = tw.Request(**{"messages": "Hi"} | settings)
            await collect(client.map(server.model(), {0: request}, store=store))

    server.default = "Hello"
    await ask_each()
    assert len(server.requests) == len(SETTINGS)
    to_bytes = plan.to_bytes
    monkeypatch.setattr(plan, "to_bytes", lambda body: to_bytes({**body, "new": 1}))
    await ask_each()
    assert len(server.requests) == len(SETTINGS)


async def test_what_the_model_never_sees_is_no_change(server, client, store):
    server.script("Hello")
    for tools in (
        [FIND, tw.FreeformTool("run")],
        [attrs.evolve(FIND, timeout=5, manual=True), tw.FreeformTool("run", execute=str)],
    ):
        job = client.map(server.model(), {0: tw.Request("Hi", tools=tools)}, store=store)
        assert await collect(job) == {0: "Hello"}


async def test_a_policys_change_is_asked_again(server, store):
    server.script("First", "Second")
    for system, text in [("A", "First"), ("B", "Second"), ("A", "First")]:
        async with tw.Client(policy=lambda r, _, s=system: attrs.evolve(r, system=s)) as client:
            assert await collect(client.map(server.model(), {0: "Hi"}, store=store)) == {0: text}
