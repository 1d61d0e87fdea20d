"""What an application's own tests need: synchronous code, a used-up script, and cassettes."""

import asyncio
import threading
from contextlib import asynccontextmanager

import aiohttp
import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient

import toolwire as tw
from tests.support.manual import run_page
from toolwire.testing import Call, RawReply, Reply, ScriptedServer


def test_a_synchronous_test_client_is_served():
    @asynccontextmanager
    async def lifespan(_):
        async with tw.Client() as client:
            yield {"client": client}

    async def ask(request):
        return PlainTextResponse((await request.state.client.generate(server.model(), "Hi")).text)

    app = Starlette(routes=[Route("/", ask)], lifespan=lifespan)
    with ScriptedServer("One.", require_all=True) as server, TestClient(app) as browser:
        assert browser.get("/").text == "One."
        server.script("Two.", "Three.")
        server.disconnect()
        asyncio.run(server.idle())
        assert browser.get("/").text == "Two."
        with openai.OpenAI(api_key="k", base_url=server.url) as sdk:
            assert sdk.responses.create(model="m", input="Hi").output_text == "Three."
    assert "scripted" not in [thread.name for thread in threading.enumerate()]


async def test_a_script_that_is_left_over_fails_the_test_unless_it_failed_already():
    with pytest.raises(AssertionError, match=r"2 left, starting with 'a'"):
        async with ScriptedServer("a", "b", require_all=True):
            pass
    with pytest.raises(AssertionError, match="1 left"), ScriptedServer("a", require_all=True):
        pass
    with pytest.raises(KeyError), ScriptedServer("a", require_all=True):
        raise KeyError


@pytest.mark.parametrize("protocol", ["responses", "chat", "messages", "gemini", "converse"])
async def test_vcrpy_replays_a_run_with_no_server_and_stores_no_key(protocol, tmp_path):
    recorder = (await run_page("docs/testing.md", "py")).recorder
    cassette = tmp_path / "run.yaml"

    def ping() -> str:
        """Ping."""
        return "pong"

    async def run(model):
        with recorder.use_cassette(str(cassette)):
            async with tw.Client() as client:
                result = await client.run(
                    model, tw.Request("Hi", tools=[tw.Tool.make(ping)])
                ).result()
        return result.messages

    secrets = {"set-cookie": "id=dummy-cookie", "openai-organization": "dummy-org"}
    async with ScriptedServer(
        Reply(calls=[Call("ping")]), Reply("Done.", headers=secrets)
    ) as server:
        recorded = await run(model := server.model(protocol))
    assert recorded[-1].text == "Done." and await run(model) == recorded
    assert "dummy" not in cassette.read_text()


@pytest.mark.parametrize("path", ["/files/7", "/batches/7", "/notes/7"])
async def test_exact_bytes_as_the_default_answer_any_path(path):
    async with (
        ScriptedServer(default=RawReply('{"mine": 1}')) as server,
        aiohttp.ClientSession() as session,
        session.get(server.url + path) as reply,
    ):
        assert await reply.json() == {"mine": 1}
