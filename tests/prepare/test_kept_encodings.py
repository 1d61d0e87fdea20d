"""Messages and tools keep their encoded forms, and a body is still that of a fresh preparation.

TOOLWIRE_RUNS sets how many runs are tried for each policy.
"""

import copy
import gc
import json
import os
import random
import weakref

import pytest
from attrs import define, evolve

from tests.profiles.test_awkward_conversations import Author
from toolwire import (
    STOP,
    CacheHint,
    Client,
    FreeformTool,
    HostedItem,
    HostedTool,
    Message,
    Output,
    Replay,
    Request,
    RequestError,
    Tool,
    ToolDefinition,
    ToolSearch,
    policy,
    providers,
)
from toolwire.testing import Call, Reply, ScriptedServer

RUNS = int(os.environ.get("TOOLWIRE_RUNS", "8"))
STEPS = 14
MODELS = [
    "openai:gpt-5.5",
    "openai/chat:gpt-4o",
    "mistral:mistral-large-latest",
    "anthropic:claude-sonnet-4-5",
    "anthropic:claude-opus-5-6",
    "google:gemini-3.1-pro-preview",
    "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0",
]


def schema():
    return {"type": "object", "properties": {"n": {"type": "integer", "default": 1}}}


def tool(name, **settings):
    return Tool.from_schema(name, schema(), execute=lambda arguments: "Seen é.", **settings)


@define
class Changing:
    """An application's own kind of tool, whose definition is not frozen."""

    name: str = "changing"
    version: int = 0

    @property
    def definition(self):
        return ToolDefinition(self.name, f"Version {self.version}.", schema())


def remind(request, model):
    return evolve(request, messages=[*request.messages, f"Turn {len(request.messages)}."])


def deep_copy(request, model=None):
    """The request with new messages and tools, which have never been encoded."""
    tools = [evolve(tool) for tool in request.tools]
    return evolve(request, messages=copy.deepcopy(request.messages), tools=tools)


POLICIES = {
    "none": [],
    "codex": [policy.codex_parity],
    "strict": [policy.repair_schemas, policy.auto_strict, policy.drop_stale_thinking],
    "twice": [policy.default_strict(True), policy.non_strict, remind, policy.non_strict],
    "copying": [deep_copy, policy.codex_parity],
}


class Application:
    """Changes a run at random. Before each step, it makes the same call afresh."""

    def __init__(self, client, server, seed):
        self.client, self.random, self.warnings = client, random.Random(seed), []
        self.models = [providers.model(s, base_url=server.url, api_key="dummy") for s in MODELS]
        self.model = self.random.choice(self.models)
        self.author = Author(self.model, seed)
        self.changing, self.output = Changing(), schema()
        self.optional_tools = [
            tool("other", namespace="group"),
            tool("hidden", defer=True, options={"chat": {"note": 1}, "messages": {"note": 1}}),
            ToolSearch(),
            ToolDefinition("plain", None, schema()),
            HostedTool({"type": "web_search"}, protocol="responses"),
            self.changing,
        ]

    async def before_step(self, step):
        changes = [self.converse, self.rewrite, self.mutate, self.mutate, self.reconfigure]
        for change in self.random.choices(changes, k=self.random.choice([0, 0, 1, 1, 2])):
            step = change(step) or step
        for tried in (step, step.with_request(messages=[*step.request.messages, "Go on."])):
            try:
                fresh = await self.client.generate(tried.model, deep_copy(tried.request))
            except RequestError:
                continue
            self.warnings.append(fresh.warnings)
            return tried
        return STOP

    def converse(self, step):
        item = HostedItem("search", Replay(step.model.provider.name, "responses", {"type": "x"}))
        more = self.random.choice([self.author.conversation(), [Message.assistant(item, "So.")]])
        return step.with_request(messages=[*step.request.messages, *more])

    def rewrite(self, step):
        messages = list(step.request.messages)
        place = self.random.randrange(len(messages))
        replacements = [[], ["Instead."], [copy.deepcopy(messages[place])], messages[place:]]
        messages[place : place + 1] = self.random.choice(replacements)
        return step.with_request(messages=messages or "Again.")

    def mutate(self, step):
        """Change a tool of the application's own class."""
        self.changing.version += self.random.random() < 0.3

    def reconfigure(self, step):
        pick = self.random.choice
        tools = [step.request.tools[0], *self.random.sample(self.optional_tools, pick([0, 2, 4]))]
        changes = [
            {"tools": tools},
            {"tools": [tool("look"), *step.request.tools[1:]]},
            {"auto_cache": pick([True, False])},
            {"cache_tools": pick([True, False]), "system": self.author.text()},
            {"store": pick([True, False, None])},
            {"output": pick([None, Output(self.output)])},
        ]
        if self.random.random() < 0.25:
            return evolve(step, model=pick(self.models))
        return step.with_request(**pick(changes))


