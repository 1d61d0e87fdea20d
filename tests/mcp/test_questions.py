"""A server's questions, its resources and its prompts."""

import asyncio
import sys
import time
from pathlib import Path

import pytest

from tests.mcp.support import call, outcome_of_stop
from toolwire import File, Image, Message, ProviderError, Request, RequestError, Text
from toolwire.mcp import StdioServer, connect
from toolwire.testing import Call, Reply

SHOP = str(Path(__file__).with_name("shop_server.py"))
PNG = b"\x89PNG\r\n\x1a\n"


def shop(revision="new", name="shop"):
    return StdioServer(sys.executable, [SHOP, revision], name=name)


@pytest.mark.parametrize("revision", ["new", "old"])
async def test_questions_are_answered_on_both_revisions(revision):
    asked, answers = [], []

    async def elicit(question):
        asked.append(question)
        answer = answers.pop()
        await asyncio.sleep(answer.pop("wait", 0) if isinstance(answer, dict) else 0)
        return answer() if callable(answer) else answer

    async def order(answer, timeout=None):
        answers.append(answer)
        return (await call(tools, "shop_order", timeout)).text

    async with connect(shop(revision), elicit=elicit) as tools:
        assert await order({"size": 9}) == "9 in red"
        assert await order(False) == "decline"
        assert await order(None) == "cancel"
        assert await order({"size": 8, "colour": "blue", "wait": 2.5}, timeout=2) == "8 in blue"
        for wrong, mention in [({"size": "big"}, "/size"), (True, "size"), ("yes", "not str")]:
            with pytest.raises(RequestError, match=mention):
                await order(wrong)
        with pytest.raises(ZeroDivisionError):
            await order(lambda: 1 / 0)
        assert await order({"size": 7}) == "7 in red"
    first = asked[0]
    assert (first.server, first.message, first.url) == ("shop", "Which shoe?", None)
    assert list(first.schema["properties"]) == ["size", "colour"]
    assert first.context.call.name == "shop_order"


async def test_a_sync_answer_does_not_use_up_another_server_s_timeout(serve):
    def elicit(question):
        time.sleep(2.5)
        return {"size": 9}

    async with connect(shop(), serve(), elicit=elicit) as tools:
        results = await asyncio.gather(
            call(tools, "shop_order", 2), call(tools, "echo", 2, sleep=2.6)
        )
    assert not any(result.is_error for result in results)


async def test_the_clock_runs_again_after_an_answer():
    async with connect(shop("old"), elicit=lambda question: {"size": 0}) as tools:
        assert "timed out" in (await call(tools, "shop_order", 0.5)).text


async def test_a_link_is_a_question_too():
    asked = []
    async with connect(shop("old"), elicit=lambda it: asked.append(it) or True) as tools:
        assert (await call(tools, "shop_link")).text == "accept"
    assert [(each.url, each.schema) for each in asked] == [("https://shop.invalid/card", None)]


async def test_resources_and_prompts(serve):
    async with connect(shop(), serve()) as tools:
        listed = {each.uri: each for each in await tools.list_resources()}
        assert [uri for uri, each in listed.items() if each.template] == ["shop://orders/{id}"]
        assert await tools.read_resource(listed["shop://terms"]) == [Text("No refunds.")]
        assert await tools.read_resource("shop://logo") == [Image(PNG)]
        assert await tools.read_resource("shop://jingle") == [
            File(b"RIFF", "audio/wav", filename="jingle")
        ]
        assert await tools.read_resource("shop://orders/7", server="shop") == [Text("Order 7")]
        with pytest.raises(RequestError, match="template"):
            await tools.read_resource(listed["shop://orders/{id}"])
        with pytest.raises(RequestError, match="server="):
            await tools.read_resource("shop://orders/7")
        with pytest.raises(ProviderError, match="MCP server 'shop'"):
            await tools.read_resource("shop://nothing", server="shop")

        [prompt] = await tools.list_prompts()
        assert (prompt.server, prompt.name, prompt.required) == ("shop", "complain", ("order",))
        expected = [Message.user("About order 7:", "It is late."), Message.assistant("Sorry.")]
        assert await tools.get_prompt(prompt, {"order": 7}) == expected
        assert await tools.get_prompt("complain", {"order": "7"}) == expected


@pytest.mark.parametrize(("revision", "outcome"), [("new", "declined"), ("old", "interrupted")])
async def test_a_stop_interrupts_only_a_call_that_the_server_is_working_on(
    client, server, revision, outcome
):
    asked = asyncio.Event()

    async def elicit(question):
        asked.set()
        await asyncio.Event().wait()

    server.script(Reply(calls=[Call("shop_order")]))
    async with connect(shop(revision), elicit=elicit) as tools:
        assert (
            await outcome_of_stop(client.run(server.model(), Request("Go.", tools=tools)), asked)
            == outcome
        )
