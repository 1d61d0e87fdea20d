"""Serves `api.yaml` until its standard input closes."""

import asyncio
import json
import sys

from aiohttp import web

ARCHIVE_SIZE = 1024**3
PAGE_SIZE = 30
ISSUE = {
    "number": 7,
    "title": "The export stops half way",
    "body": "It stops after the first thousand rows, with no message. " * 5,
    "state": "open",
    "locked": False,
    "author": {"id": 1, "login": "reporter", "admin": False},
    "labels": [{"name": "bug", "color": "d73a4a"}, {"name": "export", "color": "0075ca"}],
    "created_at": "2026-01-02T03:04:05Z",
    "closed_at": None,
}
CHUNK = bytes(range(256)) * 4096


def answering(data):
    body = json.dumps(data).encode()

    async def answer(request):
        await request.read()
        return web.Response(body=body, content_type="application/json")

    return answer


async def send_archive(request):
    response = web.StreamResponse(headers={"content-length": str(ARCHIVE_SIZE)})
    await response.prepare(request)
    for _ in range(ARCHIVE_SIZE // len(CHUNK)):
        await response.write(CHUNK)
    return response


async def receive_archive(request):
    part, size = await (await request.multipart()).next(), 0
    while chunk := await part.read_chunk(len(CHUNK)):
        size += len(chunk)
    return web.json_response(size)


async def main():
    app = web.Application(client_max_size=2 * ARCHIVE_SIZE)
    app.router.add_get("/issues/{number}", answering(ISSUE))
    app.router.add_get("/projects/{project}/issues", answering([ISSUE] * PAGE_SIZE))
    app.router.add_post("/projects/{project}/issues", answering(ISSUE))
    app.router.add_get("/archive", send_archive)
    app.router.add_put("/archive", receive_archive)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
