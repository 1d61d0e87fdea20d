"""Pages on the real npm clients, each in a Node.js process."""

import asyncio
import itertools
import json
from asyncio.subprocess import PIPE
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.runs.engines import name, site  # noqa: F401
from tests.support.servers import address, s3  # noqa: F401
from tests.ui.conftest import ann, engine, serve, shop  # noqa: F401

HERE = Path(__file__).parent
PATIENCE = 45  # Seconds, so that a test fails instead of hanging.


class Browser:
    """Sends commands to page.js. They may overlap, as clicks and streams do."""

    def __init__(self, kind, process):
        self.kind, self._process = kind, process
        self._ids, self._replies = itertools.count(), {}
        self._reader = asyncio.create_task(self._read())

    async def open(self, url, *, load=False):
        """A new tab on Ann's chat."""
        tab = Tab(self, next(self._ids))
        await tab.open(f"{url}/{'ag-ui' if self.kind == 'agui' else 'ai-sdk'}/", "chat", "ann")
        if load:
            await tab.load()
        return tab

    def command(self, *words):
        reply = self._replies[id := next(self._ids)] = asyncio.Future()
        self._process.stdin.write(json.dumps([id, *words]).encode() + b"\n")
        return asyncio.create_task(asyncio.wait_for(reply, PATIENCE))

    async def _read(self):
        async for line in self._process.stdout:
            id, view, error = json.loads(line)
            if error or view["warnings"]:
                self._replies[id].set_exception(AssertionError(error or view["warnings"]))
            else:
                self._replies[id].set_result(SimpleNamespace(**view))
        for reply in self._replies.values():
            reply.cancel()


class Tab:
    """Any method is that of a tab in page.js. It starts at once, and gives what the page shows."""

    def __init__(self, browser, id):
        self._browser, self._id = browser, id

    def __getattr__(self, method):
        return lambda *arguments: self._browser.command(self._id, method, *arguments)


@pytest.fixture(params=["ai6", "ai7", "agui"])
async def browser(request):
    if not (HERE / "node_modules").exists():
        pytest.fail("Run `make test-browser`.", pytrace=False)
    command = ["node", HERE / "page.js", request.param]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=2**26)
    yield Browser(request.param, process)
    process.stdin.close()
    await process.wait()
