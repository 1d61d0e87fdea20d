"""A client and its tools, generated from a running FastAPI application and used against it."""

import hashlib
import json
import re
import sys
from importlib import import_module

import pytest

from tests.codegen.emitting import library
from tests.codegen.support import built, save
from tests.support.manual import run_page
from tests.support.reference import REPO
from toolwire import Client, Request, ToolCall, dispatch, errors, policy
from toolwire.runtime import File
from toolwire.runtime.openapi import download, raw
from toolwire.testing import Call, Reply, ScriptedServer

EVERY_ID = list(range(1, library.BOOKS + 1))


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return library.generated_package(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module")
def tools(package):
    return import_module(f"{package.__name__}.tools")


@pytest.fixture
async def url():
    async with library.running() as url:
        yield url


@pytest.fixture
async def api(package, url):
    async with package.Client(url, api_key=library.KEY) as api:
        yield api


async def test_each_kind_of_paging_gives_every_item_once(package, api):
    for method, requests in [
        (api.list_books_iter, 4),  # Only an empty page shows that this one has ended.
        (api.get_shelf_iter, 3),
        (api.get_feed_iter, 3),
        (api.list_linked_iter, 3),
    ]:
        statuses = []
        books = [b async for b in method(on_reply=lambda s, _, to=statuses: to.append(s))]
        assert [book.id for book in books] == EVERY_ID
        assert {type(book) for book in books} == {package.models.Book}
        assert statuses == [200] * requests


async def test_streams_are_typed(package, api):
    for method in (api.book_lines, api.book_events):
        assert method.__annotations__["return"] == "EventStream[models.Book]"
        async with method() as books:
            assert [book.id async for book in books] == EVERY_ID
    assert [title async for title in api.title_events()] == ['A "title"\non two lines']
    assert len((await raw(api.book_events)).parse()) == library.BOOKS


async def test_uploads_from_a_path_a_file_and_an_iterator(api, tmp_path):
    content = bytes(range(256)) * 20_000  # Too large to be read at once.
    (path := tmp_path / "scan.tif").write_bytes(content)

    async def pieces():
        for start in range(0, len(content), 1_000_000):
            yield content[start : start + 1_000_000]

    with path.open("rb") as file:
        for source, is_sized in [(path, True), (file, True), (File("scan.tif", pieces()), False)]:
            progress = []
            receipt = await api.upload_scan(
                body={"file": source, "name": "é"}, on_upload=lambda *a, to=progress: to.append(a)
            )
            assert receipt.name == "é: scan.tif"
            assert receipt.sha256 == hashlib.sha256(content).hexdigest()
            sent, total = progress[-1]
            assert sent > len(content) > progress[2][0]
            assert total == (sent if is_sized else None)


async def test_downloads_to_a_path_and_to_an_iterator(api, tmp_path):
    size, progress = 3_000_000, []
    saving = download(api.download_scan, size, on_download=lambda *done: progress.append(done))
    assert await saving.save(tmp_path / "scan") == size
    assert (tmp_path / "scan").read_bytes() == b"x" * size
    assert (len(progress) > 1, progress[-1]) == (True, (size, size))
    async with download(api.download_scan, size=size) as chunks:
        assert chunks.headers["Content-Length"] == str(size)
        assert sum([len(chunk) async for chunk in chunks]) == size


async def test_errors_have_the_reply(package, api):
    with pytest.raises(errors.ProviderError, match="HTTP 404: No such book") as caught:
        await api.get_book(99)
    assert caught.value.headers["X-Books"] == str(library.BOOKS)
    with pytest.raises(errors.ProviderError) as caught:
        await api.add_book(body=package.models.Book(title=""))
    assert caught.value.detail.detail[0].loc == ["body", "title"]


async def test_the_manuals_code_runs(package, api, url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "library_api", package)
    monkeypatch.setenv("LIBRARY_URL", url)
    monkeypatch.setenv("LIBRARY_KEY", library.KEY)
    await run_page("docs/generated-calls.md", "py", client=api)
    printed = capsys.readouterr().out
    assert printed.count("Volume 7") == 2  # From the pages, and from the stream.
    assert "200 1000" in printed
    assert "404 application/json {'detail': 'No such book'}" in printed


async def test_the_manuals_overlay_applies(url, tmp_path):
    page = (REPO / "docs/reference/generator.md").read_text("utf-8")
    overlay = save(tmp_path / "overlay.yaml", re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    package = built(tmp_path, library.application().openapi(), "--overlay", overlay)
    async with package.Client(url, api_key=library.KEY) as api:
        assert [book.id async for book in api.get_feed_iter()] == EVERY_ID


async def test_a_model_drives_the_api_through_run(api, tools):
    offered = tools.make_tools(api)
    by_name = {tool.name: tool for tool in offered}
    writes = []

    def approve(call):
        if not by_name[call.name].annotations["readOnlyHint"]:
            writes.append(call.name)
        return True

    # In strict form, an argument that is left out is null.
    adding = Call("add_book", {"body": {"title": "New", "shelf": None}})
    reading = [Call("get_book", {"book_id": n}) for n in (library.BOOKS + 1, 99)]
    async with ScriptedServer() as model, Client(policy=policy.auto_strict) as client:
        model.script(Reply(calls=[adding]), Reply(calls=reading), "Done.")
        request = Request("Add a book.", tools=offered)
        result = await client.run(model.model(), request, approve=approve).result()
    sent = model.requests[-1].json
    added, found, missing = [item["output"] for item in sent["input"] if "output" in item]
    assert (result.text, writes) == ("Done.", ["add_book"])
    assert json.loads(added) == json.loads(found) == {"id": 8, "title": "New", "shelf": "red"}
    assert missing == "Error: HTTP 404: No such book"
    assert {tool["strict"] for tool in sent["tools"]} == {True}
    assert by_name["get_book"].description.endswith("Look up one book by its number.")
    assert list(by_name["add_book"].schema["properties"]["body"]["properties"]) == [
        "title",
        "shelf",
    ]
    assert tools.LEFT_OUT == {
        "book_lines": "its reply is a stream",
        "book_events": "its reply is a stream",
        "title_events": "its reply is a stream",
        "upload_scan": "it uploads a file",
        "download_scan": "its reply is binary",
    }


async def test_a_wrong_key_ends_the_run(package, url, tools):
    async with package.Client(url, api_key="wrong") as api:
        async with ScriptedServer() as model, Client() as client:
            model.script(Reply(calls=[Call("get_book", {"book_id": 1})]))
            with pytest.raises(errors.AuthenticationError, match="Wrong key"):
                await client.run(model.model(), Request("?", tools=tools.make_tools(api))).result()


async def test_a_tool_cannot_reach_the_route_below_its_own(api, tools):
    assert await api.get_author("ann/address") == "private"  # The server unescapes the slash.
    call = ToolCall("1", "get_author", {"name": "ann/address"})
    result = await dispatch(tools.make_tools(api, "get_author"), call)
    assert (result.is_error, "cannot have a slash" in result.text) == (True, True)
