import gzip
import os

from obstore.store import LocalStore
from temporalio.client import WorkflowHistory

from scripts.durable import s3_store
from toolwire import Backoff, Request, Tool
from toolwire.temporal import Agent
from toolwire.testing import Call, Reply

QUICK = Backoff(first=0.01)


def open_store(folder):
    """That directory, or its stand-in on the S3 server if the tests were given one."""
    if endpoint := os.environ.get("TOOLWIRE_S3"):
        return s3_store(endpoint, str(folder).strip("/"))
    return LocalStore(folder, mkdir=True, automatic_cleanup=True)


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
    return [item["output"] for item in request.json["input"] if "output" in item]


def paths(store):
    return [meta["path"] for meta in store.list().collect()]


def stored_bytes(store):
    return b"".join(gzip.decompress(bytes(store.get(path).bytes())) for path in paths(store))


async def histories(temporal, id) -> list[WorkflowHistory]:
    """The history of each execution of a run, oldest first."""
    found, run_id = [], None
    while run_id != "":
        found.insert(0, await temporal.get_workflow_handle(id, run_id=run_id).fetch_history())
        started = found[0].events[0].workflow_execution_started_event_attributes
        run_id = started.continued_execution_run_id
    return found


async def history_bytes(temporal, id):
    events = [event for history in await histories(temporal, id) for event in history.events]
    return b"".join(event.SerializeToString() for event in events)
