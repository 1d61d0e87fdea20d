"""The workflow of a run. It only schedules: each activity's result says what comes next.

Runs in flight replay this code, so what it schedules must not change without `workflow.patched`.
The dataclasses are in their histories: a new field needs a default, and any other change a new
`VERSION`. tests/temporal keeps histories that every release must replay.
"""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError
from temporalio.exceptions import TimeoutError as ActivityTimeout

from toolwire.errors import RequestError

VERSION = 1

WORKFLOW = "toolwire.run"
WAKE = "wake"
MEMO = "toolwire"
"""The key of the memo that tells callers where the run's log is."""

# What comes next. The first two are also the names of the activities.
CALL_MODEL = "toolwire.call_model"
ANSWER_CALLS = "toolwire.answer_calls"
WAIT = "wait"
FINISH = "finish"

HEARTBEAT_SECONDS = 30.0

# These retries are for a worker that died or a store that failed. A failed model call is not a
# failed activity: the driver asks for a timer, or ends the run.
_TAKEOVERS = RetryPolicy(maximum_attempts=12, maximum_interval=timedelta(minutes=1))
# Temporal needs a limit. Model calls and tools have timeouts of their own.
_LONGEST_ACTIVITY = timedelta(days=30)


def check_heartbeat(seconds: object) -> float:
    """`seconds`, if it can be a heartbeat timeout."""
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, int | float)
        or not 1 <= seconds <= _LONGEST_ACTIVITY.total_seconds()
    ):
        raise RequestError(
            f"heartbeat_timeout is a number of seconds, at least 1, not {seconds!r}."
        )
    return float(seconds)


@dataclass(frozen=True)
class Position:
    """The input of the workflow and of its activities: which run, and how far it is.

    Attributes:
        key: The run's folder in the store.
        length: How many records its log is known to have.
        resuming: No activity has finished since the run was started or resumed.
        opening: For a run inside another workflow, which cannot write to the store: its messages
            and data, as JSON.
        reports: Return the outcome, for such a workflow.
        max_events: The length of history after which the workflow continues as new.
    """

    agent: str
    key: str
    length: int = 0
    next: str = CALL_MODEL
    resuming: bool = True
    opening: str | None = None
    reports: bool = False
    heartbeat_seconds: float = HEARTBEAT_SECONDS
    max_events: int = 1000
    version: int = VERSION


@dataclass(frozen=True)
class Progress:
    """The result of an activity, and in the end of the workflow.

    Attributes:
        delay: Seconds to wait before the next model call.
        summary: The names of the tools that come next, for Temporal's UI.
        outcome: As JSON, if the position asked for it.
    """

    next: str
    length: int
    delay: float = 0
    summary: str = ""
    outcome: str | None = None


@workflow.defn(name=WORKFLOW)
class RunWorkflow:
    """One run of an agent."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """The run's inbox has something new."""
        self._woken = True

    @workflow.run
    async def run(self, position: Position) -> Progress:
        """Run activities until one says to finish, and nothing more has arrived."""
        summary = ""
        while True:
            self._woken = False  # Every activity begins by reading the inbox.
            try:
                progress = await _execute(position, summary)
            except ActivityError as error:
                # A dead worker cannot confirm a cancellation, so its activity times out instead.
                timed_out = isinstance(error.cause, ActivityTimeout)
                if timed_out and workflow.cancellation_reason() is not None:
                    raise asyncio.CancelledError from None
                raise
            if progress.next == FINISH and not self._woken:
                return progress
            if workflow.cancellation_reason() is not None:
                raise asyncio.CancelledError  # The activity finished before it heard of it.
            if progress.next == WAIT:
                await workflow.wait_condition(lambda: self._woken)
            if progress.delay:
                await workflow.sleep(progress.delay, summary="retry")
            summary = progress.summary
            position = replace(
                position,
                length=progress.length,
                next=ANSWER_CALLS if progress.next in (ANSWER_CALLS, WAIT) else CALL_MODEL,
                resuming=False,
                opening=None,
            )
            info = workflow.info()
            too_long = info.get_current_history_length() >= position.max_events
            if too_long or info.is_continue_as_new_suggested():
                workflow.continue_as_new(position)


async def _execute(position: Position, summary: str) -> Progress:
    progress: Progress = await workflow.execute_activity(
        position.next,
        position,
        result_type=Progress,
        summary=summary or None,
        start_to_close_timeout=_LONGEST_ACTIVITY,
        heartbeat_timeout=timedelta(seconds=position.heartbeat_seconds),
        retry_policy=_TAKEOVERS,
        # So that tools have cleaned up, and their results are stored, when the run has ended.
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return progress
