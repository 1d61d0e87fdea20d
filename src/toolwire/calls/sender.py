"""What a client sends its requests with: its transport, policies and tracer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from attrs import Factory, evolve, frozen

from toolwire.calls.call import Batches, Channel, ModelCall, over_http
from toolwire.calls.stream import Stream
from toolwire.calls.tracing import Span
from toolwire.core import checks
from toolwire.core.definitions import OutputT
from toolwire.core.messages import Message
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import DecodeError, ToolwireError
from toolwire.prepare.plan import Plan, Policy, extend_url, plan
from toolwire.prepare.policies import apply_policies
from toolwire.protocols.responses.echo import Echo
from toolwire.providers.base import Model
from toolwire.runtime import jsonio, unstructure
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.failures import parse_error_body, provider_error
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.reply import HttpReply

if TYPE_CHECKING:
    from toolwire.calls.websocket import WebSocketChannel
    from toolwire.protocols.operation import Operation

T = TypeVar("T")

# A path that begins with "/../" replaces the last segment of the base URL, such as "/v1".
_PARENT_SEGMENT = r"(?:(?<!/)/[^/]+)?/\.\./"


@frozen(eq=False, repr=False)
class Sender:
    """Begins model calls, and performs other operations.

    Attributes:
        raw: As for `Client.stream`, and so is `partial`.
        socket: Shared by the calls of one stream or run.
    """

    transport: Transport
    policies: Sequence[Policy]
    tracer: Span
    echo: Echo = Factory(Echo)
    raw: bool = False
    partial: bool = False
    socket: WebSocketChannel | None = None

    def with_options(self, owner: str, *, raw: bool, partial: bool, websocket: bool) -> Self:
        """A sender for one stream or run. `owner` names the function that was given the flags."""
        if raw is partial is websocket is False:
            return self
        checks.arguments(
            owner, bool, "True or False", raw=raw, partial=partial, websocket=websocket
        )
        socket = None
        if websocket:
            from toolwire.calls.websocket import WebSocketChannel

            socket = WebSocketChannel()
        return evolve(self, raw=raw, partial=partial, socket=socket)

    def plan(self, model: Model, request: Request[Any] | str, *, stream: bool = False) -> Plan:
        """`request` as it would be sent."""
        return plan(model, request, self.policies, stream=stream)

    def rewritten(self, model: Model, request: Request[Any]) -> Request[Any]:
        """`request` as the policies leave it."""
        return apply_policies(model, request, self.policies).request

    def begin(
        self,
        model: Model,
        request: Request[Any] | str,
        *last: Policy,
        stored: Sequence[Message] = (),
    ) -> ModelCall:
        """Prepare a streamed call. The `last` rewrites are applied after the client's policies.

        Args:
            stored: The messages before the request's, which the provider holds.
        """
        planned = plan(model, request, (*self.policies, *last), stream=True, stored=stored)
        channel: Channel = self.socket if self.socket and self.socket.serves(model) else over_http
        return ModelCall(self, planned, channel)

    def stream(self, model: Model, request: Request[OutputT] | str) -> Stream[OutputT]:
        """One model call, as events."""
        call = self.begin(model, request)
        return Stream(call, self.closing(call.batches(self.tracer)))

    async def generate(
        self, model: Model, request: Request[OutputT] | str, *, stream: bool = True
    ) -> Response[OutputT]:
        """One model call, collected."""
        call = ModelCall(self, self.plan(model, request, stream=stream), over_http, unseen=True)
        async for _ in call.batches(self.tracer):
            pass
        assert call.response
        return call.response

    def forget_reply(self) -> None:
        """Send the whole history next time, because its last reply was edited or dropped."""
        if self.socket:
            self.socket.forget()

    def closing(self, batches: Batches) -> Batches:
        """`batches`, closing any WebSocket after them."""
        return self.socket.closed_after(batches) if self.socket else batches

    async def perform(self, model: Model, operation: Operation[T], like: Plan | None = None) -> T:
        """Send an operation that is safe to repeat, and parse its reply. It is retried whole.

        Args:
            like: A model call whose headers and query parameters go with the operation.
        """
        if like is None:
            request = _to_http(model, operation, model.provider.headers(model, Request(())), {})
        else:
            query = like.draft.request.extra_query or {}
            request = _to_http(model, operation, like.headers, query)
        budget = self.transport.budget()
        while True:
            try:
                async with await self.transport.send(request, budget.deadline) as reply:
                    return await _parsed(operation, reply)
            except ToolwireError as error:
                if self.transport.connections.closed or not await budget.retry(error):
                    raise


def _to_http(
    model: Model, operation: Operation[Any], headers: Mapping[str, str], query: Mapping[str, str]
) -> HttpRequest:
    path = model.route.prefix + operation.path
    url = extend_url(model.provider.base_url, path, {**operation.query, **query})
    if operation.path.startswith("/../"):
        url = re.sub(_PARENT_SEGMENT, "/", url, count=1)
    body = None if operation.body is None else jsonio.dumps(unstructure(operation.body))
    sources = ({"content-type": "application/json"} if body else {}, operation.headers, headers)
    merged = {name.lower(): value for source in sources for name, value in source.items()}
    return HttpRequest(operation.method, url, merged, body, model.provider.authenticate)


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
