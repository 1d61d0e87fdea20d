"""A generated client in front of a handler that the test writes."""

from contextlib import asynccontextmanager

from aiohttp import web

from toolwire import Backoff


@asynccontextmanager
async def calling(package, handle, **settings):
    runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        async with package.Client(url, backoff=Backoff(first=0), **settings) as client:
            yield client
    finally:
        await runner.cleanup()
