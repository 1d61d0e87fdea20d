"""Runs that earlier releases left in flight still go on. record.py says how these were made."""

import gzip
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from tests.runs.support import payments
from tests.temporal.record import cashier
from tests.temporal.support import Bench
from tests.temporal.workflows import Triage
from toolwire import ProviderError, ResponseDone, StepRestarted, ToolCallPending, ToolResultReady
from toolwire.runs import MessagesAdded, Runs, StoredRun
from toolwire.temporal import AgentPlugin

RELEASED = Path(__file__).parent / "released"
HISTORIES = sorted(RELEASED.glob("*/*.history.jsonl"))


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


async def replay(path, events):
    history = WorkflowHistory.from_json(path.name.partition(".")[0], {"events": events})
    replayer = Replayer(workflows=[Triage], plugins=[AgentPlugin()])
    return await replayer.replay_workflow(history, raise_on_replay_failure=False)


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: f"{path.parent.name}/{path.name}")
async def test_a_history_replays(path):
    assert (await replay(path, read_lines(path))).replay_failure is None


async def test_replaying_notices_another_schedule():
    path = RELEASED / "1" / "approved.0.history.jsonl"
    text = json.dumps(read_lines(path)).replace("toolwire.answer_calls", "toolwire.other")
    assert isinstance((await replay(path, json.loads(text))).replay_failure, NondeterminismError)


def test_the_recordings_name_no_machine():
    for path in RELEASED.glob("*/*"):
        assert not re.search(r"@[a-z0-9]|\.py\b|127\.0\.0\.1|localhost", path.read_text("utf-8"))


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def keys(request, tmp_path, server):
    """Restores a recorded store, and gives each run's folder in it by the run's id."""
    found = {}
    for name, document in read_lines(request.param / "store.jsonl"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(document).replace("model.example", urlsplit(server.url).netloc)
        path.write_bytes(gzip.compress(text.encode()))
        if name.endswith("log/0.json.gz"):
            found[document["notes"]["id"]] = name.split("/")[1]
    return found


async def test_a_stored_run_opens(keys, tmp_path, client):
    log = await Bench(None, tmp_path, client, key=keys["approved"]).read()
    run = StoredRun(Runs(client, {}, store=tmp_path), log, None)
    events = [event async for event in run.events()]
    added = [e.messages[0].text for e in (await run.history())[0] if isinstance(e, MessagesAdded)]
    assert added == ["Pay.", "Be brief."]
    assert [type(event) for event in events].count(StepRestarted) == 2
    assert [e.call.arguments for e in events if isinstance(e, ToolCallPending)] == [{"amount": 100}]
    results = [event.result.text for event in events if isinstance(event, ToolResultReady)]
    assert results == ["Paid 1.", "Paid 100."]
    assert isinstance(events[-1], ResponseDone)
    assert (events[-1].response.output["topic"], log.notes.data) == ("pay", {"user": "u1"})
    assert (log.state.stop_reason, log.state.messages[-2].text) == ("done", "Be brief.")


@pytest.mark.parametrize("keys", [RELEASED / "2"], ids=["2"], indirect=True)
async def test_a_cancelled_run_is_resumed(keys, tmp_path, server, client):
    pay, paid = payments()
    server.script('{"topic": "late"}')
    async with Runs(client, {"agent": cashier(server, pay)}, store=tmp_path) as runs:
        with pytest.raises(ProviderError, match="HTTP 400"):
            await (await runs.get("failed")).result()
        run = await runs.resume("cancelled")
        await run.approve(*await run.pending())
        assert ((await run.result()).output, paid) == ({"topic": "late"}, [100])


@pytest.mark.parametrize("keys", [RELEASED / "1"], ids=["1"], indirect=True)
async def test_a_stored_run_goes_on(keys, tmp_path, server, client):
    pay, paid = payments()
    server.script('{"topic": "late"}')
    bench = Bench(cashier(server, pay), tmp_path, client, key=keys["cancelled"])
    # As a caller of that release stored it.
    (folder := tmp_path / "default" / keys["cancelled"] / "decisions").mkdir()
    decision = {"format": "toolwire.durable", "version": 1, "verdict": True}
    (folder / "1-0.json.gz").write_bytes(gzip.compress(json.dumps(decision).encode()))
    assert ((await bench.finish()).text, paid) == ('{"topic": "late"}', [100])


async def test_a_hook_s_change_in_an_old_run_still_holds(keys, tmp_path, server, client):
    # Go back to where the run waited, after its fallback to "spare".
    folder = tmp_path / "default" / keys["approved"]
    (folder / "head.json.gz").unlink(missing_ok=True)
    for path in folder.glob("log/*"):
        if int(path.name.partition(".")[0]) >= 9:
            path.unlink()
    pay, paid = payments()
    server.script('{"topic": "late"}')
    result = await Bench(cashier(server, pay), tmp_path, client, key=keys["approved"]).finish()
    assert (paid, server.requests[0].json["model"]) == ([100], "spare")
    assert [message.text for message in result.messages[-2:]] == ["Be brief.", '{"topic": "late"}']
