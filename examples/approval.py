"""A FastAPI service whose refunds wait for a person's approval, also across a restart.

python examples/approval.py openai:gpt-5.5
curl -N localhost:8080/runs --json '{"message": "Refund 20 dollars on order A7."}'
curl -N localhost:8080/runs/RUN --json '{"decisions": {"CALL": true}}'

Both requests stream server-sent events. The last is a "status", with the run's id and its pending
calls; `GET /runs/RUN` gives the same. A decision is true, false or a reason to decline. A request
with no decisions resumes a run that failed.

A refund is paid at most once, however many processes share the database. A browser that leaves
stops only its stream. Authentication is left out: a real service must check who may approve.
"""

import argparse
import asyncio
import json
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing, suppress
from typing import Any
from uuid import uuid4

import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, StrictBool

from toolwire import (
    DEFER,
    Agent,
    Client,
    Model,
    Request,
    RequestError,
    RunState,
    Tool,
    ToolContext,
    providers,
    to_json,
)
from toolwire.runs import MessagesAdded, Runs, StoredRun, ToolCallDecided, TurnEnded

SYSTEM = "You help a shop's customers. A colleague checks each refund before it is paid."


class Shop(BaseModel):
    database: str
    payment_seconds: float


@Tool.make(strict=True)
def refund(context: ToolContext[Shop], order: str, dollars: int) -> str:
    """Pay a customer back."""
    with closing(sqlite3.connect(context.value.database)) as ledger, ledger:
        ledger.execute("CREATE TABLE IF NOT EXISTS refunds (order_id, dollars)")
        ledger.execute("INSERT INTO refunds VALUES (?, ?)", (order, dollars))
    context.report("Waiting for the bank")
    time.sleep(context.value.payment_seconds)
    return f"Refunded {dollars} dollars on order {order}."


class Question(BaseModel):
    message: str


class Approval(BaseModel):
    decisions: dict[str, StrictBool | str] = {}


async def status(run: StoredRun[Any]) -> dict[str, Any]:
    """What a browser may see. The state itself holds signatures and encrypted reasoning."""
    state = await run.state()
    return {
        "type": "status",
        "id": run.id,
        "stop_reason": state.stop_reason,
        "text": state.progress.text,
        "pending": [to_json(call, public=True) for call in state.pending],
    }


def stream(run: StoredRun[Any], cursor: int) -> StreamingResponse:
    async def forms() -> AsyncIterator[dict[str, Any]]:
        yield await status(run)  # A browser that leaves needs the id to come back.
        async with aclosing(run.follow(cursor)) as batches:
            async for events in batches:
                for event in events:
                    if not isinstance(event, MessagesAdded | ToolCallDecided | TurnEnded):
                        yield to_json(event, public=True)
                if isinstance(end := events[-1], TurnEnded):
                    yield await status(run) | {"stop_reason": end.reason}
                    return

    lines = (f"event: {form['type']}\ndata: {json.dumps(form)}\n\n" async for form in forms())
    return StreamingResponse(lines, media_type="text/event-stream")


def old_state(database: str, id: str) -> RunState | None:
    """Earlier versions of this example kept each run in a table of their own."""
    with closing(sqlite3.connect(database)) as old, suppress(sqlite3.OperationalError):
        for [state] in old.execute("SELECT state FROM runs WHERE id = ?", [id]):
            return RunState.loads(state)
    return None


def make_app(model: Model, shop: Shop) -> FastAPI:
    request, client = Request([], system=SYSTEM, tools=[refund]), Client()
    agent = Agent(model, request, approve=lambda call: DEFER, context=shop, progress=True)
    runs = Runs(client, {"support": agent}, store=f"sqlite:///{shop.database}")

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with client, runs:
            yield

    async def find(id: str) -> StoredRun[Any]:
        with suppress(RequestError):
            return await runs.get(id)
        if state := await asyncio.to_thread(old_state, shop.database, id):
            return await runs.start("support", state, id=id)
        raise HTTPException(404, "There is no such run.")

    app = FastAPI(lifespan=lifespan)

    @app.post("/runs")
    async def begin(question: Question) -> StreamingResponse:
        return stream(await runs.start("support", question.message, id=uuid4().hex), 0)

    @app.get("/runs/{id}")
    async def look(id: str) -> dict[str, Any]:
        return await status(await find(id))

    @app.post("/runs/{id}")
    async def decide(id: str, approval: Approval) -> StreamingResponse:
        run = await find(id)
        _, cursor = await run.history()
        try:
            for call, decision in approval.decisions.items():
                await (run.approve(call) if decision is True else run.decline(call, decision or ""))
            if not approval.decisions:
                await runs.resume(id)
        except RequestError as error:  # It is not pending, or someone else has decided it.
            raise HTTPException(409, str(error)) from None
        return stream(run, cursor)

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=providers.model)
    parser.add_argument("--database", default="approval.sqlite")
    parser.add_argument("--payment-seconds", type=float, default=1, help="how long the bank takes")
    parser.add_argument("--port", type=int, default=8080)
    args = parser.parse_args()
    shop = Shop(database=args.database, payment_seconds=args.payment_seconds)
    uvicorn.run(make_app(args.model, shop), host="127.0.0.1", port=args.port)


if __name__ == "__main__":
    main()
