"""One server process of a site: python -m tests.browser.process MODEL_URL STORE"""

import asyncio
import sys

from tests.support.asgi import serving
from tests.ui.support import Shop, make_app
from toolwire import Client
from toolwire.providers import OpenAI
from toolwire.runs import Runs


async def main(model_url, store):
    shop = Shop(OpenAI(api_key="dummy", base_url=model_url).responses("scripted"))
    async with Client() as client, Runs(client, {"agent": shop.agent}, store=store) as runs:
        async with serving(make_app(runs, keep_alive=0.2)) as url:
            print(url, flush=True)
            await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
