"""Applies a client's policies to a request."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from toolwire.core import reuse
from toolwire.core.checks import to_functions
from toolwire.core.definitions import ToolSearch
from toolwire.core.request import Request
from toolwire.errors import RequestError
from toolwire.prepare.watching import watch_messages
from toolwire.protocols.toolsets.native import SEARCH_TOOLS
from toolwire.providers.base import Model
from toolwire.tools.search import Search, search_among


def check_model(model: object) -> None:
    """Raise `RequestError` unless `model` is a `Model`."""
    if not isinstance(model, Model):
        raise RequestError('model must be a Model, such as providers.model("openai:gpt-5.5").')


def to_policies(given: object) -> tuple[Callable[..., Request[Any]], ...]:
    """A `policy=` argument, as a tuple of functions."""
    if not all(map(callable, policies := to_functions(given))):
        raise RequestError("policy takes a function, or a sequence of functions.")
    return policies


def searches_natively(model: Model, search: ToolSearch) -> bool:
    """Whether the provider does this search itself."""
    offered = "tool_search" in model.route.native and model.protocol.name in SEARCH_TOOLS
    return offered and model.profile.searches_tools and not search.local


class Rewritten(NamedTuple):
    """A request as the policies leave it, and the `ToolSearch` that is now one of its tools."""

    request: Request[Any]
    search: ToolSearch | None


def apply_policies(
    model: Model, request: Request[Any], policies: Sequence[Callable[..., Request[Any]]]
) -> Rewritten:
    """Apply the policies. They see a search as an ordinary tool, and it finds only what they leave.

    That holds for a native search too, since a history may have a call to the local one.
    """
    check_model(model)
    request, search = _with_search_tool(model, request)
    for policy in policies:
        request = policy(request, model)
        if not isinstance(request, Request):
            raise RequestError(f"The policy {policy!r} did not return a Request.")
        request, added = _with_search_tool(model, request)
        search = added or search
    if search:
        search.look_in(request.tools)
    watch_messages(apply_policies, request.messages)
    return Rewritten(request, search.settings if search else None)


def _with_search_tool(model: Model, request: Request[Any]) -> tuple[Request[Any], Search | None]:
    if not (settings := search_among(request.tools)):
        return request, None
    # The same search for every step, so that the tools stay equal.
    search = reuse.once(Search, lambda: Search(settings, request.tools), settings)
    # A tool that will not be sent must not use up the budget for strict tools.
    strict = False if searches_natively(model, settings) else None
    return evolve(request, tools=search.among(request.tools, strict=strict)), search
