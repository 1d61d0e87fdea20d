"""Sends a protocol's `Operation`, with the same retries, limits and errors as a chat call."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, TypeVar

from attrs import evolve, frozen

from toolwire.calls.replies import Replies
from toolwire.calls.tracing import Span
from toolwire.core.compaction import Compacted
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import DecodeError, RequestError, ToolwireError
from toolwire.prepare.plan import Plan, Policy, extend_url, plan
from toolwire.prepare.policies import check_model
from toolwire.protocols.operation import Operation
from toolwire.providers.base import Model
from toolwire.runtime import jsonio, unstructure
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.failures import parse_error_body, provider_error
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.reply import HttpReply

T = TypeVar("T")

# A path that begins with "/../" replaces the last segment of the base URL, such as "/v1".
_PARENT_SEGMENT = re.compile(r"(?:(?<!/)/[^/]+)?/\.\./")


async def perform(
    transport: Transport,
    model: Model,
    operation: Operation[T],
    headers: Mapping[str, str] | None = None,
) -> T:
    """Send an operation that is safe to repeat, and parse its reply. It is retried whole.

    Args:
        headers: The provider's and the caller's, which replace the operation's own.
    """
    provider = model.provider
    url = extend_url(provider.base_url, model.route.prefix + operation.path, operation.query)
    url = _PARENT_SEGMENT.sub("/", url, count=1) if operation.path.startswith("/../") else url
    body = None if operation.body is None else jsonio.dumps(unstructure(operation.body))
    sources = ({"content-type": "application/json"} if body else {}, operation.headers, headers)
    merged = {name.lower(): value for source in sources for name, value in (source or {}).items()}
    request = HttpRequest(operation.method, url, merged, body, provider.authenticate)
    budget = transport.budget()
    while True:
        try:
            async with await transport.send(request, budget.deadline) as reply:
                return await _parsed(operation, reply)
        except ToolwireError as error:
            if transport.connections.closed or not await budget.retry(error):
                raise


async def _parsed(operation: Operation[T], reply: HttpReply) -> T:
    body = await reply.read_all()
    try:
        data = jsonio.loads(body, reply.limits.max_depth)
        if isinstance(data, dict) and data.get("error"):  # Some gateways fail with status 200.
            raise provider_error(data)
        return operation.parse(data, reply.headers)
    except DecodeError as error:
        error.body = parse_error_body(body)
        raise


@frozen(eq=False, repr=False)
class Operations:
    """Performs a client's operations on a conversation or a stored response."""

    transport: Transport
    policies: Sequence[Policy]
    tracer: Span

    async def count_tokens(self, model: Model, request: Request[Any]) -> int:
        """The provider's count of the input that a chat call would send."""
        planned = plan(model, request, self.policies, stream=False)
        count = _operation(model, "count_tokens", "Read response.usage after a call instead.")
        with self.tracer.operation("count_tokens", model) as span:
            tokens: int = await self._send(planned, count(model.target, planned.prepared.body))
            span.record(tokens)
        return tokens

    async def compact(self, model: Model, request: Request[Any]) -> Compacted:
        """Have the provider compact a conversation whose last turn is finished."""
        # These shape an answer, and a compaction gives none.
        forced = request.tool_choice not in (None, "auto", "none")
        request = evolve(request, output=None, stop=(), max_tokens=None)
        request = evolve(request, tool_choice=None if forced else request.tool_choice)
        settings = getattr(_module(model), "COMPACTION_FIELDS", {})
        request = evolve(request, extra_body={**settings, **(request.extra_body or {})})
        planned = plan(model, request, self.policies, stream=False)
        read = Replies(model, planned, self.transport.limits).whole
        operation = _operation(model, "compact")(model.target, planned.prepared.body, read)
        with self.tracer.operation("compact", model) as span:
            compacted: Compacted = await self._send(planned, operation)
            for response in compacted.responses:
                span.record(response)
        return compacted

    async def stored(
        self, name: str, model: Model, response_id: str, request: Request[Any] | None
    ) -> Response[Any]:
        """Retrieve or cancel a response that the provider keeps."""
        make = _operation(model, name, "Background responses need Responses.")
        planned = None if request is None else plan(model, request, self.policies, stream=False)
        read = Replies(model, planned, self.transport.limits).whole
        operation: Operation[Response[Any]] = make(response_id, read)
        with self.tracer.operation(name, model) as span:
            if planned:
                response = await self._send(planned, operation)
            else:
                headers = model.provider.headers(model, Request(()))
                response = await perform(self.transport, model, operation, headers)
            span.record(response)
        return response

    async def _send(self, planned: Plan, operation: Operation[T]) -> T:
        query = {**operation.query, **(planned.draft.request.extra_query or {})}
        operation = evolve(operation, query=query)
        return await perform(self.transport, planned.model, operation, planned.prepared.headers)


def _module(model: Model) -> ModuleType | None:
    check_model(model)
    name = f"toolwire.protocols.{model.protocol.name}.operations"
    return import_module(name) if find_spec(name) else None


def _operation(model: Model, name: str, advice: str = "") -> Any:
    """The protocol's function that builds this operation."""
    if (make := getattr(_module(model), name, None)) is None:
        raise RequestError(f"{model.protocol.name} has no operation {name}. {advice}".strip())
    return make
