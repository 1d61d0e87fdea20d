"""What a request forbids. The loop enforces this itself, since many hosts and models do not."""

from collections.abc import Iterator, Mapping
from typing import Any

from toolwire.core.definitions import ForcedTool, HostedTool, full_name
from toolwire.core.parts import HostedItem, ToolCall
from toolwire.core.request import Request
from toolwire.core.response import Response, Step
from toolwire.protocols.names import flat_name
from toolwire.providers.models import Model
from toolwire.runtime import unstructure
from toolwire.tools.running import tool_for

NOT_ALLOWED = "This call was not allowed, so it was not run."


def refusals(
    model: Model, sent: Request[Any], response: Response[Any], max_calls: int | None
) -> Iterator[str | None]:
    """For each call of a reply, what to tell the model instead of running it, or `None`."""
    allowed = _allowed_names(model, sent, response)
    calls, accepted, handed_off = response.tool_calls, 0, False
    for call in calls:
        hands_off = len(calls) > 1 and _is_handoff(call, sent)
        if allowed is not None and not _is_among(model, call, allowed, sent):
            only = f"Call {' or '.join(sorted(allowed))}." if allowed else "Call no tools now."
            yield f"{NOT_ALLOWED} {only}"
        elif max_calls is not None and accepted >= max_calls:
            yield f"{NOT_ALLOWED} The limit on tool calls has been reached."
        elif accepted and one_at_a_time(sent):
            yield f"{NOT_ALLOWED} Make one call in each reply. Call again if you still need it."
        elif hands_off and handed_off:
            yield f"{NOT_ALLOWED} Only the first transfer in a reply counts."
        else:
            accepted, handed_off = accepted + 1, handed_off or hands_off
            yield None


def one_at_a_time(sent: Request[Any]) -> bool:
    """Whether the request forbids parallel calls."""
    return _setting(sent, "parallel_tool_calls") is False


def is_forced(choice: object) -> bool:
    """Whether a `tool_choice` makes the model call a tool."""
    return choice == "required" or isinstance(choice, ForcedTool)


def obeyed(step: Step) -> bool:
    """Whether a step uses up a forced choice. One whose calls were all refused does not."""
    if step.rejected or not (calls := step.response.tool_calls):
        return not (step.rejected or step.response.paused)
    return sum(result.text.startswith(NOT_ALLOWED) for result in step.results) < len(calls)


def _is_handoff(call: ToolCall, sent: Request[Any]) -> bool:
    handler = getattr(tool_for(sent.tools, call), "function", None)
    return getattr(handler, "hands_off", False) is True


def _allowed_names(model: Model, sent: Request[Any], response: Response[Any]) -> set[str] | None:
    """The only tools that `tool_choice` lets the reply call; `None` if it may call any."""
    match choice := _setting(sent, "tool_choice"):
        case "none" | {"type": "none"}:
            return set()
        case ForcedTool(name):
            named = [tool for tool in sent.tools if not isinstance(tool, HostedTool)]
            exact = [tool for tool in named if full_name(tool) == name]
            if chosen := exact or [tool for tool in named if name in _names_of(model, tool)]:
                return {flat_name(chosen[0], model.protocol.max_name_length)}
            # A hosted tool was chosen. Once it has run, the reply may go on to call others.
            ran = any(isinstance(part, HostedItem) for part in response.message.parts)
            return None if ran else {name}
    return set(_names_in(choice)) or None


def _setting(request: Request[Any], name: str) -> Any:
    """A setting as it was sent: `extra_body` overrides `options`, which override the request."""
    extra = request.extra_body or {}
    if name in extra:
        return unstructure(extra[name])
    options = unstructure(request.options) if request.options else {}
    return options.get(name, getattr(request, name))


def _is_among(model: Model, call: ToolCall, allowed: set[str], sent: Request[Any]) -> bool:
    if isinstance(_setting(sent, "tool_choice"), ForcedTool):  # Its namespace must match too.
        return flat_name(call, model.protocol.max_name_length) in allowed
    return bool(_names_of(model, call) & allowed)


def _names_of(model: Model, named: Any) -> set[str]:
    """The names by which a `tool_choice` can mean this tool or call."""
    return {named.name, full_name(named), flat_name(named, model.protocol.max_name_length)}


def _names_in(choice: object) -> Iterator[str]:
    """The tools named in a provider's own form of `tool_choice`, such as `allowed_tools`."""
    if isinstance(choice, Mapping):
        if isinstance(name := choice.get("name"), str):
            yield name
        choice = list(choice.values())
    for item in choice if isinstance(choice, list) else ():
        yield from _names_in(item)
