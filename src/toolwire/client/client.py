"""`Client`, the entry point for calling models."""

import asyncio
from collections.abc import Iterable, Sequence
from ssl import SSLContext
from typing import Any, Self

import aiohttp
from attrs import evolve

from toolwire.client.call import Batches, ModelCall
from toolwire.client.channels import Reads, exchange, over_http, stored_url
from toolwire.client.prepare import Plan, Policy, PreparedRequest, extend_url, plan, to_request
from toolwire.client.run import Approve, Loop, LoopSettings, Run
from toolwire.client.stream import Stream
from toolwire.client.tracing import Span
from toolwire.core.definitions import OutputT
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.errors import RequestError
from toolwire.protocols.decoding.reader import Reader
from toolwire.providers.base import Model
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.retry import Backoff, Budget

_TIMEOUTS = Timeouts()
# The body is the caller's own data, so it may nest deeper than a reply is allowed to.
_MAX_BODY_DEPTH = 1000


class Client:
    """Talks to any model. One client serves any number of concurrent calls.

    Args:
        policy: One rewrite of each request, or several in order; see `toolwire.policy`.
        max_retries: Retries after a transient failure, if no output has arrived yet.
        connect_timeout: Seconds to open a connection.
        idle_timeout: Seconds to wait for the headers, and then for each next byte.
        total_timeout: Seconds for one model call, with its retries.
        session: Used instead of one of our own, and never closed.
        ssl: For a private certificate authority, or a client certificate.
        tracer: A `toolwire.otel.Tracer`, to record spans.
    """

    def __init__(
        self,
        *,
        policy: Policy | Iterable[Policy] | None = None,
        max_retries: int = 2,
        backoff: Backoff | None = None,
        connect_timeout: float | None = _TIMEOUTS.connect,
        idle_timeout: float | None = _TIMEOUTS.idle,
        total_timeout: float | None = _TIMEOUTS.total,
        limits: Limits | None = None,
        session: aiohttp.ClientSession | None = None,
        ssl: SSLContext | None = None,
        tracer: Span | None = None,
    ) -> None:
        self._tracer = tracer or Span()
        self._policies = (policy,) if callable(policy) else tuple(policy or ())
        self._transport = Transport(
            session=session,
            max_retries=max_retries,
            backoff=backoff,
            timeouts=Timeouts(connect=connect_timeout, idle=idle_timeout, total=total_timeout),
            limits=limits,
            ssl=ssl,
        )

    async def __aenter__(self) -> Self:
        self._transport.connections.closed = False
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections. Calls that are still reading from them raise."""
        await self._transport.close()

    def prepare(
        self, model: Model, request: Request[Any] | str, *, stream: bool = True
    ) -> PreparedRequest:
        """What a call would send. It does no I/O and needs no key."""
        prepared = plan(model, request, self._policies, stream=stream).prepared
        # A copy, so that a caller who edits the body does not edit a tool's schema with it.
        return evolve(
            prepared, body=jsonio.loads(jsonio.dumps(prepared.body), max_depth=_MAX_BODY_DEPTH)
        )

    def stream(
        self,
        model: Model,
        request: Request[OutputT] | str,
        *,
        raw: bool = False,
        partial: bool = False,
        websocket: bool = False,
    ) -> Stream[OutputT]:
        """One model call, as events.

        Args:
            raw: Also yield each of the provider's own events, as a `RawEvent`.
            partial: Also yield `PartialOutput` and `PartialArguments`.
            websocket: Use the WebSocket transport of Responses.
        """
        calls = _ModelCalls(self._transport, self._policies, model, raw, partial, websocket)
        call = calls.begin(request)
        return Stream(call, calls.closing(call.batches(self._tracer)))

    async def generate(
        self, model: Model, request: Request[OutputT] | str, *, stream: bool = True
    ) -> Response[OutputT]:
        """One model call, collected. `stream=False` asks the provider for one JSON body."""
        planned = plan(model, request, self._policies, stream=stream)
        return await self._collect(ModelCall(self._transport, planned, over_http))

    def run(
        self,
        model: Model,
        request: Request[OutputT] | str,
        *,
        max_steps: int = 20,
        max_concurrent_tools: int = 8,
        tool_timeout: float | None = None,
        context: object = None,
        approve: Approve | None = None,
        raw: bool = False,
        partial: bool = False,
        websocket: bool = False,
    ) -> Run[OutputT]:
        """Call the model and run the tools that it asks for, until it answers.

        Args:
            max_steps: The most model calls to make.
            tool_timeout: Seconds, for tools with no timeout of their own.
            context: Given to tools that take a `ToolContext`.
            approve: Asked about each call, one at a time. The model is told of a refusal.
            raw: As for `stream`, and so are `partial` and `websocket`.
        """
        calls = _ModelCalls(self._transport, self._policies, model, raw, partial, websocket)
        settings = LoopSettings(
            max_steps=max_steps,
            max_concurrent_tools=max_concurrent_tools,
            tool_timeout=tool_timeout,
            context=context,
            approve=approve,
        )
        loop = Loop(to_request(request), calls.begin, settings)
        return Run(loop, calls.closing(loop.batches(self._tracer)))

    # Background responses

    async def start(self, model: Model, request: Request[OutputT] | str) -> Response[OutputT]:
        """Begin a background response, and return as soon as it has an `id`."""
        _need_responses(model)
        request = to_request(request)
        background = evolve(request, extra_body={**(request.extra_body or {}), "background": True})
        return await self.generate(model, background, stream=False)

    async def retrieve(
        self,
        model: Model,
        response_id: str,
        request: Request[OutputT] | str = "",
        *,
        poll: float | None = None,
    ) -> Response[OutputT]:
        """Fetch the current state of a stored or background response.

        Args:
            request: The original request. Needed to parse structured output, to restore the
                arguments of tools converted to strict, and for extra headers.
            poll: Ask again every so many seconds, until it is no longer `running`.
        """
        while True:
            response: Response[OutputT] = await self._stored("GET", "", model, response_id, request)
            if poll is None or not response.running:
                return response
            await asyncio.sleep(poll)

    async def cancel(self, model: Model, response_id: str) -> Response[Any]:
        """Stop a background response. Doing so twice is harmless."""
        return await self._stored("POST", "/cancel", model, response_id, "")

    async def _stored(
        self, method: str, action: str, model: Model, response_id: str, request: Request[Any] | str
    ) -> Response[Any]:
        _need_responses(model)

        def channel(transport: Transport, plan: Plan, reader: Reader, budget: Budget) -> Reads:
            url = extend_url(stored_url(plan, response_id), action)
            return exchange(transport, plan.http(method, url), reader, budget)

        planned = plan(model, request, self._policies, stream=False)
        return await self._collect(ModelCall(self._transport, planned, channel))

    async def _collect(self, call: ModelCall) -> Response[Any]:
        async with Stream(call, call.batches(self._tracer)) as stream:
            return await stream.response()


def _need_responses(model: Model) -> None:
    if model.protocol.name != "responses":
        raise RequestError(f"Background responses need Responses, not {model.protocol.name}.")


class _ModelCalls:
    """Creates the `ModelCall`s of one `stream` or `run`, which share a WebSocket if one is used."""

    def __init__(
        self,
        transport: Transport,
        policies: Sequence[Policy],
        model: Model,
        raw: bool,
        partial: bool,
        websocket: bool,
    ) -> None:
        self._transport = transport
        self._policies = policies
        self._model = model
        self._extras = {"raw": raw, "partial": partial}
        self._socket = None
        if websocket:
            from toolwire.client.websocket import WebSocketChannel

            self._socket = WebSocketChannel()

    def begin(self, request: Request[Any] | str) -> ModelCall:
        planned = plan(self._model, request, self._policies, stream=True)
        return ModelCall(self._transport, planned, self._socket or over_http, **self._extras)

    def closing(self, batches: Batches) -> Batches:
        return self._socket.closed_after(batches) if self._socket else batches
