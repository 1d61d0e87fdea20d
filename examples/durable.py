"""The refund agent of approval.py on Temporal. Any of these commands can be killed and run again.

temporal server start-dev
python examples/durable.py work openai:gpt-5.5
python examples/durable.py ask ticket-7 "Refund 20 dollars on order A7."

Start as many workers as you like, all in one directory or with the same `--store`.
"""

import argparse
import asyncio
import sys
from typing import Any

from temporalio.client import Client
from temporalio.worker import Worker

from toolwire import (
    DEFER,
    Agent,
    Model,
    Request,
    StepRestarted,
    TextDelta,
    Tool,
    ToolwireError,
    confirm,
    printable,
    providers,
)
from toolwire.runs import StoredRun, current_run
from toolwire.temporal import AgentPlugin, Runs

QUEUE = "support"
SYSTEM = "You help a shop's customers. A colleague checks each refund before it is paid."


@Tool.make(strict=True)
async def refund(order: str, dollars: int) -> str:
    """Pay a customer back."""
    print(f"{current_run().id}: paying {dollars} dollars on order {order!r}", flush=True)
    return f"Refunded {dollars} dollars on order {order}."


async def work(address: str, store: str, model: Model) -> None:
    agent = Agent(model, Request([], system=SYSTEM, tools=[refund]), approve=lambda call: DEFER)
    plugin = AgentPlugin({"support": agent}, store=store)
    await Worker(await Client.connect(address, plugins=[plugin]), task_queue=QUEUE).run()


async def ask(address: str, store: str, id: str, message: str) -> None:
    runs = Runs(await Client.connect(address), task_queue=QUEUE, store=store)
    run: StoredRun[Any] = await runs.start("support", message, id=id)
    await asyncio.gather(show(run), decide(run))
    if (reason := (await run.result()).stop_reason) != "done":
        sys.exit(f"The model did not finish: {reason}")


async def show(run: StoredRun[Any]) -> None:
    async for event in run.events():
        if isinstance(event, TextDelta):
            print(printable(event.text), end="", flush=True)
        elif isinstance(event, StepRestarted):
            print(" [trying again]")
    print()


async def decide(run: StoredRun[Any]) -> None:
    while calls := await run.pending():
        for call in calls:
            allowed = await confirm(f"Allow {call.name} {call.arguments!r}?")
            await (run.approve(call) if allowed else run.decline(call))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="localhost:7233", help="Temporal's")
    parser.add_argument("--store", default=".toolwire-runs", help="a directory or a URL")
    commands = parser.add_subparsers(required=True)
    working, asking = commands.add_parser("work"), commands.add_parser("ask")
    working.add_argument("model", type=providers.model)
    working.set_defaults(command=work)
    asking.add_argument("id")
    asking.add_argument("message")
    asking.set_defaults(command=ask)
    arguments = vars(parser.parse_args())
    try:
        asyncio.run(arguments.pop("command")(**arguments))
    except ToolwireError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
