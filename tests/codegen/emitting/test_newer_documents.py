"""OpenAPI 3.2, Kubernetes' conventions, and what a package from the first generator keeps."""

import asyncio
import json

import pytest

from tests.codegen.support import (
    built,
    check_with_ruff_and_mypy,
    content,
    document,
    obj,
    ref,
    save,
)
from toolwire import Backoff, errors
from toolwire.runtime import Unknown
from toolwire.runtime.openapi import WatchEvent
from toolwire_codegen.emitting.output import MARK

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
WATCH = "application/json;stream=watch"
PATCHES = ["apply-patch+yaml", "json-patch+json", "merge-patch+json", "strategic-merge-patch+json"]


def items(schema, media_type="text/event-stream"):
    return {"content": {media_type: {"itemSchema": schema}}}


def get(name, response, **more):
    return {f"/{name}": {"get": {"operationId": name, "responses": {"200": response}, **more}}}


def encoded(schema):
    return TEXT | {"contentMediaType": "application/json", "contentSchema": schema}


def watched(schema):
    return {"content": {kind: {"schema": schema} for kind in ("application/json", WATCH)}}


NAMED = obj("data", data=TEXT, event=TEXT) | {
    "oneOf": [
        {"properties": {"event": {"const": "log"}}},
        {"properties": {"event": {"const": "started"}, "data": encoded(ref("Pod"))}},
        {"properties": {"event": {"const": "stopped"}, "data": encoded(obj(name=TEXT))}},
    ]
}
FILTER = {"name": "filter", "in": "querystring"}
FORM = content(obj(a=TEXT, b={"type": "array"}), "application/x-www-form-urlencoded")
COOKIE = {"name": "c", "in": "cookie", "style": "cookie", "schema": TEXT}
WATCH_FLAG = {"name": "watch", "in": "query", "schema": {"type": "boolean"}}
PATCH = {"content": {f"application/{kind}": {"schema": ref("Patch")} for kind in PATCHES}}
CACHED = {"200": content(ref("Pod")), "304": {"description": ""}}
SPEC = document(
    {
        "Pod": obj(name=TEXT),
        "PodList": obj(items={"type": "array", "items": ref("Pod")}),
        "WatchEvent": obj(type=TEXT, object={"type": "object"}),
        "Patch": {"type": "object"},
    },
    get("named", items(NAMED))
    | get("text", items(obj(data=TEXT)))
    | get("direct", items(obj(data=ref("Pod"), event=TEXT)))
    | get("bare", items(ref("Pod")))
    | get("shared", {"content": {"application/json-seq": {"$ref": "#/components/mediaTypes/Pods"}}})
    | get("rows", items({"type": "array", "items": ref("Pod")}, "application/jsonl"))
    | get("form", {}, parameters=[FILTER | FORM, COOKIE])
    | get("encoded", {}, parameters=[FILTER | content(obj(a=TEXT))])
    | get("pods", watched(ref("PodList")), parameters=[WATCH_FLAG])
    | get("watch", watched(ref("WatchEvent")), parameters=[WATCH_FLAG])
    | {
        "/pod": {
            "get": {"operationId": "cached", "responses": CACHED},
            "patch": {"operationId": "patch", "requestBody": PATCH},
            "post": {
                "operationId": "load",
                "requestBody": items(ref("Pod"), "application/json-seq"),
            },
            "query": {"operationId": "find", "requestBody": content(ref("Pod"))},
            "additionalOperations": {"LINK": {"operationId": "link"}},
        }
    },
    components={"mediaTypes": {"Pods": {"itemSchema": ref("Pod")}}},
    openapi="3.2.0",
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("newer")


@pytest.fixture(scope="module")
def package(directory):
    return built(directory, SPEC, "--tools")


@pytest.fixture
async def client(package, server):
    async with package.Client(server.url, max_retries=0) as client:
        yield client


async def everything(stream):
    return [event async for event in stream]


async def test_an_events_name_decides_its_type(package, client, server):
    named = [("log", "12"), ("stopped", '{"name": "a"}'), ("started", "{}"), ("new", "?")]
    server.stream("".join(f"event: {name}\ndata: {data}\n\n" for name, data in named))
    assert await everything(client.named()) == [
        "12",
        package.models.NamedStoppedEvent(name="a"),
        package.models.Pod(),
        Unknown({"event": "new", "data": "?"}),
    ]


async def test_the_other_forms_of_item_schema(package, client, server):
    pod, data = package.models.Pod(name="a"), '{"name": "a"}'
    for method, kind, body, expected in [
        (client.text, "text/event-stream", f"data: {data}\n\n", data),
        (client.direct, "text/event-stream", f"data: {data}\n\n", pod),
        (client.bare, "text/event-stream", f"data: {data}\n\n", pod),
        (client.shared, "application/json-seq", f"\x1e{data}\n", pod),
        (client.rows, "application/jsonl", f"[{data}]\n", [pod]),
    ]:
        server.reply(body * 2, content_type=kind)
        assert await everything(method()) == [expected] * 2
    await client.load(body=[pod, pod])
    assert server.last.body == b'\x1e{"name":"a"}\n' * 2


async def test_further_methods(client, server):
    sent = []

    async def record(reader, writer):  # aiohttp's own server does not know every method.
        sent.append((await reader.readuntil(b"\r\n\r\n")).split()[0])
        writer.write(b"HTTP/1.1 500 No\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
        await reader.read()
        writer.close()

    async with await asyncio.start_server(record, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        async with type(client)(url, max_retries=1, backoff=Backoff(first=0)) as other:
            for call in (other.find(body={}), other.link()):
                with pytest.raises(errors.ServerError):
                    await call
    assert sent == [b"QUERY", b"QUERY", b"LINK"]


async def test_a_whole_query_string_and_an_unencoded_cookie(client, server):
    await client.form(filter={"a": "x&y", "b": [1, 2]}, c="a%20b")
    assert (server.last.target, server.last.headers["cookie"]) == (
        "/form?a=x%26y&b=1&b=2",
        "c=a%20b",
    )
    await client.encoded(filter={"a": "#"})
    assert server.last.target == "/encoded?%7B%22a%22%3A%22%23%22%7D"
    with pytest.raises(errors.RequestError, match="cannot contain ';'"):
        await client.form(c="a; admin=1")


async def test_a_watch_yields_typed_changes_and_raises_its_error(package, client, server):
    lines = [
        {"type": "ADDED", "object": {"name": "a"}},
        {"type": "ERROR", "object": {"message": "too old resource version", "code": 410}},
    ]
    for method, first in [
        (client.pods_stream, WatchEvent("ADDED", package.models.Pod(name="a"))),
        (client.watch_stream, package.models.WatchEvent(type="ADDED", object={"name": "a"})),
    ]:
        server.reply("".join(json.dumps(line) + "\n" for line in lines))
        async with method() as changes:
            assert await anext(changes) == first
            with pytest.raises(errors.ProviderError, match="410: too old"):
                await anext(changes)
        assert server.last.target.endswith("?watch=true")


async def test_a_patch_goes_as_the_media_type_that_fits_it(client, server):
    for body, chosen, expected in [
        ([{"op": "remove", "path": "/a"}], None, "json-patch+json"),
        ({"a": None}, None, "strategic-merge-patch+json"),
        ({"a": None}, "merge-patch+json", "merge-patch+json"),
        ({"a": 1}, "apply-patch+yaml", "apply-patch+yaml"),
    ]:
        await client.patch(body=body, content_type=chosen and f"application/{chosen}")
        assert server.last.headers["content-type"] == f"application/{expected}"
        assert json.loads(server.last.body) == body


PROGRAM = """from typing import assert_type

from api import Client, models
from toolwire.runtime.openapi import raw


async def main(client: Client) -> None:
    await client.patch(body=[{"op": "remove"}], timeout=5)
    assert_type((await raw(client.cached)).parse(), models.Pod)
    async for change in client.pods_stream():
        assert_type(change.object, models.Pod)
"""


def test_the_output_and_a_program_pass_the_checkers(package, directory):
    save(directory / "program.py", f"# ruff: noqa: I001\n{PROGRAM}")
    check_with_ruff_and_mypy(directory, "api", "program.py")


def test_a_package_from_the_first_generator_gets_the_types_of_a_new_one(tmp_path):
    manifest = {"about": MARK, "notes": [], "names": {"classes": {}, "methods": {}}}
    save(tmp_path / "api/toolwire-codegen.json", manifest)
    new = built(tmp_path, SPEC).Client
    assert new.rows.__annotations__["return"] == "EventStream[list[models.Pod]]"
    assert new.cached.__annotations__["return"] == "models.Pod"
