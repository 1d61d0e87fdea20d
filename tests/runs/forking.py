"""A server that forks after making its `Runs`: python -m tests.runs.forking URL FOLDER STORE

The child starts a run. The parent stops it during the reply, and prints the text that was kept.
"""

import asyncio
import os
import sys

from tests.runs.process import make_agent
from toolwire import Client
from toolwire.runs import Runs


async def own(client, runs, started):
    async with client, runs:
        run = await runs.start("agent", "Go.", id="run")
        await anext(run.events())
        os.write(started, b".")
        await run.result()


async def stop(client, runs):
    async with client, runs:
        await (run := await runs.get("run")).stop()
        print((await run.result()).text)


def main(url, folder, store):
    runs = Runs(client := Client(), {"agent": make_agent(url, folder)}, store=store)
    reading, writing = os.pipe()
    if not os.fork():
        asyncio.run(own(client, runs, writing))
        return
    os.close(writing)
    os.read(reading, 1)
    asyncio.run(stop(client, runs))
    os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
