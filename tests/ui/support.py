"""A shop's agents, and a site that serves them on loopback."""

import asyncio
import json

import aiohttp
import pytest
from fastapi import FastAPI

from tests.runs.engines import POSTGRES, TEMPORAL
from toolwire import DEFER, Agent, Backoff, Request, Tool, ToolContext, ToolError
from toolwire.runs import current_run
from toolwire.testing import Call, RawReply, Reply
from toolwire.ui import chat_app

every_engine = pytest.mark.parametrize("engine", ["sqlite", POSTGRES, TEMPORAL])

SYSTEM = "SECRET system text"
PNG = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR42mNgAAIAAAUAAen"
    "63NgAAAAASUVORK5CYII="
)


def calling(*names, text=None, **arguments):
    return Reply(text, calls=[Call(name, arguments) for name in names])


def interleaved(*amounts):
    """A reply in Chat's protocol whose deltas have more passages than the whole reply."""
    deltas = [{"content": "\n"}, {"reasoning_content": "Hm."}]
    for index, dollars in enumerate(amounts):
        function = {"name": "refund", "arguments": json.dumps({"dollars": dollars})}
        call = {"index": index, "id": f"c{index}", "function": function}
        deltas += [{"content": "And "}, {"tool_calls": [call]}]
    choices = [*({"delta": d} for d in deltas), {"delta": {}, "finish_reason": "tool_calls"}]
    events = [json.dumps({"choices": [{"index": 0} | choice]}) for choice in choices]
    return RawReply("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))


class Shop:
    """An agent with a tool of each kind. Clearing `gate` holds its replies and `search`."""

    def __init__(self, model, **options):
        self.refunds = []
        self.gate = asyncio.Event()
        self.gate.set()

        async def refund(dollars: int = 5) -> str:
            self.refunds.append((str(current_run().data["user"]).partition("@")[0], dollars))
            return "Refunded."

        async def lookup(order: str = "") -> dict:
            return {"order": order, "status": "shipped"}

        async def search(context: ToolContext) -> str:
            context.report({"pages": 1})
            await self.gate.wait()
            return "Found."

        async def broken() -> str:
            raise ToolError("SECRET exception text")

        async def crash() -> str:
            raise OSError("SECRET exception text")

        async def hold(response, step):
            if response.text:
                await self.gate.wait()

        tools = [Tool.make(function) for function in (refund, lookup, search, broken, crash)]
        nothing = {"type": "object", "properties": {}}
        tools.append(Tool.from_schema("locate", nothing, description="In the browser."))
        quick = {"backoff": Backoff(first=0.001), "max_retries": 2, "progress": True}

        def agent(name, *more, **options):
            request = Request([], system=SYSTEM, tools=[*tools, *more])
            return Agent(model, request, name=name, **quick, **options)

        clerk, billing = agent("clerk"), agent("billing")
        research = agent("research", clerk.tool("Asks the clerk."))
        options = {
            "approve": lambda call: DEFER if call.name == "refund" else True,
            "after_reply": hold,
        } | options
        self.agent = agent("desk", billing.handoff("Money."), research.tool("Looks."), **options)


def make_app(runs, domain="", **options):
    """Both protocols, mounted in FastAPI. A header says who the user is.

    Tests share a Temporal server, so `domain` keeps their users' runs apart.
    """

    def user(request):
        return (name := request.headers.get("x-user")) and f"{name}@{domain}"

    app, options = FastAPI(), {"user": user} | options
    for protocol in ("ai-sdk", "ag-ui"):
        app.mount(f"/{protocol}", chat_app(runs, "agent", protocol=protocol, **options))
    return app


def user_message(text, id="m1", *more):
    return {"id": id, "role": "user", "parts": [{"type": "text", "text": text}, *more]}


def decision(chunks, approved=True):
    """The assistant's message, as `useChat` posts it once the user has decided."""
    parts = [
        {
            "type": "tool-refund",
            "toolCallId": chunk["toolCallId"],
            "state": "approval-responded",
            "approval": {"id": chunk["approvalId"], "approved": approved},
        }
        for chunk in chunks
        if chunk["type"] == "tool-approval-request"
    ]
    return {"id": chunks[0]["messageId"], "role": "assistant", "parts": parts}


def chunks_of(body):
    lines = body.decode().splitlines()
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def text_of(chunks):
    kinds = ("text-delta", "TEXT_MESSAGE_CONTENT")
    return "".join(chunk["delta"] for chunk in chunks if chunk["type"] in kinds)


async def read_until(response, marker):
    body = b""
    while marker not in body:
        piece = await response.content.readany()
        assert piece, body
        body += piece
    return body


class Visitor:
    """Makes requests as one user, with bodies written by hand."""

    def __init__(self, http: aiohttp.ClientSession, url, name="ann"):
        self.http, self.url, self.name = http, url, name

    def request(self, method, path="", *, protocol="ai-sdk", headers=(), **options):
        headers = ({"x-user": self.name} if self.name else {}) | dict(headers)
        return self.http.request(
            method, f"{self.url}/{protocol}/{path}", headers=headers, **options
        )

    def post(self, *messages, id="chat", headers=(), **more):
        return self.request("POST", json={"id": id, "messages": messages, **more}, headers=headers)

    async def status(self, method, path="", **options):
        async with self.request(method, path, **options) as response:
            await response.read()
            return response.status

    async def send(self, *messages, **more):
        """The chunks of the reply, or the status of a refusal."""
        async with self.post(*messages, **more) as response:
            return chunks_of(await response.read()) if response.ok else response.status

    async def run(self, *messages, run="r1", **more):
        """As `send`, in AG-UI."""
        body = {"threadId": "chat", "runId": run, "messages": messages, **more}
        async with self.request("POST", protocol="ag-ui", json=body) as response:
            return chunks_of(await response.read()) if response.ok else response.status

    async def get(self, path="chat", **options):
        async with self.request("GET", path, raise_for_status=True, **options) as response:
            return await response.json()
