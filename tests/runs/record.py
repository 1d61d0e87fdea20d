"""Records an SQLite store and a saved state for test_released.py: python -m tests.runs.record DIR

Give each change to a stored format a new directory under released/. Never replace an old one: it
stands for what the users of that release have stored.
"""

import asyncio
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.runs.support import agent_of, calling, defer, payments
from toolwire import Client, Message, TextDelta, Usage
from toolwire.runs import Runs, inbox
from toolwire.testing import Reply, ScriptedServer, Stall


def triage(server, pay):
    """Hands off to billing, whose sub-agent needs approval to pay."""
    cashier = agent_of(server, pay, name="cashier", approve=defer)
    billing = agent_of(server, cashier.tool("Pays."), name="billing")
    return agent_of(server, billing.handoff("Payments."))


async def play(server, runs):
    """Leave one run waiting in its second turn, and another in the middle of a reply."""
    replies = [
        calling("transfer_to_billing").calls,
        calling("cashier", task="Pay twice.").calls,
        [*calling("pay", amount=1).calls, *calling("pay", amount=2).calls],
    ]
    usage = Usage(10, 2)
    server.script(Reply("Hello Zoë.", reasoning="A greeting.", usage=usage))
    server.script(*(Reply(calls=calls, usage=usage) for calls in replies))
    waiting = await runs.start("agent", "Hi.", id="Ada/1", data={"user": "ada"}, message_id="m1")
    await waiting.result()
    await waiting.add("Pay.", id="m2")
    await waiting.pending()

    server.script(Reply("Half an answer", fault=Stall(after_events=5)))
    async for event in (await runs.start("agent", "Go.", id="Bob/1")).events():
        if event == TextDelta("Half"):
            break
    return waiting


async def record(file):
    """Fill the store, and return the state of the run that waits."""
    async with ScriptedServer() as server, Client() as client:
        agents = {"agent": triage(server, payments()[0])}
        async with Runs(client, agents, store=f"sqlite:///{file}") as runs:
            run = await play(server, runs)
        # What callers stored just before they died, which no worker has taken.
        log = run._log
        await inbox.post_decision(log, log.state.pending[0], True)
        await inbox.post(log, inbox.Command("add", (Message.user("Be brief."),), "m3"))
        await runs.aclose()
    return log.state


def main(folder):
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        state = asyncio.run(record(file := Path(scratch, "runs.db")))
        with closing(sqlite3.connect(file)) as db:
            (folder / "store.sql").write_text("\n".join(db.iterdump()) + "\n", "utf-8")
    (folder / "state.json").write_text(state.dumps() + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
