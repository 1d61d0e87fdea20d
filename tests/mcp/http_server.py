"""An MCP server on both HTTP transports, written without the SDK so that it can misbehave.

A call's arguments say how to answer.
"""

import asyncio
import json
import uuid

from aiohttp import web

from tests.mcp.server import answer
from tests.mcp.support import OPEN
from toolwire.mcp import HttpServer

STYLES = ["json", "stream", "sse"]


class FlakyServer:
    """Answers with JSON bodies, with a stream for each request, or on the older SSE transport."""

    def __init__(self, style):
        self.style = style
        self.tools = [{"name": "echo", "inputSchema": OPEN}]
        self.calls = []  # The arguments of each call that reached the tool.
        self.sessions = {}
        self.unknown_session = {"status": 404}
        self.refusal = None  # If set, the answer to every request.
        self.redirect = None  # If set, the status with which /mcp leads to /mcp/.
        self.port = 0

    @property
    def target(self):
        url, headers = f"http://127.0.0.1:{self.port}/mcp", {"Authorization": "Bearer hunter2222"}
        return HttpServer(url, headers=headers, sse=self.style == "sse")

    async def start(self):
        app = web.Application()
        app.router.add_route("*", "/mcp", self._handle)
        app.router.add_route("*", "/mcp/", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        await self._runner.cleanup()
        self.sessions.clear()

    async def _handle(self, request):
        if self.refusal:
            return web.Response(**self.refusal)
        if self.redirect and request.path == "/mcp":
            query = f"?{request.query_string}" if request.query else ""
            return web.Response(status=self.redirect, headers={"location": f"/mcp/{query}"})
        if self.style == "sse" and request.method == "POST" and not request.query:
            return web.Response(status=405)
        if request.method != "POST":
            return await self._events(request) if self.style == "sse" else web.Response(status=405)
        message = await request.json()
        session = request.query.get("session") or request.headers.get("mcp-session-id")
        if message["method"] == "initialize" and not session:
            self.sessions[session := uuid.uuid4().hex] = None
        if session not in self.sessions:
            return web.Response(**self.unknown_session)
        if "id" not in message:
            return web.Response(status=202)
        params = message.get("params", {})
        arguments = params.get("arguments", {})
        if message["method"] == "tools/call":
            self.calls.append(arguments)
        if "http" in arguments:
            return web.Response(**arguments["http"])
        if arguments.get("hang"):
            if self.style == "sse":
                return web.Response(status=202)
            await asyncio.Event().wait()
        reply = answer(message["method"], params, self.tools)
        if "size" in arguments:
            reply = {"result": {"content": [{"type": "text", "text": "x" * arguments["size"]}]}}
        body = arguments.get("raw") or json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply})
        return self._respond(session, body)

    def _respond(self, session, body):
        event, headers = f"event: message\ndata: {body}\n\n", {"mcp-session-id": session}
        if self.style == "sse":
            self.sessions[session].put_nowait(event)
            return web.Response(status=202)
        if self.style == "stream":
            return web.Response(text=event, content_type="text/event-stream", headers=headers)
        response = web.json_response(text=body, headers=headers)
        response.enable_compression()
        return response

    async def _events(self, request):
        events = self.sessions[session := uuid.uuid4().hex] = asyncio.Queue()
        events.put_nowait(f"event: endpoint\ndata: /mcp?session={session}\n\n")
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        while True:
            await response.write((await events.get()).encode())
