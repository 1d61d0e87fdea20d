"""Real batch flows, replayed through the client. Only the ids of their requests are ours."""

import asyncio
import json
import re
from urllib.parse import urlsplit

import pytest

import toolwire as tw
from tests.jobs.conftest import collect
from tests.support.reference import json_lines
from toolwire.operations.jobs import batch
from toolwire.protocols.batches import openai
from toolwire.testing import RawReply, Stall


@pytest.fixture(autouse=True)
def known_label(monkeypatch):
    monkeypatch.setattr(batch, "token_hex", lambda _: "x")


def flow(id):
    [found] = [f for f in json_lines("batches/recordings.jsonl") if f["id"] == f"rb-batch-{id}"]
    return [e for e in found["exchanges"] if "inline=true" not in e["request"]["url"]]


def reply_of(exchange, key="custom_id"):
    body = exchange["response"]["body"]
    text = body["text"] if "text" in body else json.dumps(body["json"])
    return RawReply(re.sub(r'"custom_id": ?"(\d)"', rf'"{key}":"toolwire-x-\1"', text))


def route(method, url):
    return method, re.sub("^/v1(beta)?", "", urlsplit(url).path)


@pytest.mark.parametrize(
    ("id", "model", "texts", "deleted"),
    [
        ("anthropic-3291d", "anthropic:claude-haiku-4-5", ["4", "Jupiter"], 0),
        ("anthropic-770af", "anthropic:claude-haiku-4-5", ["6"], 0),
        ("google-0a5ff", "google:gemini-2.5-flash", ["4", "Jupiter"], 0),
        ("mistral-7d3df", "mistral:mistral-small-latest", ["4", "Jupiter"], 1),
        ("openai-7be92", "openai:gpt-5-nano", ["4", "Jupiter"], 1),
    ],
)
async def test_a_finished_batch(server, id, model, texts, deleted):
    exchanges, charges = flow(id), []
    server.script(*(reply_of(e, "key" if "google" in id else "custom_id") for e in exchanges))
    server.default = RawReply("{}")
    model = tw.providers.model(model, api_key="dummy", base_url=server.url)
    async with tw.Client(on_charge=charges.append) as client:
        got = await collect(client.map(model, enumerate(["Hi"] * len(texts)), batch=True))
    assert len(got) == len(texts) and all(text in got[n] for n, text in enumerate(texts))
    assert all(charge.usage.input_tokens and charge.usage.batch for charge in charges)
    sent = [route(request.method, request.path) for request in server.requests]
    recorded = [route(e["request"]["method"], e["request"]["url"]) for e in exchanges]
    assert sent[: len(recorded)] == recorded
    assert [method for method, _ in sent[len(recorded) :]] == ["DELETE"] * deleted


async def test_a_cancelled_batch(server, client):
    created, cancelled = flow("anthropic-3806e")
    server.script(
        reply_of(created), RawReply(fault=Stall(before_headers=True)), reply_of(cancelled)
    )
    job = client.map(server.model("messages"), {0: "Hi"}, batch=True)
    reading = asyncio.create_task(collect(job))
    await server.received(2)
    await job.cancel()
    assert server.requests[2].path == urlsplit(cancelled["request"]["url"]).path
    await job.aclose()
    await asyncio.gather(reading, return_exceptions=True)


def test_a_batch_of_embeddings_has_the_same_envelope():
    _, *statuses, results = flow("openai-0d52c")
    read = [openai.retrieve("b").parse(e["response"]["body"]["json"], {}) for e in statuses]
    assert [status.ending for status in read] == [None] * (len(read) - 1) + ["completed"]
    lines = [openai.result(json.loads(line)) for line in reply_of(results).body.splitlines()]
    assert [line.id for line in lines if line.reply] == ["toolwire-x-0", "toolwire-x-1"]
