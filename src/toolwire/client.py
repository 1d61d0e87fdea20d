"""`Client`, the entry point. It documents each operation, and delegates the work."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from os import PathLike
from ssl import SSLContext
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from aiohttp import ClientSession

from toolwire.calls.pacing import Pace
from toolwire.calls.sender import Sender
from toolwire.calls.stream import Stream
from toolwire.calls.tracing import Span
from toolwire.core import checks
from toolwire.core.charge import Charge
from toolwire.core.definitions import OutputT
from toolwire.core.parts import File, Image
from toolwire.core.request import Request
from toolwire.core.response import Response
from toolwire.prepare.plan import Policy, PreparedRequest, to_request
from toolwire.prepare.policies import to_policies
from toolwire.providers.models import Model
from toolwire.runtime.limits import Limits, Timeouts
from toolwire.runtime.transport.http import Transport
from toolwire.runtime.transport.retry import Backoff

if TYPE_CHECKING:  # These are imported at first use, to keep a program's start short.
    from toolwire.core.compaction import Compacted
    from toolwire.core.embeddings import Embeddings
    from toolwire.core.messages import Message
    from toolwire.driver.agent import Agent, ContextT
    from toolwire.driver.run import Run, RunOptions
    from toolwire.operations.jobs.job import Job
    from toolwire.providers.models import EmbeddingModel
    from toolwire.stores import Location

KeyT = TypeVar("KeyT")

_TIMEOUTS = Timeouts()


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

    @overload
    def run(
        self,
        agent: Agent[ContextT, OutputT],
        messages: str | Message | Iterable[str | Message] = (),
        *,
        context: ContextT | None = None,
        **options: Unpack[RunOptions],
    ) -> Run[OutputT]: ...

    @overload
    def run(
        self,
        model: Model,
        request: Request[OutputT, ContextT] | str,
        *,
        context: ContextT | None = None,
        **options: Unpack[RunOptions],
    ) -> Run[OutputT]: ...

    def run(self, model: Any = None, request: Any = (), **options: Any) -> Run[Any]:  # type: ignore[misc]
        """Call the model and run the tools that it asks for, until it answers.

        It takes an `Agent` and messages, or a model and a request. Other keyword arguments are
        those of `Agent`, from `max_steps` to `alternatives`, and replace the agent's own.

        Keyword Args:
            state (RunState): An earlier run to go on with. New messages are added to it.
            checkpoint (Callable): Saves the `RunState`: after each reply, decision and result, and
                before a tool starts.
            raw (bool): As for `stream`, and so are `partial` and `websocket`.
        """
        from toolwire.driver.run import begin

        return begin(self._sender, model, request, **options)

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

    @overload
    async def upload(
        self, model: Model, file: Image, *, expires_in: int | None = None
    ) -> Image: ...
    @overload
    async def upload(self, model: Model, file: File, *, expires_in: int | None = None) -> File: ...
    @overload
    async def upload(
        self, model: Model, file: PathLike[str], *, expires_in: int | None = None
    ) -> File | Image: ...
    async def upload(
        self, model: Model, file: File | Image | PathLike[str], *, expires_in: int | None = None
    ) -> File | Image:
        """Send a file to the model's provider, and return a reference once it can be used.

        Args:
            file: A path is streamed from disk.
            expires_in: Seconds until OpenAI or Anthropic deletes it. Gemini keeps it 48 hours.
        """
        from toolwire.operations.files import upload_media

        return await upload_media(self._sender, model, file, expires_in)

    async def delete_upload(self, model: Model, file: File | Image) -> None:
        """Delete the provider's copy of an uploaded file. Doing so twice is harmless."""
        from toolwire.operations.files import delete_media

        await delete_media(self._sender, model, file)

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