@pytest.mark.parametrize("policies", POLICIES)
async def test_each_step_sends_the_bytes_of_a_fresh_preparation(policies):
    def answer(request):
        calls = [Call("look", {"n": 1})] * (1 + len(request.body) % 2)
        if len(request.body) % 5 == 0:
            calls.append(Call("search_tools", {"query": "hidden"}))
        return Reply("Looking.", reasoning="Hm.", calls=calls)

    compared = 0
    async with ScriptedServer(default=answer, validate=False) as server:
        async with Client(policy=POLICIES[policies]) as client:
            for seed in range(RUNS):
                server.requests.clear()
                app = Application(client, server, f"{policies} {seed}")
                request = Request("Look.", tools=[tool("look")], auto_cache=seed % 2 == 0)
                run = client.run(app.model, request, before_step=app.before_step, max_steps=STEPS)
                result = await run.result()
                sent = [(r.path, r.headers.get("anthropic-beta"), r.body) for r in server.requests]
                assert sent[1::2] == sent[::2], f"seed {seed}"
                assert [step.response.warnings for step in result.steps] == app.warnings
                compared += len(result.steps)
    assert compared > RUNS * STEPS / 2


def prepared(client, model, request):
    try:
        found = client.prepare(model, request)
    except RequestError as error:
        return str(error)
    return json.dumps(found.body), found.headers.get("anthropic-beta"), found.warnings


@pytest.mark.parametrize("spec", MODELS)
def test_the_same_messages_go_to_any_model_with_any_settings(client, spec):
    """A pool of awkward messages is regrouped, so each meets new neighbours and new targets."""
    models = [providers.model(s, base_url="http://127.0.0.1:1", api_key="dummy") for s in MODELS]
    own, chance, accepted = models[MODELS.index(spec)], random.Random(spec), 0
    author, pick = Author(own, spec), chance.choice
    tools = [tool("look"), FreeformTool("9lives"), tool("look", namespace="server")]
    for _ in range(RUNS):
        pool = [*author.conversation(), *author.conversation(), Message.user("Go on.")]
        for _ in range(STEPS):
            start = pick([0, 0, chance.randrange(len(pool))])
            messages = [m for m in pool[start:] if chance.random() < 0.9]
            request = Request(
                [*messages, *pick([[], [pick(pool)], pool[-1:]])],
                tools=chance.sample(tools, pick([0, 1, 3])),
                auto_cache=pick([None, True, CacheHint("1h")]),
                cache_tools=pick([None, True]),
                store=pick([None, False, True]),
            )
            model = pick([own, own, own, pick(models)])
            kept = prepared(client, model, request)
            assert kept == prepared(client, model, deep_copy(request))
            accepted += isinstance(kept, tuple)
    assert accepted > RUNS * STEPS / 4


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_a_late_result_fills_an_earlier_step_s_gap(client, server, protocol):
    early = Message.assistant(call := Author(server.model(), 0).call())
    late = Message.tool(call, "At last.")

    def answer_late(step):
        if len(step.progress.steps) == 1:
            return step.with_request(messages=[*step.request.messages, late])
        return None

    server.script(Reply(calls=[Call("look")]), "Done.")
    request = Request(["Go.", early, "And?"], tools=[tool("look")])
    result = await client.run(server.model(protocol), request, before_step=answer_late).result()
    assert [b"At last." in sent.body for sent in server.requests] == [False, True]
    warnings = [" ".join(step.response.warnings) for step in result.steps]
    assert ["has no result" in text for text in warnings] == [True, False]


async def test_a_number_that_json_lacks_is_refused_at_a_later_step(client, server):
    def spoil(step):
        if step.progress.steps:
            spoilt = schema() | {"default": float("nan")}
            return step.with_request(tools=[evolve(step.request.tools[0], schema=spoilt)])
        return None

    server.script(Reply(calls=[Call("look")]))
    run = client.run(server.model(), Request("Go.", tools=[tool("look")]), before_step=spoil)
    with pytest.raises(RequestError, match=r"\['default'\] is nan"):
        await run.result()


async def test_nothing_that_was_kept_outlives_the_run(server):
    server.script(Reply(calls=[Call("look")]), "Done.")
    async with Client(policy=policy.codex_parity) as client:
        tools = [tool("look"), tool("hidden", defer=True), ToolSearch(local=True)]
        result = await client.run(server.model(), Request("Go.", tools=tools)).result()
        used = [weakref.ref(value) for value in (*tools, *result.messages)]
        del tools, result
        gc.collect()
        assert [ref() for ref in used] == [None] * 7
