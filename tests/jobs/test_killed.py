"""A job's process is killed at random points, and started again until it finishes."""

import asyncio
import json
import random
import sys
from collections import Counter

import pytest

from tests.jobs.conftest import answers, asked, echo

COUNT = 400
PROGRAM = f"""
import asyncio, json, sys
from toolwire import Client, Pace, providers
from toolwire.operations.jobs import batch
from toolwire.protocols.batches import anthropic, gemini, mistral, openai

spec, url, store, mode = sys.argv[1:]
batch.LONG_LISTING_SECONDS = batch.LISTING_SECONDS = batch.SHORT_LISTING_SECONDS = 1
for api in (anthropic, gemini, mistral, openai):
    api.MAX_REQUESTS = 150

async def main():
    model = providers.model(spec, api_key="dummy", base_url=url)
    requests = ((n, f"Question {{n}}") for n in range({COUNT}))
    async with Client(pace=Pace(concurrency=8)) as client:
        async for key, outcome in client.map(model, requests, batch=mode == "batch", store=store):
            print(json.dumps([key, outcome.text]), flush=True)

asyncio.run(main())
"""


async def run_until_finished(server, spec, store, mode, kill_points):
    """The outcomes that each life printed. A life ends a moment after so many more requests."""
    chance, lives = random.Random(spec), []
    for point in [*kill_points, None]:
        before = len(server.requests)
        arguments = "-c", PROGRAM, spec, server.url, store, mode
        process = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, stdout=asyncio.subprocess.PIPE
        )
        output = asyncio.create_task(process.communicate())
        if point is not None:
            reached = asyncio.create_task(server.received(before + point, timeout=60))
            await asyncio.wait([reached, output], return_when=asyncio.FIRST_COMPLETED)
            reached.cancel()
            await asyncio.sleep(chance.choice([0, 0, 0.002, 0.01]))
            if process.returncode is None:
                process.kill()
        lives.append([json.loads(line) for line in (await output)[0].split(b"\n")[:-1]])
        yield lives[-1]
    assert process.returncode == 0
    assert len(lives[-1]) == COUNT and dict(lives[-1]) == answers(COUNT)


@pytest.mark.parametrize("kind", ["sqlite", "directory"])
async def test_a_live_job_pays_for_nothing_that_it_had_given(server, store, tmp_path, kind):
    server.default, given, seen = echo, set(), 0
    points = random.Random(kind).sample(range(1, 110), 3)
    location = store if kind == "sqlite" else str(tmp_path)
    async for outcomes in run_until_finished(server, "openai/chat:m", location, "live", points):
        assert not given & set(map(asked, server.requests[seen:]))
        given, seen = given | dict(outcomes).keys(), len(server.requests)
    assert len(server.requests) <= COUNT + 8 * len(points)  # Only those that were in flight.


@pytest.mark.parametrize("spec", ["openai:m", "anthropic:m", "google:m", "mistral:m"])
async def test_no_batch_is_created_twice(server, store, spec):
    server.default = echo
    points = [1, 2, *random.Random(spec).sample(range(1, 9), 3)]
    async for _ in run_until_finished(server, spec, store, "batch", points):
        pass
    submitted = Counter(asked(r) for b in server.batches.values() for r in b.requests.values())
    assert submitted == Counter(range(COUNT))
    assert {file.purpose for file in server.files.values()} <= {"batch_output"}
