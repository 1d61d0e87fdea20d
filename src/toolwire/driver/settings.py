"""The arguments of a run, and the types of its callbacks."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeAlias, TypeVar

from attrs import field, frozen

from toolwire.core import checks
from toolwire.core.checks import to_functions
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.errors import RequestError, ToolwireError
from toolwire.loop import NextStep, RunState
from toolwire.runtime.limits import check_amount
from toolwire.signals import Signal

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]

BeforeStep: TypeAlias = Callable[[NextStep], MaybeAsync[NextStep | Literal[Signal.STOP] | None]]
"""Called before each model call. Returns a changed step, `STOP`, or `None` for no change."""
OnError: TypeAlias = Callable[[ToolwireError, NextStep], MaybeAsync[NextStep | None]]
"""Called when a model call has failed. Returns the step to try, or `None` to pass the error on."""
OnToolError: TypeAlias = Callable[[ToolCall, Exception], MaybeAsync[str | ToolResult | None]]
"""Called when a tool raises. Returns an error result for the model, or `None` to raise."""
Decision: TypeAlias = bool | str | ToolCall | ToolResult | Literal[Signal.DEFER] | None
"""What `approve` may return: whether and how a call runs."""
Approve: TypeAlias = Callable[[ToolCall], MaybeAsync[Decision]]
"""Decides whether a call with valid arguments runs."""
Checkpoint: TypeAlias = Callable[[RunState], object]
"""Saves a run's state."""


@frozen(kw_only=True, eq=False, repr=False)
class LoopSettings:
    """The arguments of `Client.run` that are about the loop."""

    max_steps: int = 20
    max_concurrent_tools: int = 8
    tool_timeout: float | None = None
    context: object = None
    before_step: tuple[BeforeStep, ...] = field(default=None, converter=to_functions)
    on_error: tuple[OnError, ...] = field(default=None, converter=to_functions)
    on_tool_error: OnToolError | None = None
    approve: Approve | None = None
    checkpoint: Checkpoint | None = None
    progress: bool = False

    def __attrs_post_init__(self) -> None:
        checks.flags("A run", progress=self.progress)
        check_amount("max_steps", self.max_steps, "steps")
        check_amount("max_concurrent_tools", self.max_concurrent_tools, "tools")
        if self.max_steps < 1 or self.max_concurrent_tools < 1:
            raise RequestError("max_steps and max_concurrent_tools must be at least 1.")
        if self.tool_timeout is not None:
            check_amount("tool_timeout", self.tool_timeout, "seconds")
        for name in ("before_step", "on_error"):
            if not all(map(callable, getattr(self, name))):
                raise RequestError(f"{name} takes a function, or a sequence of functions.")
        for name in ("on_tool_error", "approve", "checkpoint"):
            if (callback := getattr(self, name)) is not None and not callable(callback):
                raise RequestError(f"{name} takes one function, not {type(callback).__name__}.")


async def call_back(callback: Callable[..., Any], *arguments: object) -> Any:
    """Call an application's function, which may be sync or async."""
    answer = callback(*arguments)
    while inspect.isawaitable(answer):
        answer = await answer
    return answer
