import asyncio

from temporalio.client import WorkflowHistory

from toolwire import DEFER, Agent, Backoff, Request, Tool
from toolwire.testing import Call, Reply

QUICK = Backoff(first=0.01)


def agent_of(server, *tools, protocol="responses", output=None, **options):
    request = Request([], tools=tools, output=output)
    return Agent(server.model(protocol), request, **{"backoff": QUICK, **options})


def calling(*names, **arguments):
    return Reply(calls=[Call(name, arguments) for name in names])


def payments(**options):
    """A tool, and the list of the amounts that it has paid."""
    paid = []

    @Tool.make(**options)
    async def pay(amount: int) -> str:
        paid.append(amount)
        return f"Paid {amount}."

    return pay, paid


def outputs(request):
    """The tool results in a request to Responses."""
    found = [item["output"] for item in request.json["input"] if "output" in item]
    return [one if isinstance(one, str) else "\n".join(p["text"] for p in one) for one in found]


async def histories(temporal, id) -> list[WorkflowHistory]:
    """The history of each execution of a run, oldest first."""
    found, run_id = [], None
    while run_id != "":
        found.insert(0, await temporal.get_workflow_handle(id, run_id=run_id).fetch_history())
        started = found[0].events[0].workflow_execution_started_event_attributes
        run_id = started.continued_execution_run_id
    return found


def defer(call):
    return DEFER


async def seen(run, wanted):
    async for event in run.events():
        if event == wanted:
            return


async def until(condition):
    """Wait for something that another process does."""
    async with asyncio.timeout(50):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
