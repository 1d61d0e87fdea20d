"""Encrypted reasoning goes only to the account or resource that can read it."""

import json

import pytest

import toolwire as tw
from toolwire import hooks, providers
from toolwire.testing import Call, ErrorReply, Reply, ScriptedServer

THINKS = Reply(reasoning="Hm.", calls=[Call("look")])
LOOK = tw.Tool.from_schema("look", {"type": "object", "properties": {}}, execute=lambda _: "seen")
REFUSAL = ErrorReply(400, "It could not be verified.", code="invalid_encrypted_content")


def seals(body):
    return [item["encrypted_content"] for item in body["input"] if "encrypted_content" in item]


@pytest.fixture
async def client():
    async with tw.Client(max_retries=0) as client:
        yield client


async def stored_conversation(client, provider, key):
    async with ScriptedServer(THINKS, "Done.") as server:
        model = providers.model(f"{provider}:gpt-5.5", api_key=key, base_url=server.url)
        result = await client.run(model, tw.Request("Go.", tools=[LOOK])).result()
    return tw.dumps(result.messages), server.url


@pytest.mark.parametrize(
    ("key", "is_sent"), [("sk-first", True), ("sk-other", False), (lambda: "t", True)]
)
async def test_at_openai_the_key_tells_the_account(client, key, is_sent):
    text, _ = await stored_conversation(client, "openai", "sk-first")
    assert "sk-first" not in text
    model = providers.model("openai:gpt-5.5", api_key=key)
    made = client.prepare(model, tw.Request([*tw.loads(text), "More."]))
    assert bool(seals(made.body)) == ('"fc_' in json.dumps(made.body)) == is_sent
    assert is_sent or "another account" in made.warnings[0]


async def test_at_azure_the_resource_does(client):
    text, url = await stored_conversation(client, "azure", "key-1")
    request = tw.Request([*tw.loads(text), "More."])
    second_key = providers.Azure(base_url=url, api_key="key-2").model("gpt-5.5")
    elsewhere = providers.Azure(resource="west", api_key="key-1").model("gpt-5.5")
    assert seals(client.prepare(second_key, request).body)
    assert not seals(client.prepare(elsewhere, request).body)


def test_a_resource_is_the_same_on_each_of_its_hosts_and_apis():
    same = [
        providers.Azure(resource="east"),
        providers.Azure(resource="east", api_version="2025-04-01-preview"),
        providers.Azure(endpoint="https://east.cognitiveservices.azure.com/"),
    ]
    assert len({provider.account() for provider in same}) == 1


async def test_a_fallback_to_a_second_resource_is_never_refused(client):
    async with ScriptedServer(THINKS, ErrorReply(503)) as east, ScriptedServer("ok") as west:
        first, second = (
            providers.Azure(base_url=s.url, api_key="k").model("m") for s in (east, west)
        )
        run = client.run(first, tw.Request("Go.", tools=[LOOK]), on_error=hooks.fallback(second))
        assert (await run.result()).text == "ok"
    assert seals(east.requests[1].json) and not seals(west.requests[0].json)


@pytest.mark.parametrize("websocket", [False, True])
async def test_reasoning_of_unknown_origin_is_refused_only_once(client, websocket):
    thought = {"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": "theirs"}
    said = {"type": "message", "id": "msg_0", "role": "assistant", "content": "Hello."}
    history = tw.from_wire("responses", [{"role": "user", "content": "Hi"}, thought, said]).messages
    replies = iter([THINKS, "Done."])

    def answer(request):
        return REFUSAL if "theirs" in seals(request.json) else next(replies)

    async with ScriptedServer(default=answer) as server:
        request = tw.Request([*history, "Go."], tools=[LOOK])
        result = await client.run(server.model(), request, websocket=websocket).result()
    assert (result.text, len(server.requests)) == ("Done.", 3)
    assert b"Hello." in server.requests[1].body and b"msg_0" not in server.requests[1].body
    assert websocket or seals(server.requests[2].json)  # Its own reasoning still goes.
    assert "another account" in result.warnings[0] and "theirs" in tw.dumps(result.messages)


async def test_a_refusal_with_nothing_to_leave_out_is_raised(client):
    async with ScriptedServer(default=REFUSAL) as server:
        with pytest.raises(tw.ProviderError, match="verified"):
            await client.generate(server.model(), "Hi")
    assert len(server.requests) == 1


async def test_a_compaction_with_no_text_outlives_a_change_of_key(client):
    async with ScriptedServer(default="ok") as server:
        history = tw.Request(["Hi", tw.Message.assistant("Hello.")])
        compacted = await client.compact(server.model(id="gpt-5.5"), history)
    model = providers.model("openai:gpt-5.5", api_key="rotated")
    assert seals(client.prepare(model, tw.Request([*compacted, "More."])).body)


async def test_a_run_that_compacted_can_move_to_another_resource(client):
    def east_answers(request):
        if request.path.endswith("/compact"):
            return "ok"
        return ErrorReply(503) if b'"compaction"' in request.body else THINKS

    async with ScriptedServer(default=east_answers) as east, ScriptedServer(default="ok") as west:
        first, second = (
            providers.Azure(base_url=s.url, api_key="k").model("m") for s in (east, west)
        )
        big = tw.Tool.from_schema("look", LOOK.schema, execute=lambda _: "blue door " * 300)
        hook, request = hooks.compact(client, above=2000), tw.Request("Go.", tools=[big])
        run = client.run(first, request, before_step=hook, on_error=hooks.fallback(second))
        assert (await run.result()).text == "ok"
    assert any(request.path.endswith("/compact") for request in east.requests)
    assert not any(seals(request.json) for request in west.requests)


def imported_history():
    thought = {"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": "theirs"}
    said = {"type": "message", "id": "msg_0", "role": "assistant", "content": "Hello."}
    history = tw.from_wire("responses", [{"role": "user", "content": "Hi"}, thought, said])
    return tw.Request([*history.messages, "Go."])


def refuses_theirs(request):
    return REFUSAL if "theirs" in seals(request.json) else "ok"


@pytest.mark.parametrize("operation", ["compact", "count_tokens"])
async def test_other_operations_recover_too(client, operation):
    async with ScriptedServer(default=refuses_theirs) as server:
        await getattr(client, operation)(server.model(id="gpt-5.5"), imported_history())
    first, second = server.requests
    assert first.path == second.path and not seals(second.json)


async def test_a_job_recovers_and_still_finds_its_stored_results(client, tmp_path):
    async with ScriptedServer(default=refuses_theirs) as server:
        for _ in range(2):
            job = client.map(server.model(), {1: imported_history()}, store=tmp_path)
            assert [reply.text async for _, reply in job] == ["ok"]
    assert len(server.requests) == 2


async def test_a_jobs_stored_results_outlive_a_change_of_key(client, tmp_path):
    text, _ = await stored_conversation(client, "openai", "sk-first")
    requests = {1: tw.Request([*tw.loads(text), "More."])}
    async with ScriptedServer("ok", validate=False) as server:
        for key in ("sk-first", "sk-other"):
            model = providers.model("openai:gpt-5.5", api_key=key, base_url=server.url)
            job = client.map(model, requests, store=tmp_path)
            assert [reply.text async for _, reply in job] == ["ok"]
