import pytest
from temporalio.client import WorkflowFailureError
from temporalio.exceptions import CancelledError

from tests.runs.support import agent_of, calling, payments
from tests.temporal.workflows import Forgiving, Label, Triage
from toolwire import DEFER, Message, RunCancelledError, Usage
from toolwire.temporal import current_run
from toolwire.testing import ErrorReply

pytestmark = pytest.mark.durable


@pytest.fixture
def temporal(site):
    return site.temporal


@pytest.fixture
async def triage(serve, temporal, runs, server, name):
    """A workflow, its run that waits for approval, and what that has paid."""
    pay, paid = payments()

    def approve(call):
        return DEFER if current_run().data == {"user": "ada"} else False

    server.script(calling("pay", amount=1), '{"topic": "billing"}')
    await serve(agent_of(server, pay, output=Label, approve=approve), workflows=[Triage])
    messages = [Message.user("Label this.")]
    handle = await temporal.start_workflow(Triage.run, messages, id=name, task_queue=name)
    await server.received(1, timeout=60)
    return handle, await runs.get(f"{name}-label"), paid


async def test_a_run_is_a_step_of_a_workflow(triage):
    handle, run, paid = triage
    await run.approve(*await run.pending())
    outcome, result = await handle.result(), await run.result()
    assert (outcome.stop_reason, outcome.output, paid) == ("done", Label("billing"), [1])
    assert outcome.usage == result.usage != Usage()
    assert result.messages[0] == Message.user("Label this.")


async def test_cancelling_the_workflow_cancels_its_run(triage):
    handle, run, _ = triage
    await run.pending()
    await handle.cancel()
    with pytest.raises(WorkflowFailureError) as caught:
        await handle.result()
    assert isinstance(caught.value.cause, CancelledError)
    with pytest.raises(RunCancelledError):
        await run.result()


async def test_a_workflow_catches_our_errors_or_fails(serve, temporal, server, name):
    server.script(ErrorReply(401), ErrorReply(400, "Bad."))
    await serve(agent_of(server), workflows=[Forgiving])

    def execute(length):
        return temporal.execute_workflow(Forgiving.run, length, id=name, task_queue=name)

    assert await execute(1) == "Refused with 401."
    for length, kind in [(1, "ProviderError"), (3_000_000, "RequestError")]:
        with pytest.raises(WorkflowFailureError) as caught:
            await execute(length)
        assert caught.value.cause.type == kind
