"""`Client`, the entry point. It documents each operation, and delegates the work."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Iterable, Mapping, Sequence
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

from aiohttp import ClientSession

from toolwire.calls.pacing import Pace
from toolwire.calls.sender import Sender
from toolwire.calls.stream import Stream
from toolwire.calls.tracing import Span
from toolwire.core import checks
from toolwire.core.charge import Charge
from toolwire.core.definitions import OutputT
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.prepare.plan import Policy, PreparedRequest, to_request
from toolwire.prepare.policies import to_policies
from toolwire.providers.base import Model
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.retry import Backoff

if TYPE_CHECKING:  # These are imported at first use, to keep a program's start short.
    from toolwire.core.compaction import Compacted
    from toolwire.core.embeddings import Embeddings
    from toolwire.driver.run import Run
    from toolwire.driver.settings import Approve, BeforeStep, Checkpoint, OnError, OnToolError
    from toolwire.loop import RunState
    from toolwire.operations.jobs.job import Job
    from toolwire.providers.models import EmbeddingModel
    from toolwire.stores import Location

KeyT = TypeVar("KeyT")

_TIMEOUTS = Timeouts()
# The body is the caller's own data, so it may nest deeper than a reply is allowed to.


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
        pace: Rate limits that are known in advance. Others are learned from replies.
        on_charge: Called, sync or async, for each attempt that a provider may bill.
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
        session: ClientSession | None = None,
        ssl: SSLContext | None = None,
        tracer: Span | None = None,
        pace: Pace | None = None,
        on_charge: Callable[[Charge], object] | None = None,
    ) -> None:
        checks.argument(self, "backoff", backoff, Backoff | None, "a Backoff or None")
        checks.argument(self, "limits", limits, Limits | None, "a Limits or None")
        checks.argument(self, "session", session, ClientSession | None, "a ClientSession or None")
        checks.argument(self, "ssl", ssl, SSLContext | bool | None, "an ssl.SSLContext or None")
        if tracer is not None and not hasattr(tracer, "run"):
            raise checks.wrong_type(self, "tracer", "a toolwire.otel.Tracer or None", tracer)
        checks.argument(self, "on_charge", on_charge, Callable | None, "a function or None")
        checks.argument(self, "pace", pace, Pace | None, "a Pace or None")
        transport = Transport(
            session=session,
            max_retries=max_retries,
            backoff=backoff,
            timeouts=Timeouts(connect=connect_timeout, idle=idle_timeout, total=total_timeout),
            limits=limits,
            ssl=ssl,
        )
        self._sender = Sender(
            transport, to_policies(policy), tracer or Span(), on_charge, pace or Pace()
        )

    async def __aenter__(self) -> Self:
        self._sender.transport.connections.closed = False
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Close the connections. Calls that are still reading from them raise."""
        await self._sender.close()

    def prepare(
        self, model: Model, request: Request[Any] | str, *, stream: bool = True
    ) -> PreparedRequest:
        """What a call would send. It does no I/O and needs no key."""
        checks.flags("prepare", stream=stream)
        plan = self._sender.plan(model, request, stream=stream)
        return PreparedRequest(plan.url, plan.json(), plan.headers, plan.warnings)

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
        sender = self._sender.with_options("stream", raw=raw, partial=partial, websocket=websocket)
        return sender.stream(model, request)

    async def generate(
        self, model: Model, request: Request[OutputT] | str, *, stream: bool = True
    ) -> Response[OutputT]:
        """One model call, collected, and retried whole if it fails half-way.

        Args:
            stream: False asks the provider for one JSON body.
        """
        checks.flags("generate", stream=stream)
        return await self._sender.generate(model, request, stream=stream)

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

        sender = self._sender.with_options("run", raw=raw, partial=partial, websocket=websocket)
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
        driver = Driver(model, to_request(request), state, sender, settings)
        return Run(driver, sender.closing(driver.batches(sender.tracer)))

    @overload
    def map(
        self,
        model: Model,
        requests: Mapping[KeyT, Request[OutputT] | str],
        *,
        batch: bool = False,
        store: Location | None = None,
    ) -> Job[KeyT, OutputT]: ...

    @overload
    def map(
        self,
        model: Model,
        requests: Iterable[tuple[KeyT, Request[OutputT] | str]]
        | AsyncIterable[tuple[KeyT, Request[OutputT] | str]],
        *,
        batch: bool = False,
        store: Location | None = None,
    ) -> Job[KeyT, OutputT]: ...

    def map(
        self, model: Model, requests: Any, *, batch: bool = False, store: Location | None = None
    ) -> Job[Any, Any]:
        """Answer any number of requests. Yields `(key, outcome)` as each ends.

        An outcome is a `Response`, or the `ToolwireError` of that request. An error that would hit
        every request, such as a bad key, is raised instead.

        Args:
            requests: A mapping, or pairs of a key and a request, sync or async.
            batch: Use the batch API of OpenAI, Anthropic, Google or Mistral.
            store: Keeps outcomes and open batches, so that the same job can go on after a crash.
                A directory, `sqlite:///FILE`, `postgresql://...` or `s3://...`.
        """
        from toolwire.operations.jobs.job import Job

        return Job(self._sender, model, requests, batch, store)

    # Other operations

    def parse(
        self, model: Model, request: Request[OutputT] | str, body: object
    ) -> Response[OutputT]:
        """The response in a reply that came from a batch or another client. It does no I/O.

        Args:
            request: What was asked, to parse the typed answer and restore strict arguments.
            body: JSON data or text, a vendor SDK's object, or the bytes of a whole stream.
        """
        from toolwire.operations.parsing import parse

        return parse(self._sender, model, self._sender.plan(model, request), body)

    async def count_tokens(self, model: Model, request: Request[Any] | str) -> int:
        """The provider's count of a request's input tokens. Chat Completions cannot count."""
        from toolwire.operations.tokens import count_tokens

        return await count_tokens(self._sender, model, request)

    async def compact(self, model: Model, request: Request[Any] | str) -> Compacted:
        """Fewer messages that replace `request.messages`. The system text is not changed.

        OpenAI and Anthropic compact natively. Any other model is asked for a summary.
        """
        from toolwire.operations.compaction.operation import compact

        return await compact(self._sender, model, to_request(request))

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
            self._sender,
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
        from toolwire.operations.background import start

        return await start(self._sender, model, to_request(request))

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
        from toolwire.operations.background import retrieve

        return await retrieve(self._sender, model, response_id, request, poll)

    async def cancel(self, model: Model, response_id: str) -> Response[Any]:
        """Stop a background response. Doing so twice is harmless."""
        from toolwire.operations.background import cancel

        return await cancel(self._sender, model, response_id)
