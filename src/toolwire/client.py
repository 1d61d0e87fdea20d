"""`Client`, the entry point for calling models."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, Self

import aiohttp
from attrs import evolve

from toolwire.calls.call import ModelCall
from toolwire.calls.caller import Caller
from toolwire.calls.channels import over_http
from toolwire.calls.replies import Replies
from toolwire.calls.stream import Stream
from toolwire.calls.tracing import Span
from toolwire.core.checks import wrong_type
from toolwire.core.compaction import Compacted
from toolwire.core.definitions import OutputT
from toolwire.core.embeddings import Embeddings
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.core.reuse import Memo
from toolwire.errors import RequestError
from toolwire.prepare.plan import Policy, PreparedRequest, plan, to_request
from toolwire.prepare.policies import check_model, to_policies
from toolwire.providers.base import Model
from toolwire.runtime import jsonio
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.retry import Backoff

if TYPE_CHECKING:  # These are imported at first use, to keep a program's start short.
    from toolwire.driver.run import Run
    from toolwire.driver.settings import Approve, BeforeStep, Checkpoint, OnError, OnToolError
    from toolwire.loop import RunState
    from toolwire.operations.sending import Operations
    from toolwire.providers.models import EmbeddingModel

_TIMEOUTS = Timeouts()
# The body is the caller's own data, so it may nest deeper than a reply is allowed to.
_MAX_BODY_DEPTH = 1000


class Client:
    """Talks to any model. One client serves any number of concurrent calls.

    Args:
        policy: One rewrite of each request, or several in order; see `toolwire.policy`.
        max_retries: Retries after a transient failure, if the caller has seen no output yet.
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
        if not isinstance(backoff, Backoff | None):
            raise wrong_type(self, "backoff", "a Backoff or None", backoff)
        if not isinstance(limits, Limits | None):
            raise wrong_type(self, "limits", "a Limits or None", limits)
        if not isinstance(ssl, SSLContext | bool | None):
            raise wrong_type(self, "ssl", "an ssl.SSLContext or None", ssl)
        if tracer is not None and not hasattr(tracer, "run"):
            raise wrong_type(self, "tracer", "a toolwire.otel.Tracer or None", tracer)
        self._tracer = tracer or Span()
        self._policies = to_policies(policy)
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
        caller = self._caller(raw=raw, partial=partial, websocket=websocket)
        call = caller.begin(model, request)
        return Stream(call, caller.closing(call.batches(self._tracer)))

    async def generate(
        self, model: Model, request: Request[OutputT] | str, *, stream: bool = True
    ) -> Response[OutputT]:
        """One model call, collected, and retried whole if it fails half-way.

        Args:
            stream: False asks the provider for one JSON body.
        """
        planned = plan(model, request, self._policies, stream=stream)
        call = ModelCall(self._transport, planned, over_http, unseen=True)
        async with Stream[OutputT](call, call.batches(self._tracer)) as events:
            return await events.response()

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
        before_step: BeforeStep | Sequence[BeforeStep] | None = None,
        on_error: OnError | Sequence[OnError] | None = None,
        on_tool_error: OnToolError | None = None,
        checkpoint: Checkpoint | None = None,
        state: RunState | None = None,
        progress: bool = False,
        raw: bool = False,
        partial: bool = False,
        websocket: bool = False,
    ) -> Run[OutputT]:
        """Call the model and run the tools that it asks for, until it answers.

        Every callback may be sync or async.

        Args:
            max_steps: The most model calls to make.
            tool_timeout: Seconds, for tools with no timeout of their own.
            context: Given to tools that take a `ToolContext`.
            approve: Asked about each valid call, one at a time. `True` runs it; `False`, `None`
                or a reason declines it. It may also give the call with other arguments, a
                `ToolResult` to answer with, or `DEFER`.
            before_step: Called before each model call. Gives a `NextStep`, `STOP` or `None`.
            on_error: Called when a model call has failed. Gives a `NextStep` to try, or `None`.
            on_tool_error: Called when a tool raises. Gives the model's error result, or `None`.
            checkpoint: Saves the `RunState`: after each reply and result, and before a tool starts.
            state: An earlier run to go on with. `request` then supplies only tools and settings.
            progress: Also yield `ToolProgress`, when a tool calls `ToolContext.report`.
            raw: As for `stream`, and so are `partial` and `websocket`.
        """
        from toolwire.driver.run import Driver, Run
        from toolwire.driver.settings import LoopSettings

        caller = self._caller(Memo(), raw=raw, partial=partial, websocket=websocket)
        settings = LoopSettings(
            max_steps=max_steps,
            max_concurrent_tools=max_concurrent_tools,
            tool_timeout=tool_timeout,
            context=context,
            approve=approve,
            before_step=before_step,
            on_error=on_error,
            on_tool_error=on_tool_error,
            checkpoint=checkpoint,
            progress=progress,
        )
        driver = Driver(model, to_request(request), state, caller, settings)
        return Run(driver, caller.closing(driver.batches(self._tracer)))

    def _caller(self, memo: Memo | None = None, /, **features: bool) -> Caller:
        return Caller(self._transport, self._policies, memo=memo, **features)

    # Other operations

    def parse(
        self, model: Model, request: Request[OutputT] | str, body: object
    ) -> Response[OutputT]:
        """The response in a reply that came from a batch or another client. It does no I/O.

        Args:
            request: What was asked, to parse the typed answer and restore strict arguments.
            body: JSON data or text, a vendor SDK's object, or the bytes of a whole stream.
        """
        planned = plan(model, request, self._policies, stream=False)
        return Replies(model, planned, self._transport.limits).whole(body)

    async def count_tokens(self, model: Model, request: Request[Any] | str) -> int:
        """The provider's count of a request's input tokens. Chat Completions cannot count."""
        return await self._operations().count_tokens(model, to_request(request))

    async def compact(self, model: Model, request: Request[Any] | str) -> Compacted:
        """Fewer messages that replace `request.messages`. The system text is not changed.

        OpenAI and Anthropic compact natively. Any other model is asked for a summary.
        """
        from toolwire.operations.compacting import compact

        check_model(model)
        generate = partial(self.generate, model)
        return await compact(self._operations(), generate, model, to_request(request))

    async def embed(
        self,
        model: EmbeddingModel,
        texts: Iterable[str],
        *,
        dimensions: int | None = None,
        task: str | None = None,
        batch_size: int | None = None,
        concurrency: int = 4,
    ) -> Embeddings:
        """A vector for each text, in order. Any number of texts is split to the provider's limits.

        Args:
            model: From `provider.embedding(id)`.
            dimensions: The length of each vector, for models that can shorten them.
            task: What the vectors are for, such as "query" or "document".
            batch_size: The most texts in one request, instead of the provider's limit.
            concurrency: The most requests in flight.
        """
        from toolwire.operations.embeddings import embed

        return await embed(
            self._transport,
            self._tracer,
            model,
            texts,
            dimensions=dimensions,
            task=task,
            batch_size=batch_size,
            concurrency=concurrency,
        )

    # Background responses

    async def start(self, model: Model, request: Request[OutputT] | str) -> Response[OutputT]:
        """Begin a background response, and return as soon as it has an `id`."""
        check_model(model)
        if not model.protocol.stateful:
            raise RequestError(f"Background responses need Responses, not {model.protocol.name}.")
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
        original = to_request(request) if request else None
        while True:
            response = await self._operations().stored("retrieve", model, response_id, original)
            if poll is None or not response.running:
                return response
            await asyncio.sleep(poll)

    async def cancel(self, model: Model, response_id: str) -> Response[Any]:
        """Stop a background response. Doing so twice is harmless."""
        return await self._operations().stored("cancel", model, response_id, None)

    def _operations(self) -> Operations:
        from toolwire.operations.sending import Operations

        return Operations(self._transport, self._policies, self._tracer)
