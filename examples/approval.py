"""A FastAPI service whose refunds wait for a person's approval, also across a restart.

python examples/approval.py openai:gpt-5.5
curl -N localhost:8080/runs --json '{"message": "Refund 20 dollars on order A7."}'
curl -N localhost:8080/runs/RUN --json '{"version": VERSION, "decisions": {"CALL": true}}'

Both requests stream server-sent events. The last is a "status", with the run's id, its version and
its pending calls; `GET /runs/RUN` gives the same. A decision is true, false or a reason to decline.

A refund is paid at most once. Each checkpoint must replace the version that its run last saw, so of
two requests that resume one state, even in two processes, only one gets to start a tool. A browser
that leaves stops only its stream: the run goes on, so that no payment is left half done.
Authentication is left out. A real service must check who may approve.
"""

import argparse
import asyncio
import json
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any
from uuid import uuid4

import uvicorn
from attrs import define, field, frozen
from fastapi import FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, StrictBool

from toolwire import (
    DEFER,
    Client,
    Model,
    Request,
    RunState,
    Tool,
    ToolCall,
    ToolContext,
    providers,
    to_json,
)

SYSTEM = "You help a shop's customers. A colleague checks each refund before it is paid."


@frozen
class Database:
    path: str

    async def execute(self, statement: str, *values: object) -> list[Any]:
        def in_thread() -> list[Any]:
            with closing(sqlite3.connect(self.path)) as connection, connection:
                return connection.execute(statement, values).fetchall()

        return await asyncio.to_thread(in_thread)


@frozen
class Shop:
    database: Database
    payment_seconds: float


@Tool.make(strict=True)
async def refund(context: ToolContext[Shop], order: str, dollars: int) -> str:
    """Pay a customer back."""
    shop = context.value
    await shop.database.execute("INSERT INTO refunds VALUES (?, ?)", order, dollars)
    context.report("Waiting for the bank")
    await asyncio.sleep(shop.payment_seconds)
    return f"Refunded {dollars} dollars on order {order}."


class ConflictError(Exception):
    """Another request has moved the run on."""


@define
class SavedRun:
    database: Database
    id: str
    version: int
    state: RunState

    async def checkpoint(self, state: RunState) -> None:
        """Save `state`. If this raises, toolwire does not start the tool that was to follow."""
        statement = "UPDATE runs SET version = version + 1, state = ? WHERE id = ? AND version = ?"
        values = (state.dumps(), self.id, self.version)
        if not await self.database.execute(f"{statement} RETURNING id", *values):
            raise ConflictError
        self.version, self.state = self.version + 1, state

    def status(self) -> dict[str, Any]:
        """What a browser may see. The state itself holds signatures and encrypted reasoning."""
        return {
            "type": "status",
            "id": self.id,
            "version": self.version,
            "stop_reason": self.state.stop_reason,
            "text": self.state.progress.text,
            "pending": [to_json(call, public=True) for call in self.state.pending],
            "interrupted": [to_json(call, public=True) for call in self.state.interrupted],
        }


@define
class Service:
    model: Model
    shop: Shop
    client: Client = field(factory=Client)
    running: dict[str, asyncio.Task[None]] = field(factory=dict)

    async def create(self, message: str) -> SavedRun:
        saved = SavedRun(self.shop.database, uuid4().hex, 0, RunState(message))
        values = (saved.id, saved.version, saved.state.dumps())
        await saved.database.execute("INSERT INTO runs VALUES (?, ?, ?)", *values)
        return saved

    async def load(self, id: str) -> SavedRun:
        database = self.shop.database
        rows = await database.execute("SELECT version, state FROM runs WHERE id = ?", id)
        if not rows:
            raise HTTPException(404, "There is no such run.")
        [(version, state)] = rows
        return SavedRun(database, id, version, RunState.loads(state))

    def stream(self, saved: SavedRun, decisions: dict[str, bool | str]) -> StreamingResponse:
        """Go on with a run in a task of its own, and relay its events."""
        events: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        events.put_nowait(saved.status())  # A browser that leaves needs the id to come back.
        self.running[saved.id] = asyncio.create_task(self._run(saved, decisions, events))

        async def relay() -> AsyncIterator[str]:
            while event := await events.get():
                yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"

        return StreamingResponse(relay(), media_type="text/event-stream")

    async def _run(
        self,
        saved: SavedRun,
        decisions: dict[str, bool | str],
        events: asyncio.Queue[dict[str, Any] | None],
    ) -> None:
        def approve(call: ToolCall) -> Any:
            return decisions.get(call.id, DEFER)

        try:
            async with self.client.run(
                self.model,
                Request([], system=SYSTEM, tools=[refund]),
                state=saved.state,
                checkpoint=saved.checkpoint,
                approve=approve,
                # Some providers use a call's id again, and a decision must not pass to a new call.
                before_step=lambda step: decisions.clear(),
                context=self.shop,
                progress=True,
            ) as run:
                async for event in run:
                    events.put_nowait(to_json(event, public=True))
            events.put_nowait(saved.status())
        except Exception as error:
            logging.exception("The run failed")
            events.put_nowait({"type": "failed", "error": type(error).__name__})
        finally:
            del self.running[saved.id]
            events.put_nowait(None)


class Question(BaseModel):
    message: str


class Approval(BaseModel):
    version: int
    decisions: dict[str, StrictBool | str] = {}


def make_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        for table in ("runs (id TEXT PRIMARY KEY, version, state)", "refunds (order_id, dollars)"):
            await service.shop.database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        async with service.client:
            yield
            await asyncio.gather(*service.running.values())

    app = FastAPI(lifespan=lifespan)

    @app.post("/runs")
    async def begin(question: Question) -> StreamingResponse:
        return service.stream(await service.create(question.message), {})

    @app.get("/runs/{id}")
    async def status(id: str) -> dict[str, Any]:
        running = id in service.running
        return (await service.load(id)).status() | {"running": running}

    @app.post("/runs/{id}")
    async def resume(id: str, approval: Approval) -> StreamingResponse:
        saved = await service.load(id)
        if id in service.running or approval.version != saved.version:
            raise HTTPException(409, "The run has moved on. Get its status again.")
        if approval.decisions.keys() - {call.id for call in saved.state.pending}:
            raise HTTPException(422, "A decision names a call that is not pending.")
        return service.stream(saved, approval.decisions)

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=providers.model)
    parser.add_argument("--database", default="approval.sqlite")
    parser.add_argument("--payment-seconds", type=float, default=1, help="how long the bank takes")
    parser.add_argument("--port", type=int, default=8080)
    args = parser.parse_args()
    Path(args.database).touch(mode=0o600)  # It holds whole conversations.
    service = Service(args.model, Shop(Database(args.database), args.payment_seconds))
    uvicorn.run(make_app(service), host="127.0.0.1", port=args.port)


if __name__ == "__main__":
    main()
