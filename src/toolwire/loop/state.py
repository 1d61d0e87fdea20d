"""All that a run needs in order to go on, as one frozen value."""

from collections.abc import Iterable
from typing import Any, Literal, Self, TypeAlias

from attrs import evolve, field, frozen

from toolwire.core import checks
from toolwire.core.checks import wrong_type
from toolwire.core.messages import Message
from toolwire.core.parts import Text, ToolCall, ToolResult
from toolwire.core.request import to_messages
from toolwire.core.response import Response, RunResult, Step, StopReason
from toolwire.errors import RequestError

_EDITED = "The user changed this call's arguments. It was made with these instead:"

CallStatus: TypeAlias = Literal["new", "deferred", "approved", "started", "answered"]


@frozen
class OpenCall:
    """A tool call of the latest reply, and how far it has got.

    Attributes:
        call: As `approve` was shown it, or with the arguments that approval gave it.
        status: "new" until it is "approved" or "deferred", "started" from just before its tool
            runs, and "answered" once it has a result.
        edited: Approval changed the arguments, which the result then tells the model.
        source: The call from which the tool will get the arguments of `call`, if that is another.
            Validating `call` itself would apply the tool's validators twice.
    """

    call: ToolCall
    status: CallStatus = "new"
    result: ToolResult | None = None
    edited: bool = False
    source: ToolCall | None = None


@frozen
class StoredConversation:
    """A conversation that the provider keeps, so that only new messages are sent.

    Attributes:
        length: How many of the run's messages it has; `None` once the history differs from it.
    """

    provider: str
    id: str
    length: int | None


@frozen(repr=False, slots=False)
class RunState:
    """A run's state. It holds no model, tools, settings or credentials.

    `RunState(messages)` is a run that has not begun.

    Attributes:
        history: The conversation, up to the latest reply. Results join it once all have come.
        calls: The latest reply's tool calls, until all are answered.
        queued: Messages that join the history before the next model call.
        hook_responses: Model calls that hooks made for themselves.
        max_calls: The most tool calls of the next reply that may run, if a hook has set that.
    """

    history: tuple[Message, ...] = field(converter=to_messages)
    steps: tuple[Step, ...] = field(default=(), kw_only=True)
    calls: tuple[OpenCall, ...] = field(default=(), kw_only=True)
    queued: tuple[Message, ...] = field(default=(), kw_only=True, converter=to_messages)
    stop_reason: StopReason = field(default="unfinished", kw_only=True)
    hook_responses: tuple[Response[Any], ...] = field(default=(), kw_only=True)
    conversation: StoredConversation | None = field(default=None, kw_only=True)
    max_calls: int | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name, kind in (("steps", Step), ("calls", OpenCall), ("hook_responses", Response)):
            items = getattr(self, name)
            if not isinstance(items, tuple) or not all(
                isinstance(item, kind) for item in items[-1:]
            ):
                raise wrong_type(self, name, f"a tuple of {kind.__name__}s", items)

    def __repr__(self) -> str:
        counts = f"{len(self.history)} messages, {len(self.steps)} steps"
        return f"<RunState {self.stop_reason}: {counts}, {len(self.calls)} open calls>"

    @property
    def messages(self) -> list[Message]:
        """The whole conversation, with the results that have come so far."""
        return [*self.history, *(Message("tool", result) for result in self.results)]

    @property
    def results(self) -> tuple[ToolResult, ...]:
        """The results of the open calls so far, in call order."""
        return tuple(open_call.result for open_call in self.calls if open_call.result)

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that never began."""
        waiting = (c.call for c in self.calls if c.status not in ("started", "answered"))
        return [call for call in waiting if call.complete]

    @property
    def interrupted(self) -> list[ToolCall]:
        """The calls that began and have no result."""
        return [open_call.call for open_call in self.calls if open_call.status == "started"]

    @property
    def progress(self) -> RunResult[Any]:
        """What the run has done so far."""
        return RunResult(
            messages=self.messages,
            steps=list(self._steps_so_far()),
            pending=self.pending,
            interrupted=self.interrupted,
            stop_reason=self.stop_reason,
            hook_responses=list(self.hook_responses),
        )

    def add(self, messages: str | Message | Iterable[str | Message]) -> Self:
        """This state with more messages, which follow the results of any open calls.

        A run that was done goes on from here when it is resumed.
        """
        return self._with(queued=self.queued + to_messages(messages), stop_reason="unfinished")

    def answer(self, call: ToolCall, result: object, *, is_error: bool = False) -> Self:
        """This state with a result for a pending or interrupted call, as for `Message.tool`."""
        checks.argument("answer", "call", call, ToolCall, "a ToolCall")
        checks.flags("answer", is_error=is_error)
        for index, open_call in enumerate(self.calls):
            if open_call.result is None and open_call.call.id == call.id:
                [part] = Message.tool(call, result, is_error=is_error).parts
                assert isinstance(part, ToolResult)
                return self._answered(index, part)
        raise RequestError(f"The call {call.id!r} is not waiting for a result.")

    def dumps(self) -> str:
        """The state as JSON text, under a format version."""
        from toolwire.loop import storage

        return storage.dumps(self)

    @classmethod
    def loads(cls, text: str | bytes) -> Self:
        """The state that `dumps` wrote. Raises `HistoryError` if it is damaged or too new."""
        from toolwire.loop import storage

        return cls(**storage.loads(text))

    def _with(self, **changes: Any) -> Self:
        """`evolve` without the checks, whose cost would grow with the history."""
        state = object.__new__(type(self))
        vars(state).update(vars(self), **changes)
        return state

    def _steps_so_far(self) -> tuple[Step, ...]:
        """The steps, with the results that the open calls have."""
        if not self.calls:
            return self.steps
        return (*self.steps[:-1], evolve(self.steps[-1], results=self.results))

    def _changed(self, index: int, **changes: Any) -> Self:
        calls = list(self.calls)
        calls[index] = evolve(calls[index], **changes)
        return self._with(calls=tuple(calls))

    def _answered(self, index: int, result: ToolResult) -> Self:
        open_call = self.calls[index]
        call = open_call.call
        if open_call.edited and open_call.status == "started":
            note = Text(f"{_EDITED} {call.raw_arguments}")
            result = evolve(result, content=(*result.content, note))
        if (result.call_id, result.name) != (call.id, call.name):
            result = evolve(result, call_id=call.id, name=call.name)
        return self._changed(index, status="answered", result=result)
