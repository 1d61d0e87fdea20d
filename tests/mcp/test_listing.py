"""Cursors and lifetimes of listings."""

from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from toolwire.mcp import connect


@asynccontextmanager
async def listing(page):
    """Connect to a server that announces no changes. `page` gives the reply for a cursor."""

    async def handle(request):
        message = await request.json()
        if message["method"] == "server/discover":
            reply = result(supportedVersions=["2026-07-28"], capabilities={"tools": {}})
        else:
            reply = page(message["params"].get("cursor"))
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **reply})

    app = web.Application()
    app.router.add_post("/mcp", handle)
    async with TestServer(app) as server, connect(str(server.make_url("/mcp"))) as tools:
        yield tools


def result(**fields):
    return {"result": {"resultType": "complete", "ttlMs": 0, "cacheScope": "public", **fields}}


def tools(names, **more):
    return result(tools=[{"name": n, "inputSchema": {"type": "object"}} for n in names], **more)


@pytest.mark.parametrize(
    ("after_the_empty_cursor", "names"),
    [
        (tools("c"), "abc"),
        (tools("a", nextCursor="1"), "ab"),
        ({"error": {"code": -32602, "message": "Bad cursor"}}, "ab"),
    ],
    ids=["a page", "the start again", "a refusal"],
)
async def test_an_empty_cursor_is_followed(after_the_empty_cursor, names):
    first = {None: tools("a", nextCursor="1"), "1": tools("b", nextCursor="")}
    async with listing((first | {"": after_the_empty_cursor}).get) as listed:
        assert "".join(tool.name for tool in listed) == names


@pytest.mark.parametrize(("ttl", "count"), [(0, 2), (3_600_000, 1)])
async def test_a_listing_is_fetched_again_once_its_time_is_up(ttl, count):
    names = ["a"]
    async with listing(lambda cursor: tools(names, ttlMs=ttl)) as listed:
        names.append("b")
        await listed.refresh()
        assert len(listed) == count
