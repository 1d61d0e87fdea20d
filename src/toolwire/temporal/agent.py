"""What a worker registers under a name, and what its code can learn about the current run."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

from attrs import field, frozen

from toolwire.core.request import Request
from toolwire.driver.settings import (
    Approve,
    BeforeStep,
    LoopSettings,
    OnError,
    OnToolError,
)
from toolwire.errors import RequestError
from toolwire.prepare.plan import Policy
from toolwire.prepare.policies import check_model, to_policies
from toolwire.providers.base import Model
from toolwire.runtime.limits import check_amount
from toolwire.runtime.transport.retry import Backoff

# A waiting run holds no worker, so it can afford to wait longer than a plain call does.
_PATIENT = Backoff(first=1, longest=60, max_retry_after=3600)


@frozen(eq=False, repr=False)
class Agent:
    """The arguments of `Client.run`, for the runs that callers start by name.

    It stays on the worker: neither Temporal nor the store sees its credentials or its `context`.

    Attributes:
        request: The tools and settings, with no messages: `Request([], tools=...)`.
        policy: Applied after the client's own policies.
        max_retries: Retries of a model call after a transient failure, also half-way through its
            reply. With `backoff`, it replaces the client's setting.
        alternatives: The other models, tools, output types, options and headers that hooks may
            put into a step. The models of `fallback` need not be listed.
    """

    model: Model
    request: Request[Any] = field(factory=lambda: Request([]))
    max_steps: int = field(default=20, kw_only=True)
    max_concurrent_tools: int = field(default=8, kw_only=True)
    tool_timeout: float | None = field(default=None, kw_only=True)
    context: object = field(default=None, kw_only=True)
    approve: Approve | None = field(default=None, kw_only=True)
    before_step: BeforeStep | Sequence[BeforeStep] | None = field(default=None, kw_only=True)
    on_error: OnError | Sequence[OnError] | None = field(default=None, kw_only=True)
    on_tool_error: OnToolError | None = field(default=None, kw_only=True)
    progress: bool = field(default=False, kw_only=True)
    policy: Policy | Sequence[Policy] | None = field(default=None, kw_only=True)
    max_retries: int = field(default=5, kw_only=True)
    backoff: Backoff = field(default=_PATIENT, kw_only=True)
    alternatives: Sequence[object] = field(default=(), kw_only=True)
    _settings: LoopSettings = field(init=False)
    _policies: tuple[Policy, ...] = field(init=False)

    @_settings.default
    def _make_settings(self) -> LoopSettings:
        return LoopSettings(
            max_steps=self.max_steps,
            max_concurrent_tools=self.max_concurrent_tools,
            tool_timeout=self.tool_timeout,
            context=self.context,
            approve=self.approve,
            before_step=self.before_step,
            on_error=self.on_error,
            on_tool_error=self.on_tool_error,
            progress=self.progress,
        )

    @_policies.default
    def _make_policies(self) -> tuple[Policy, ...]:
        return to_policies(self.policy)

    def __attrs_post_init__(self) -> None:
        check_model(self.model)
        check_amount("max_retries", self.max_retries, "retries")
        if not isinstance(self.request, Request) or self.request.messages:
            raise RequestError(
                "An agent's request has only tools and settings, since each run brings its own "
                "messages. Write Request([], system=..., tools=...)."
            )
        if not isinstance(self.backoff, Backoff):
            raise RequestError(f"backoff takes a Backoff, not {type(self.backoff).__name__}.")
        if not isinstance(self.alternatives, list | tuple):
            raise RequestError("alternatives takes a list: write alternatives=[model].")

    def __repr__(self) -> str:
        return f"<Agent {self.model.id}: {len(self.request.tools)} tools>"


@frozen
class RunInfo:
    """A durable run, as its tools and hooks see it.

    Attributes:
        data: The JSON value that the caller gave as `data=`, such as a user's id.
    """

    id: str
    agent: str
    data: Any = field(repr=False)


RUN: ContextVar[RunInfo] = ContextVar("toolwire.temporal.run")


def current_run() -> RunInfo:
    """The durable run that has called this tool, hook, policy or `approve`."""
    if (info := RUN.get(None)) is None:
        raise RequestError("current_run works only in a durable run's tools and callbacks.")
    return info
