"""Fixtures that run one test on every engine. Those that need a server are marked `durable`."""

import gzip
import os
import uuid
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from temporalio.client import Client as TemporalClient
from temporalio.worker import Worker

from scripts.durable import s3_store
from tests.runs.support import histories
from toolwire import temporal
from toolwire.runs import Runs
from toolwire.runs.log import open_store
from toolwire.stores.backend import Write

POSTGRES = pytest.param("postgres", marks=pytest.mark.durable)
TEMPORAL = pytest.param("temporal", marks=pytest.mark.durable)
local_engines = pytest.mark.parametrize("engine", ["sqlite", POSTGRES])


class Site:
    """An application's store and processes, which here all share the test's own."""

    def __init__(self, engine, location, client, queue, address):
        self.engine, self.location, self.client = engine, location, client
        self.queue, self.address = queue, address
        self.store = open_store(location)
        self.temporal = None
        self.open = []

    @asynccontextmanager
    async def process(self, agent=None, *, store=None, heartbeat_timeout=30, **options):
        """Yields the `Runs` of a process with this agent, or none. `options` are a `Worker`'s."""
        agents, store = {"agent": agent} if agent else {}, store or self.location
        async with AsyncExitStack() as stack:
            if self.address is None:
                runs = Runs(self.client, agents, store=store, heartbeat_timeout=heartbeat_timeout)
            else:
                plugin = temporal.AgentPlugin(agents, store=store, client=self.client)
                self.temporal = await TemporalClient.connect(self.address, plugins=[plugin])
                if agent:
                    worker = Worker(self.temporal, task_queue=self.queue, **options)
                    await stack.enter_async_context(worker)
                runs = temporal.Runs(
                    self.temporal,
                    task_queue=self.queue,
                    store=self.location,
                    heartbeat_timeout=heartbeat_timeout,
                )
            self.open.append(await stack.enter_async_context(runs))
            stack.callback(self.open.remove, runs)
            yield runs

    async def objects(self):
        """What the runs have stored, by path."""
        backend = self.store._backend
        paths = sorted(path for path in await backend.scan("") if "/workers/" not in path)
        found = zip(paths, await backend.read(paths), strict=True)
        return {path: data for path, data in found if data and path.endswith(".gz")}

    async def stored(self):
        return b"".join(map(gzip.decompress, (await self.objects()).values()))

    async def overwrite(self, path, data):
        backend = self.store._backend
        await (backend.write(Write(path, data, True, True)) if data else backend.delete([path]))

    async def history(self, id):
        """All that Temporal has of a run."""
        found = await histories(self.temporal, id) if self.temporal else []
        return b"".join(event.SerializeToString() for one in found for event in one.events)


class Latest:
    """Stands for the `Runs` of the process that was opened last."""

    def __init__(self, site):
        self._site = site

    def __getattr__(self, name):
        return getattr(self._site.open[-1], name)


@pytest.fixture(params=["sqlite", POSTGRES, TEMPORAL])
def engine(request):
    return request.param


@pytest.fixture
def name():
    """The test's task queue, and the id of its run."""
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
async def site(engine, request, tmp_path, client, name, server):
    location = f"sqlite:///{tmp_path}/runs.db"
    if engine == "postgres":
        location = request.getfixturevalue("postgres").new_database()
    elif engine == "temporal" and os.environ.get("TOOLWIRE_S3"):
        location = s3_store(request.getfixturevalue("s3"), name)
    elif engine in ("temporal", "directory"):
        location = str(tmp_path / "store")
    address = request.getfixturevalue("address") if engine == "temporal" else None
    site = Site(engine, location, client, name, address)
    async with site.process():
        yield site
    await site.store.aclose()


@pytest.fixture
def runs(site):
    return Latest(site)


@pytest.fixture
async def serve(site):
    """Opens a process that lasts until the test ends."""
    async with AsyncExitStack() as processes:
        yield lambda agent, **options: processes.enter_async_context(site.process(agent, **options))


@pytest.fixture
def start(serve, name):
    """Opens a process for an agent, and starts a run of it."""

    async def start(agent, messages="Go.", **options):
        return await (await serve(agent)).start("agent", messages, id=name, **options)

    return start
