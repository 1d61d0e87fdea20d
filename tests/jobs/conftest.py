import asyncio
import re

import pytest

from toolwire import providers
from toolwire.operations.jobs import batch

APIS = ["responses", "chat", "messages", "gemini", "mistral"]


def model_for(api, url):
    spec = {"messages": "anthropic", "gemini": "google", "mistral": "mistral"}
    return providers.model(f"{spec.get(api, 'openai/' + api)}:m", api_key="dummy-key", base_url=url)


def asked(request):
    """The number in a request made by `questions`."""
    return int(re.search(rb"Question (\d+)", request.body)[1])


def echo(request):
    return f"Answer {asked(request)}"


def questions(count):
    return {number: f"Question {number}" for number in range(count)}


def answers(count):
    return {number: f"Answer {number}" for number in range(count)}


async def collect(job):
    """Each key's text or error. No key may come twice."""
    pairs = [pair async for pair in job]
    assert len(pairs) == len(dict(pairs))
    return {key: got if isinstance(got, Exception) else got.text for key, got in pairs}


async def polled(server, count=1):
    """Wait until the client has polled that many batches, and so knows their ids."""

    def polled_paths():
        return {r.path for r in server.requests if r.method == "GET" and "batch_" in r.path}

    assert await server._wait(lambda: len(polled_paths()) >= count, 20)


async def leave(job, server):
    reading = asyncio.create_task(collect(job))
    await polled(server)
    reading.cancel()
    await asyncio.wait([reading])


@pytest.fixture(params=APIS)
def model(request, server):
    return model_for(request.param, server.url)


@pytest.fixture
def store(tmp_path):
    return f"sqlite:///{tmp_path}/job.db"


@pytest.fixture(autouse=True)
def quick_listing(monkeypatch):
    monkeypatch.setattr(batch, "LONG_LISTING_SECONDS", 0.3)
    monkeypatch.setattr(batch, "LISTING_SECONDS", 0.3)
    monkeypatch.setattr(batch, "SHORT_LISTING_SECONDS", 0.2)
