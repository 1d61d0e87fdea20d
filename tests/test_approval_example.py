"""examples/approval.py, as real server processes that share a database."""

import asyncio
import json
import os
import re
import sqlite3
import sys
from contextlib import AsyncExitStack, closing

import aiohttp
import pytest

from tests.support.reference import REPO
from toolwire import DEFER, Request, Tool
from toolwire.testing import Call, ErrorReply, Reply

REFUND = Call("refund", {"order": "A7", "dollars": 20}, id="c1")
ASKING = Reply("One moment.", reasoning="It is due.", calls=[REFUND])


class Service:
    def __init__(self, process, http):
        self.process, self.http = process, http

    async def kill(self):
        if self.process.returncode is None:
            self.process.kill()
        await self.process.communicate()

    async def post(self, path, **body):
        """The events, or the status of a refusal."""
        async with self.http.post(path, json=body) as reply:
            if reply.status != 200:
                return reply.status
            return [
                json.loads(data) for data in re.findall("^data: (.*)", await reply.text(), re.M)
            ]

    async def ask(self):
        return (await self.post("/runs", message="Refund A7."))[-1]

    def decide(self, status, **decisions):
        return self.post(f"/runs/{status['id']}", decisions=decisions)

    async def approve_and_leave(self, status):
        """Hang up while the tool is running."""
        body = {"decisions": {"c1": True}}
        async with self.http.post(f"/runs/{status['id']}", json=body) as reply:
            await reply.content.readuntil(b"event: tool_progress")
            reply.close()

    async def status(self, status):
        async with self.http.get(f"/runs/{status['id']}") as reply:
            return await reply.json()


@pytest.fixture
async def start(server, tmp_path):
    async def start(payment_seconds=0):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, REPO / "examples" / "approval.py", "openai:scripted", "--port", "0"),
            *("--payment-seconds", str(payment_seconds)),
            cwd=tmp_path,
            env={
                **os.environ,
                "OPENAI_BASE_URL": server.url,
                "OPENAI_API_KEY": "dummy",
                "TMPDIR": str(tmp_path),
            },
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        service = Service(process, None)
        stack.push_async_callback(service.kill)
        await process.stderr.readuntil(b"running on ")
        url = (await process.stderr.readline()).split()[0].decode()
        service.http = await stack.enter_async_context(aiohttp.ClientSession(url))
        return service

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture
def refunds(tmp_path):
    def refunds():
        with closing(sqlite3.connect(tmp_path / "approval.sqlite")) as database:
            database.execute("CREATE TABLE IF NOT EXISTS refunds (order_id, dollars)")
            return database.execute("SELECT * FROM refunds").fetchall()

    return refunds


def last_output(server):
    return server.requests[-1].json["input"][-1]["output"]


async def test_approval_survives_a_restart(start, server, refunds):
    server.script(ASKING, "It is paid.")
    first = await start()
    events = await first.post("/runs", message="Refund A7.")
    waiting = events[-1]
    assert (waiting["stop_reason"], waiting["text"]) == ("pending", "One moment.")
    assert [call["arguments"] for call in waiting["pending"]] == [REFUND.arguments]
    assert refunds() == []
    await first.kill()

    second = await start()
    assert await second.decide(waiting, other=True) == 409
    assert await second.decide(waiting | {"id": "unknown"}, c1=True) == 404
    events += await second.decide(waiting, c1=True)
    assert {"text_delta", "tool_progress", "tool_result_ready"} <= {e["type"] for e in events}
    assert (events[-1]["stop_reason"], events[-1]["text"]) == ("done", "It is paid.")
    assert last_output(server) == "Refunded 20 dollars on order A7."
    # The provider gets its encrypted reasoning back, and the browser never sees it.
    assert b"encrypted-1" in server.requests[1].body
    assert "encrypted-" not in json.dumps(events)
    assert await second.decide(waiting, c1=True) == 409
    assert refunds() == [("A7", 20)]


async def test_a_decision_holds_for_one_call_and_a_failed_run_goes_on(start, server, refunds):
    server.script(ASKING, ASKING, ErrorReply(401, "A secret."), "Sorry.")
    service = await start()
    again = (await service.decide(await service.ask(), c1=True))[-1]
    assert (again["stop_reason"], len(refunds())) == ("pending", 1)

    assert await service.decide(again, c1=True) == 409
    failed = (await service.decide(again, **{again["pending"][0]["id"]: "Already paid."}))[-1]
    assert failed["stop_reason"] == "failed" and "secret" not in json.dumps(failed)
    assert (await service.decide(await service.status(again)))[-1]["text"] == "Sorry."
    assert "Already paid." in last_output(server)
    assert len(refunds()) == 1


async def test_simultaneous_approvals_pay_once(start, server, refunds):
    server.script(ASKING, "It is paid.")
    services = [await start(), await start()]
    waiting = await services[0].ask()
    answers = await asyncio.gather(*(s.decide(waiting, c1=True) for s in services * 3))
    assert {answer[-1]["text"] for answer in answers if answer != 409} == {"It is paid."}
    assert refunds() == [("A7", 20)]


async def test_the_run_goes_on_when_the_browser_leaves(start, server, refunds):
    left = asyncio.Event()

    async def answer(request):
        await left.wait()
        return "It is paid."

    server.script(ASKING, answer)
    service = await start(payment_seconds=0.2)
    waiting = await service.ask()
    await service.approve_and_leave(waiting)
    await server.received(2)
    assert await service.decide(waiting, c1=True) == 409
    left.set()
    async with asyncio.timeout(10):
        while (status := await service.status(waiting))["stop_reason"] != "done":  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    assert (status["text"], refunds()) == ("It is paid.", [("A7", 20)])
    assert last_output(server) == "Refunded 20 dollars on order A7."


async def test_a_refund_that_a_crash_interrupted_is_not_paid_again(start, server, refunds):
    server.script(ASKING, "Please check your account.")
    first = await start(payment_seconds=60)
    waiting = await first.ask()
    await first.approve_and_leave(waiting)
    await first.kill()

    second = await start()
    assert (await second.status(waiting))["pending"] == []
    await server.received(2, timeout=50)
    assert "unknown" in last_output(server)
    assert refunds() == [("A7", 20)]


async def test_a_run_in_the_old_table_goes_on(start, server, client, refunds, tmp_path):
    server.script(ASKING, "It is paid.")
    request = Request(
        "Refund A7.",
        tools=[Tool.from_schema("refund", {"type": "object", "properties": {}}, execute=print)],
    )
    await (old := client.run(server.model(), request, approve=lambda call: DEFER)).result()
    with closing(sqlite3.connect(tmp_path / "approval.sqlite")) as database, database:
        database.execute("CREATE TABLE runs (id TEXT PRIMARY KEY, version, state)")
        database.execute("INSERT INTO runs VALUES ('old', 2, ?)", [old.state.dumps()])
    service = await start()
    await service.decide({"id": "old"}, c1=True)
    await server.received(2, timeout=50)
    assert refunds() == [("A7", 20)]
