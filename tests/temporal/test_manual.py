"""The manual's page and the example run as they are written."""

import asyncio
import os
import re
import sys
import types
from asyncio.subprocess import PIPE

import pytest
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.runs.support import calling, outputs
from tests.support.reference import REPO

pytestmark = pytest.mark.durable


async def test_the_page(address, server, name, tmp_path, monkeypatch):
    server.script(*2 * [calling("refund", order=7), '{"refunded": true}'])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "manual", page := types.ModuleType("manual"))
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    text = (REPO / "docs/durable.md").read_text("utf-8").replace("localhost:7233", address)
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, vars(page))
    await page.main()
    temporal = await Client.connect(address, plugins=[page.plugin])
    # The sandbox cannot import a page.
    options = {"workflows": [page.Ticket], "workflow_runner": UnsandboxedWorkflowRunner()}
    async with Worker(temporal, task_queue=name, **options):
        ticket = await temporal.start_workflow("Ticket", "Go.", id=name, task_queue=name)
        await server.received(3, timeout=60)
        events = (await ticket.fetch_history()).events
        started = (e.start_child_workflow_execution_initiated_event_attributes for e in events)
        runs = page.Runs(temporal, task_queue=name)
        run = await runs.get(next(filter(None, (child.workflow_id for child in started))))
        await run.approve(*await run.pending())
        assert await ticket.result() is True
    assert outputs(server.requests[3]) == ["Order 7 was refunded."]


async def test_the_example(address, server, name, tmp_path):
    def launch(*arguments):
        command = [sys.executable, REPO / "examples/durable.py", "--address", address, *arguments]
        variables = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "dummy"}
        return asyncio.create_subprocess_exec(
            *command, cwd=tmp_path, env=variables, stdin=PIPE, stdout=PIPE
        )

    server.script(calling("refund", order="A7", dollars=20), "It is refunded.")
    worker = await launch("work", "openai:scripted")
    try:
        first, _ = await (await launch("ask", name, "Refund A7.")).communicate(b"y\n")
        again, _ = await (await launch("ask", name, "Refund A7.")).communicate(b"")
    finally:
        worker.kill()
    assert first == b"Allow refund {'order': 'A7', 'dollars': 20}? [y/N] It is refunded.\n"
    assert again == b"It is refunded.\n"
    assert (await worker.communicate())[0].decode() == f"{name}: paying 20 dollars on order 'A7'\n"
