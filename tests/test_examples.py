import asyncio
import json
import os
import socket
import sys
from asyncio.subprocess import PIPE

import aiohttp
import pytest

from tests.support.reference import REPO
from toolwire.testing import Call, ErrorReply, Reply, Stall


@pytest.fixture
def start(server):
    def start(name, *arguments):
        environment = {**os.environ, "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "dummy"}
        command = [sys.executable, "-u", REPO / "examples" / name, "openai:scripted", *arguments]
        return asyncio.create_subprocess_exec(
            *command, env=environment, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )

    return start


async def test_ask_files(start, server, tmp_path):
    (tmp_path / "note.txt").write_text("The code is 7.")
    calls = [
        Call("list_folder", {"path": None}),
        Call("read_file", {"path": "note.txt", "max_characters": None}),
        Call("read_file", {"path": "../x", "max_characters": 9}),
    ]
    server.script(Reply(calls=calls), "It is 7.", "Yes.")
    for question, answer in [("The code?", b"It is 7.\n"), ("Sure?", b"Yes.\n")]:
        process = await start("ask_files.py", tmp_path, question, "--history", tmp_path / "h.json")
        assert await process.communicate() == (answer, b"")
    results = [item["output"] for item in server.requests[2].json["input"] if "output" in item]
    assert results == ['["note.txt"]', "The code is 7.", "Error: ../x is outside the folder."]
    assert (tmp_path / "h.json").stat().st_mode & 0o777 == 0o600


async def test_ask_files_hides_dot_files_and_reports_a_cut(start, server, tmp_path):
    (tmp_path / ".git").mkdir()
    for name in (".env", ".git/config"):
        (tmp_path / name).write_text("PRIVATE")
    (tmp_path / "link").symlink_to(".env")
    paths = [".env", ".git/config", "link", "x/../.env"]
    calls = [Call("read_file", {"path": path, "max_characters": None}) for path in paths]
    server.script(
        Reply(calls=[*calls, Call("list_folder", {"path": None})]),
        Reply("\x1b[2JHalf", finish="length"),
    )
    process = await start("ask_files.py", tmp_path, "The key?")
    assert await process.communicate() == (
        b"\\x1b[2JHalf\n",
        b"The model did not finish: cut_off\n",
    )
    results = [item["output"] for item in server.requests[1].json["input"] if "output" in item]
    assert results == [*(f"Error: {path} is hidden." for path in paths), '["link"]']


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
async def test_batch_refuses_other_encodings(start, server, encoding):
    process = await start("batch.py")
    _, complaint = await process.communicate("Café\n".encode(encoding))
    assert (process.returncode, b"not UTF-8" in complaint, server.requests) == (1, True, [])


async def test_batch(start, server):
    active, most = set(), []

    async def answer(request):
        review = request.json["input"][0]["content"][0]["text"]
        active.add(review)
        most.append(len(active))
        await asyncio.sleep(0.02)
        active.remove(review)
        return "Oops" if review == "4" else json.dumps({"sentiment": "neutral", "topics": [review]})

    server.default = answer
    process = await start("batch.py", "--concurrency", "3")
    output, _ = await process.communicate("\n".join(map(str, range(1, 13))).encode())
    rows = {row["line"]: row for row in map(json.loads, output.splitlines())}
    assert rows.pop(4)["error"].startswith("OutputMismatchError")
    assert [row["topics"] for row in rows.values()] == [[str(line)] for line in rows]
    assert (len(rows), max(most) <= 3) == (11, True)


async def test_batch_shows_the_cost_of_a_stored_batch(start, server, tmp_path):
    server.default = Reply('{"sentiment": "neutral", "topics": []}', cost=0.25)
    for cost in (b"$0.5000", b"2/2"):
        process = await start("batch.py", "--batch", "--store", tmp_path)
        output, bar = await process.communicate(b"\xef\xbb\xbfGood.\r\n\r\nBad.")
        assert sorted(json.loads(row)["line"] for row in output.splitlines()) == [1, 3]
        assert cost in bar
    assert len(server.batches) == 1


async def test_batch_stops_when_no_line_could_succeed(start, server):
    server.default = ErrorReply(401, "Bad key.")
    process = await start("batch.py", "--concurrency", "2")
    _, complaint = await process.communicate(b"line\n" * 50)
    assert (process.returncode, b"Bad key." in complaint) == (1, True)
    assert len(server.requests) <= 2


async def test_relay(start, server):
    call = Call("days_between", {"start": "2031-01-01", "end": "2031-01-31"})
    stalling = Reply("one two", fault=Stall(after_events=-1))
    server.script(Reply(calls=[call]), "Thirty.", ErrorReply(401), stalling)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = await start("relay.py", "--port", str(port))
    try:
        assert b"Running on" in await process.stdout.readline()
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            assert await (await session.post("/ask", data="How long?")).text() == (
                'event: tool\ndata: {"name": "days_between", "result": "30"}\n\n'
                'event: text\ndata: "Thirty."\n\n'
                'event: done\ndata: "done"\n\n'
            )
            assert "AuthenticationError" in await (await session.post("/ask", data="Hi")).text()
            async with session.post("/ask", data="Hi") as leaving:
                await leaving.content.readline()
        await server.idle()
    finally:
        process.terminate()
        await process.communicate()
