"""What a release stored on SQLite, or as a state, opens and goes on. record.py made these."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.runs.record import triage
from tests.runs.support import outputs, payments
from toolwire import HandedOff, RunState, StepRestarted, TextDelta, Usage
from toolwire.runs import MessagesAdded, Runs, TurnEnded

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def folder(request):
    return request.param


@pytest.fixture
def state(folder):
    return RunState.loads((folder / "state.json").read_bytes())


@pytest.fixture
def store(folder, tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as db:
        db.executescript((folder / "store.sql").read_text("utf-8"))
    return f"sqlite:///{tmp_path}/runs.db"


def test_a_state_opens_whole(state):
    assert [message.text for message in state.messages[:3]] == ["Hi.", "Hello Zoë.", "Pay."]
    assert [(given.id, given.turn) for given in state.inputs] == [("m1", 0), ("m2", 1)]
    assert [call.arguments for call in state.pending] == [{"amount": 1}, {"amount": 2}]
    assert (state.agent, state.stop_reason) == ("billing", "pending")
    assert state.progress.usage == Usage(40, 8)
    assert RunState.loads(state.dumps()) == state


async def test_a_state_goes_on(state, server, client):
    pay, paid = payments()
    server.script("Paid once.", "Done.")
    first, second = state.pending
    decided = state.approve(first).decline(second)
    result = await client.run(triage(server, pay), state=decided).result()
    assert (result.text, result.agent, paid) == ("Done.", "billing", [1])


async def test_a_store_opens_whole(store, state, client):
    async with Runs(client, {}, store=store) as runs:
        assert [one.id for one in await runs.list()] == ["Bob/1", "Ada/1"]
        run = await runs.get("Ada/1")
        assert (await run.state(), run.data) == (state, {"user": "ada"})
        events, _ = await run.history()
    assert [e.id for e in events if isinstance(e, MessagesAdded)] == ["m1", "m2"]
    assert [e.reason for e in events if isinstance(e, TurnEnded)] == ["done", "pending"]
    assert HandedOff("billing") in events


async def test_a_stored_decision_and_message_take_effect(store, server, client):
    pay, paid = payments()
    server.script("Paid both.", "Done.")
    async with Runs(client, {"agent": triage(server, pay)}, store=store) as runs:
        run = await runs.get("Ada/1")
        [call] = await run.pending()
        await run.approve(call, arguments={"amount": 3})
        result = await run.result()
        deltas = [event.text async for event in run.events() if isinstance(event, TextDelta)]
    assert (sorted(paid), outputs(server.requests[1])[-1]) == ([1, 3], "Paid both.")
    assert [message.text for message in result.messages[-2:]] == ["Be brief.", "Done."]
    assert deltas == ["Hello", " Zoë.", "Done."]


async def test_a_reply_that_was_broken_off_is_asked_for_again(store, server, client):
    server.script("Whole.")
    async with Runs(client, {"agent": triage(server, payments()[0])}, store=store) as runs:
        *events, _ = [event async for event in (await runs.get("Bob/1")).events()]
    assert events == [TextDelta("Half"), StepRestarted("RunError"), TextDelta("Whole.")]
