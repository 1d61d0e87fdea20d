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
        return self.post(f"/runs/{status['id']}", version=status["version"], decisions=decisions)

    async def approve_and_leave(self, status):
        """Hang up while the tool is running."""
        body = {"version": status["version"], "decisions": {"c1": True}}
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
            env={**os.environ, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "dummy"},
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
    assert await second.decide(waiting, other=True) == 422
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

    failed = (await service.decide(again, c1="Already paid."))[-1]
    assert failed == {"type": "failed", "error": "AuthenticationError"}
    assert (await service.decide(await service.status(again)))[-1]["text"] == "Sorry."
    assert "Already paid." in last_output(server)
    assert len(refunds()) == 1


async def test_simultaneous_approvals_pay_once(start, server, refunds):
    server.script(ASKING, "It is paid.")
    services = [await start(), await start()]
    waiting = await services[0].ask()
    answers = await asyncio.gather(*(s.decide(waiting, c1=True) for s in services * 3))
    endings = [answer if answer == 409 else answer[-1] for answer in answers]
    lost = (409, {"type": "failed", "error": "ConflictError"})
    assert [ending["text"] for ending in endings if ending not in lost] == ["It is paid."]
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
    assert await service.decide(await service.status(waiting)) == 409
    left.set()
    async with asyncio.timeout(10):
        while (status := await service.status(waiting))["running"]:  # noqa: ASYNC110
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
    status = await second.status(waiting)
    assert (status["pending"], [call["id"] for call in status["interrupted"]]) == ([], ["c1"])
    assert (await second.decide(status))[-1]["stop_reason"] == "done"
    assert "unknown" in last_output(server)
    assert refunds() == [("A7", 20)]
