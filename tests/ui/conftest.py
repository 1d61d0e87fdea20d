from contextlib import AsyncExitStack

import aiohttp
import pytest

from tests.runs.engines import name, site  # noqa: F401
from tests.support.asgi import serving
from tests.support.servers import address, postgres, s3  # noqa: F401
from tests.ui.support import Shop, Visitor, make_app


@pytest.fixture
def shop(server):
    return Shop(server.model())


@pytest.fixture
def engine():
    return "sqlite"


@pytest.fixture
async def serve(site, shop):  # noqa: F811
    """Starts a site with `chat_app`'s options, and gives a visitor to it."""
    async with AsyncExitStack() as stack:

        async def serve(agent=shop.agent, **options):
            serve.runs = await stack.enter_async_context(site.process(agent))
            url = await stack.enter_async_context(
                serving(make_app(serve.runs, site.queue, **options))
            )
            http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True))
            return Visitor(await stack.enter_async_context(http), url)

        yield serve
        shop.gate.set()


@pytest.fixture
async def ann(serve):
    return await serve()
