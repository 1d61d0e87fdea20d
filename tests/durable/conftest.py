"""A real Temporal server, from `make test-durable`, and workers in the test's own process."""

import os
import uuid
from contextlib import AsyncExitStack

import pytest
from temporalio.client import Client as TemporalClient
from temporalio.worker import Worker

from tests.durable.support import open_store
from toolwire.temporal import AgentPlugin, Runs


@pytest.fixture
def address():
    if not (address := os.environ.get("TOOLWIRE_TEMPORAL")):
        pytest.fail("Run `make test-durable`.", pytrace=False)
    return address


@pytest.fixture
async def temporal(address):
    return await TemporalClient.connect(address)


@pytest.fixture
def name():
    """The test's task queue, and the id of its run."""
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def store(tmp_path):
    return open_store(tmp_path / "store")


@pytest.fixture
def runs(temporal, name, store):
    return Runs(temporal, task_queue=name, store=store)


@pytest.fixture
def worker(address, name, store):
    """Makes a worker for an agent, to use in `async with`."""

    async def worker(agent, *, store=store, client=None, **options):
        plugin = AgentPlugin({"agent": agent}, store=store, client=client)
        temporal = await TemporalClient.connect(address, plugins=[plugin])
        return Worker(temporal, task_queue=name, **options)

    return worker


@pytest.fixture
async def serve(worker, server):
    """Starts a worker that lasts until the test ends."""
    async with AsyncExitStack() as workers:

        async def serve(agent, **options):
            return await workers.enter_async_context(await worker(agent, **options))

        yield serve


@pytest.fixture
def start(serve, runs, name):
    """Starts a worker for an agent, and a run of it."""

    async def start(agent, messages="Go.", **options):
        await serve(agent)
        return await runs.start("agent", messages, id=name, **options)

    return start
