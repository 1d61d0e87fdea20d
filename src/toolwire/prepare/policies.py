"""Applies a client's policies to a request."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from attrs import evolve, frozen

from toolwire.core import checks
from toolwire.core.checks import to_functions
from toolwire.core.definitions import ToolSearch
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import RequestError
from toolwire.providers.models import Model
from toolwire.tools.names import search_among

OnReply: TypeAlias = Callable[[Response[Any], Request[Any]], Response[Any]]

# While policies run, one may add a rewrite of the reply here, however it has been wrapped.
reply_rewrites: ContextVar[list[OnReply] | None] = ContextVar("reply_rewrites", default=None)


def check_model(model: object) -> None:
    """Raise `RequestError` unless `model` is a `Model`."""
    if not isinstance(model, Model):
        raise RequestError('model must be a Model, such as providers.model("openai:gpt-5.5").')


@frozen
class Composed:
    """What `compose` returns. A client takes it apart, so that it acts exactly as a list does."""

    policies: tuple[Callable[..., Request[Any]], ...]

    def __call__(self, request: Request[Any], model: Model) -> Request[Any]:
        for policy in self.policies:
            request = _apply(policy, request, model)
        return request


def compose(*policies: Callable[..., Request[Any]]) -> Callable[..., Request[Any]]:
    """One policy that applies these from left to right. It is the same as a list of them."""
    checks.sequence("compose", "policies", policies, Callable, "functions")
    return Composed(to_policies(policies))


def to_policies(given: object) -> tuple[Callable[..., Request[Any]], ...]:
    """A `policy=` argument, as a flat tuple of functions."""
    if not all(map(callable, policies := to_functions(given))):
        raise RequestError("policy takes a function, or a sequence of functions.")
    groups = [each.policies if isinstance(each, Composed) else (each,) for each in policies]
    return tuple(policy for group in groups for policy in group)


def searches_natively(model: Model, search: ToolSearch) -> bool:
    """Whether the provider does this search itself."""
    offered = "tool_search" in model.target.native and model.protocol.search is not None
    return offered and not search.local


class Rewritten(NamedTuple):
    """A request as the policies leave it, and the `ToolSearch` that is now one of its tools."""

    request: Request[Any]
    search: ToolSearch | None
    on_reply: tuple[OnReply, ...] = ()


def apply_policies(
    model: Model, request: Request[Any], policies: Sequence[Callable[..., Request[Any]]]
) -> Rewritten:
    """Apply the policies. They see a search as an ordinary tool, and it finds only what they leave.

    That holds for a native search too, since a history may have a call to the local one.
    """
    check_model(model)
    request, search, _ = _with_search_tool(model, request)
    on_reply: list[OnReply] = []
    token = reply_rewrites.set(on_reply)
    try:
        for policy in policies:
            request, added, _ = _with_search_tool(model, _apply(policy, request, model))
            search = added or search
    finally:
        reply_rewrites.reset(token)
    return Rewritten(request, search, tuple(on_reply))


def _apply(policy: Callable[..., object], request: Request[Any], model: Model) -> Request[Any]:
    if not isinstance(rewritten := policy(request, model), Request):
        raise RequestError(f"The policy {policy!r} did not return a Request.")
    return rewritten


def _with_search_tool(model: Model, request: Request[Any]) -> Rewritten:
    if not (search := search_among(request.tools)):
        return Rewritten(request, None)
    from toolwire.tools.search import with_search_tool

    # A tool that will not be sent must not use up the budget for strict tools.
    strict = False if searches_natively(model, search) else None
    return Rewritten(evolve(request, tools=with_search_tool(request.tools, strict=strict)), search)
