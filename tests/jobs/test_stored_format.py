"""A job that an earlier release stored goes on, and pays for nothing again.

`job-v1.json` is a store of this job on each API, as toolwire wrote it: a live reply, a refusal, a
batch's reply and a batch that is still running. Never record it again. It also pins the names of
results, which depend on the schemas that are derived from types.
"""

import gzip
import json
from hashlib import sha256
from pathlib import Path
from uuid import UUID

import attrs
import pytest

import toolwire as tw
from tests.jobs.conftest import APIS, collect, echo, leave, model_for

SAMPLE = Path(__file__).with_name("job-v1.json")


@attrs.frozen
class Total:
    total: int


def look_up(order: int, notes: bool = False) -> str:
    """Find an order."""


CALL = tw.ToolCall("call00001", "look_up", {"order": 7}, '{"order":7}')
HISTORY = ["Question 2", tw.Message.assistant(CALL), tw.Message.tool(CALL, "Sent.")]
LIVE = {
    ("typed", 1): tw.Request("Question 0", system="Add up.", output=Total),
    Path("refused.txt"): tw.Request("Question 1", max_tokens=50),
}
BATCHED = {UUID(int=2): tw.Request(HISTORY, tools=[tw.Tool.make(look_up)])}
RUNNING = {3: "Question 3", "four": "Question 4"}


def write_store(objects, directory, model):
    place = json.dumps([model.provider.base_url, model.id], separators=(",", ":"))
    for name, stored in objects.items():
        path = directory / "jobs" / sha256(place.encode()).hexdigest()[:32] / f"{name}.json.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(json.dumps(stored).encode()))


@pytest.mark.parametrize("api", APIS)
async def test_a_stored_job_goes_on(server, client, tmp_path, monkeypatch, api):
    model, objects = model_for(api, server.url), json.loads(SAMPLE.read_text())[api]
    assert {(one["format"], one["version"]) for one in objects.values()} == {("toolwire.job", 1)}
    write_store(objects, tmp_path / "old", model)
    # Give the server the running batch, with the ids that its stored record has.
    [label] = [one["label"] for one in objects.values() if "label" in one]
    monkeypatch.setattr("toolwire.operations.jobs.batch.token_hex", lambda _: label.split("-")[1])
    server.default, server.batches.polls = echo, None
    await leave(client.map(model, RUNNING, batch=True, store=tmp_path / "other"), server)
    [batch] = server.batches.values()
    batch.polls = server.batches.polls = 0

    job = client.map(model, LIVE | BATCHED | RUNNING, batch=True, store=tmp_path / "old")
    got = {key: outcome async for key, outcome in job}
    assert len(server.batches) == 1
    typed, refused, batched, *collected = (got[key] for key in LIVE | BATCHED | RUNNING)
    usage = tw.Usage() if api == "mistral" else tw.Usage(100, 7)  # That stream reported none.
    assert (typed.output, typed.usage) == (Total(3), usage)
    assert (type(refused), refused.status, refused.message) == (tw.ProviderError, 400, "No.")
    assert (batched.text, batched.usage.batch) == ("Answer 2", True)
    assert [reply.text for reply in collected] == ["Answer 3", "Answer 4"]


async def test_a_later_version_is_refused_before_anything_is_sent(server, client, tmp_path):
    objects = json.loads(SAMPLE.read_text())["responses"]
    model = model_for("responses", server.url)
    write_store({name: one | {"version": 2} for name, one in objects.items()}, tmp_path, model)
    for batch in (False, True):
        with pytest.raises(tw.HistoryError, match="version"):
            await collect(client.map(model, LIVE, batch=batch, store=tmp_path))
    assert server.requests == []
