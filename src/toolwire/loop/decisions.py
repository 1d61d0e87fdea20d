"""What an application's callbacks are given and may return, and what their answers mean."""

import re
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import urlsplit

from attrs import evolve, field, frozen

from toolwire.core.definitions import full_name
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request, to_messages
from toolwire.core.response import Response, RunResult
from toolwire.errors import RequestError
from toolwire.loop.state import RunState
from toolwire.providers.base import Model
from toolwire.signals import DEFER

_DECLINED = "The user declined this call, so it was not run."
_NOT_SENT = "These headers and query parameters were for another host, and were not sent:"
_HARMLESS = re.compile(
    r"user-agent|tracestate|(x-)?(client-)?(trace(parent)?|request|correlation)(-id)?",
    re.IGNORECASE,
)


@frozen
class NextStep:
    """The model call that is about to be made. Change it with `attrs.evolve`.

    Attributes:
        request: With the whole conversation.
        progress: What the run has done so far.
        max_calls: The most tool calls of this reply that may run. A later hook can only lower it.
    """

    model: Model
    request: Request[Any]
    progress: RunResult[Any]
    max_calls: int | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name, kind in (("model", Model), ("request", Request), ("progress", RunResult)):
            if not isinstance(value := getattr(self, name), kind):
                found = type(value).__name__
                raise RequestError(f"NextStep's {name} must be a {kind.__name__}, not {found}.")

    def with_request(self, **changes: Any) -> Self:
        """This step with some of its request's fields replaced, such as `messages` or `tools`."""
        return evolve(self, request=evolve(self.request, **changes))

    def add(self, messages: str | Message | Iterable[str | Message]) -> Self:
        """This step with more messages at the end of the conversation."""
        return self.with_request(messages=self.request.messages + to_messages(messages))

    def counting(self, response: Response[Any]) -> Self:
        """This step with a hook's own model call counted in the run's usage."""
        made = [*self.progress.hook_responses, response]
        return evolve(self, progress=evolve(self.progress, hook_responses=made))


def without_credentials(step: NextStep, before: NextStep, home: NextStep) -> NextStep:
    """If a hook moved `step` to another host, remove the headers and query that it inherited.

    Args:
        home: The run's own model and request. A step that returns to that host gets them back.
    """
    if host_of(step.model) == host_of(before.model):
        return step
    changes: dict[str, Any] = {}
    dropped: list[str] = []
    for name in ("extra_headers", "extra_query"):
        given, inherited = getattr(step.request, name) or {}, getattr(before.request, name) or {}
        # Any name may hold a credential, so only those known to be harmless are kept.
        kept = {k: v for k, v in given.items() if inherited.get(k) != v or _HARMLESS.fullmatch(k)}
        dropped += [key for key in given if key not in kept]
        if host_of(step.model) == host_of(home.model):
            kept = {**(getattr(home.request, name) or {}), **kept}
        if kept != given:
            changes[name] = kept or None
    warnings = [text for text in step.request.warnings if not text.startswith(_NOT_SENT)]
    if dropped:
        warnings.append(f"{_NOT_SENT} {', '.join(dropped)}.")
    return step.with_request(**changes, warnings=warnings)


def host_of(model: Model) -> tuple[str, str]:
    """One gateway can lead to several providers, so the provider's name counts too."""
    return model.provider.name, urlsplit(model.provider.base_url).netloc


def decide(state: RunState, index: int, answer: object) -> RunState:
    """Apply what `approve` returned for an open call. Only `True` and a `ToolCall` let it run."""
    call = state.calls[index].call
    if answer is True:
        return state._changed(index, status="approved")
    if answer is DEFER:
        return state._changed(index, status="deferred")
    if isinstance(answer, ToolResult):
        return state._answered(index, answer)
    if answer is False or answer is None or isinstance(answer, str):
        text = f"{_DECLINED} Reason: {answer}" if answer else _DECLINED
        return state._answered(index, ToolResult(call.id, call.name, text, is_error=True))
    if isinstance(answer, ToolCall) and full_name(answer) == full_name(call):
        if _input(answer) == _input(call):
            return state._changed(index, status="approved")
        edited = evolve(answer, id=call.id)
        return state._changed(index, status="approved", call=edited, edited=True, source=None)
    found = "a call to another tool" if isinstance(answer, ToolCall) else type(answer).__name__
    raise RequestError(
        f"approve returned {found} for {call.name!r}, so nothing was run. Return True, False, "
        "None, a reason, the call with other arguments, a ToolResult or DEFER."
    )


def _input(call: ToolCall) -> object:
    return call.raw_arguments if call.arguments is None else call.arguments


def recovered(call: ToolCall, answer: object) -> ToolResult:
    """The error result for what `on_tool_error` returned, other than `None`."""
    if isinstance(answer, str):
        return ToolResult(call.id, call.name, answer or "The tool failed.", is_error=True)
    if isinstance(answer, ToolResult):
        return evolve(answer, call_id=call.id, name=call.name, is_error=True)
    raise RequestError(
        f"on_tool_error returned {type(answer).__name__}. Return a string, a ToolResult or None."
    )
