"""The workflow of a run. It only schedules: each activity's result says what comes next.

Runs in flight replay this code, so what it schedules must not change without `workflow.patched`.
The dataclasses are in their histories: a new field needs a default, and any other change a new
`VERSION`. tests/temporal keeps histories that every release must replay.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.exceptions import TimeoutError as ActivityTimeout

from toolwire.runs.base import HEARTBEAT_SECONDS, LONGEST_HEARTBEAT

VERSION = 1

WORKFLOW = "toolwire.run"
WAKE = "wake"
EXPECT = "expect"
MEMO = "toolwire"
"""The key of the memo that tells callers where the run's log is."""

# What comes next. The first two are also the names of the activities.
CALL_MODEL = "toolwire.call_model"
ANSWER_CALLS = "toolwire.answer_calls"
WAIT = "wait"
FINISH = "finish"

UNABLE = "toolwire.unable"
"""The type of the failure with which a worker leaves an activity to another."""

# These retries are for a worker that died or a store that failed. A failed model call is not a
# failed activity: the worker asks for a timer, or ends the run.
_TAKEOVERS = RetryPolicy(maximum_attempts=12, maximum_interval=timedelta(minutes=1))
# Seconds after which to look in the inbox for what a caller announced, and then never confirmed.
_RECHECKS = (2, 10, 60)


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
        expected: How many `expect` signals of an earlier execution have had no `wake`.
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
    expected: int = 0
    version: int = VERSION


@dataclass(frozen=True)
class Progress:
    """The result of an activity, and in the end of the workflow.

    Attributes:
        delay: Seconds to wait before the next model call.
        summary: The names of the tools that come next, for Temporal's UI.
        outcome: As JSON, if the position asked for it.
        error_class: That of the error with which the turn ended.
        error: The little of that error which the history may hold, as JSON.
    """

    next: str
    length: int
    delay: float = 0
    summary: str = ""
    outcome: str | None = None
    error_class: str = ""
    error: str = ""


# The plugin passes toolwire through the sandbox, so one for each run would only cost time.
@workflow.defn(name=WORKFLOW, sandboxed=False)
class RunWorkflow:
    """One run of an agent."""

    def __init__(self) -> None:
        self._woken = False
        self._expected = 0

    @workflow.signal(name=EXPECT)
    def expect(self) -> None:
        """A caller is about to store something in the inbox, and might die before `wake`."""
        self._expected += 1

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """The run's inbox has something new."""
        self._woken = True
        self._expected = max(0, self._expected - 1)

    @workflow.run
    async def run(self, position: Position) -> Progress:
        """Run activities until one says to finish, and nothing more has arrived."""
        summary, rechecks = "", 0
        self._expected += position.expected
        while True:
            self._woken = False  # Every activity begins by reading the inbox.
            progress = await _advance(position, summary)
            if progress.next == FINISH and not self._woken:
                if progress.error:
                    kind, details = progress.error_class, progress.error.encode()
                    raise ApplicationError(f"The run ended with {kind}.", details, type=kind)
                return progress
            if workflow.cancellation_reason() is not None:
                raise asyncio.CancelledError  # The activity finished before it heard of it.
            if progress.next == WAIT:
                rechecks = await self._wait_for_callers(rechecks)
            elif self._expected and rechecks:  # A look found what was announced.
                self._expected, rechecks = self._expected - 1, 0
            if progress.delay and workflow.patched("wake-during-delay"):
                await self._wait(progress.delay, "retry")
            elif progress.delay:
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
                workflow.continue_as_new(replace(position, expected=self._expected))

    async def _wait_for_callers(self, rechecks: int) -> int:
        """Wait until the inbox is worth a look. Returns how many looks in a row had no `wake`."""
        if rechecks == len(_RECHECKS):
            self._expected = rechecks = 0
        await workflow.wait_condition(lambda: self._woken or self._expected > 0)
        if not self._woken:
            await self._wait(_RECHECKS[rechecks], "expecting")
        return 0 if self._woken else rechecks + 1

    async def _wait(self, seconds: float, summary: str) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._woken, timeout=seconds, timeout_summary=summary
            )


async def _advance(position: Position, summary: str) -> Progress:
    try:
        return await _execute(position, summary)
    except ActivityError as error:
        # A dead worker cannot confirm a cancellation, so its activity times out instead.
        if isinstance(error.cause, ActivityTimeout) and workflow.cancellation_reason() is not None:
            raise asyncio.CancelledError from None
        if isinstance(error.cause, ApplicationError) and error.cause.type == UNABLE:
            return Progress(position.next, position.length)  # Workers end this when time is up.
        raise


async def _execute(position: Position, summary: str) -> Progress:
    progress: Progress = await workflow.execute_activity(
        position.next,
        position,
        result_type=Progress,
        summary=summary or None,
        # Temporal needs a limit. Model calls and tools have timeouts of their own.
        start_to_close_timeout=LONGEST_HEARTBEAT,
        heartbeat_timeout=timedelta(seconds=position.heartbeat_seconds),
        retry_policy=_TAKEOVERS,
        # So that tools have cleaned up, and their results are stored, when the run has ended.
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    return progress
