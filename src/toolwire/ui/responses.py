"""Sends a stream of server-sent events over ASGI, with keep-alives."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send


class EventsResponse(Response):
    """Unlike `StreamingResponse`, it notices at once that a browser has left, and writes a comment
    every `keep_alive` seconds, so that a proxy does not hang up while a tool works."""

    def __init__(
        self, chunks: AsyncGenerator[bytes, None], headers: Mapping[str, str], keep_alive: float
    ) -> None:
        self._chunks, self._keep_alive = chunks, keep_alive
        self.status_code, self.background = 200, None
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(data: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": data, "more_body": more})

        async def relay() -> None:
            async for data in self._chunks:
                if data:
                    await write(data)

        async def keep_alive() -> None:
            while True:
                await asyncio.sleep(self._keep_alive)
                await write(b":\n\n")

        async def disconnection() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async with aclosing(self._chunks):
            with suppress(OSError):  # How some servers say that the browser has left.
                await send(
                    {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
                )
                tasks = [asyncio.create_task(job()) for job in (relay, keep_alive, disconnection)]
                try:
                    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)
                done.pop().result()
                await write(b"", more=False)
