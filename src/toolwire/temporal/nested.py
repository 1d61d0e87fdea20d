"""A run as a step of the application's own workflow.

Workflow code cannot use the store, so the opening messages and the outcome pass through Temporal.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic

from temporalio import workflow
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ChildWorkflowError, WorkflowAlreadyStartedError

from toolwire.core import storage
from toolwire.core.definitions import Output, OutputT
from toolwire.core.json_forms import from_json, to_json
from toolwire.core.messages import Message
from toolwire.core.response import StopReason, Usage
from toolwire.errors import LimitError, RequestError
from toolwire.loop import RunState
from toolwire.plain import to_plain
from toolwire.runs.base import HEARTBEAT_SECONDS, check_heartbeat, plain_data
from toolwire.runs.log import Log
from toolwire.runs.outcomes import typed_output
from toolwire.runtime import jsonio
from toolwire.runtime.jsonio import JsonObject
from toolwire.temporal.failures import from_failure
from toolwire.temporal.workflow import MEMO, WORKFLOW, Position, Progress

# Temporal takes 2 MB, and a workflow that sends more hangs. Escaping can triple the text.
MAX_BYTES = 600_000


@dataclass(frozen=True)
class Outcome(Generic[OutputT]):
    """How a run inside a workflow ended. `Runs.get(id)` has the rest, outside workflows.

    Attributes:
        output: The structured answer; `None` if the run gave none.
    """

    id: str
    stop_reason: StopReason
    text: str
    output: OutputT | None
    usage: Usage


async def run_agent(
    agent: str,
    messages: str | Message | Iterable[str | Message],
    *,
    id: str | None = None,
    output: type[OutputT] | Output[OutputT] | Mapping[str, Any] | None = None,
    data: object = None,
    task_queue: str | None = None,
    heartbeat_timeout: float = HEARTBEAT_SECONDS,
) -> Outcome[OutputT]:
    """In a workflow: run an agent as a child workflow, and wait for its end.

    Args:
        id: By default a new one. Give one, to follow the run or decide its calls through `Runs`.
        task_queue: By default the workflow's own. The other arguments are as in `Runs`.
    """
    key = workflow.uuid4().hex
    id = id or f"{agent}-{key}"
    data = plain_data("run_agent", data)
    opening = jsonio.dumps({"state": RunState(messages).dumps(), "data": data})
    if len(opening) > MAX_BYTES:
        raise RequestError(
            f"run_agent takes up to {MAX_BYTES:,} bytes of messages and data. Let a tool fetch the "
            "rest, or call Runs.start from an activity."
        )
    position = Position(
        agent,
        key,
        opening=opening.decode(),
        reports=True,
        heartbeat_seconds=check_heartbeat(heartbeat_timeout),
    )
    try:
        progress: Progress = await workflow.execute_child_workflow(
            WORKFLOW,
            position,
            id=id,
            task_queue=task_queue,
            result_type=Progress,
            memo={MEMO: {"agent": agent, "key": key}},
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
    except WorkflowAlreadyStartedError:
        raise RequestError(f"There is already a run with the id {id!r}.") from None
    except ChildWorkflowError as failure:
        if workflow.cancellation_reason() is not None:
            raise  # So that the workflow ends as cancelled, and not as failed.
        raise from_failure(failure) from None
    assert progress.outcome
    return _read_outcome(id, jsonio.loads(progress.outcome), output)


def _read_outcome(id: str, found: JsonObject, output: Any) -> Outcome[Any]:
    # Parsing is deterministic, but may import libraries that the sandbox would load afresh.
    with workflow.unsafe.imports_passed_through():
        answer = typed_output(found["output"][0], output) if found["output"] else None
    return Outcome(id, found["stop_reason"], found["text"], answer, from_json(found["usage"]))


def outcome_to_json(outcome: Outcome[Any]) -> JsonObject:
    """An outcome that a workflow returns or passes on, for Temporal's converter."""
    answers = [] if outcome.output is None else [to_plain(outcome.output)]
    return {**vars(outcome), "output": answers, "usage": to_json(outcome.usage)}


def outcome_from_json(data: JsonObject, output: Any = None) -> Outcome[Any]:
    """What `outcome_to_json` wrote, with its answer as the type `output`."""
    return _read_outcome(data["id"], data, output)


def read_opening(opening: str) -> tuple[RunState, Any]:
    """The state and the data that `run_agent` sent."""
    with storage.reading("The run's opening messages are damaged"):
        found = jsonio.loads(opening)
        return RunState.loads(found["state"]), found["data"]


def write_outcome(log: Log) -> str:
    """What `run_agent` needs of a finished run."""
    result = log.state.progress
    fields = {"stop_reason": result.stop_reason, "text": result.text, "output": log.notes.output}
    if len(text := jsonio.dumps({**fields, "usage": to_json(result.usage)})) > MAX_BYTES:
        raise LimitError(
            f"The answer is over the {MAX_BYTES:,} bytes that run_agent can return. "
            "It is in the run's state, which Runs.get gives."
        )
    return text.decode()
