"""Runs one model call, with its retries.

A channel sends the request and feeds the reply to a `Reader`, yielding after every read.
`ModelCall` passes the reader's events on, and decides whether a failure may be retried.
"""

from __future__ import annotations

import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, TypeAlias

from attrs import evolve
from multidict import CIMultiDict

from toolwire.calls.attempts import Attempts, Billed, OnCharge
from toolwire.calls.tracing import Span
from toolwire.core.definitions import ToolDefinition
from toolwire.core.events import Event, ResponseDone, ToolCallDelta, ToolCallDone, ToolCallStarted
from toolwire.core.messages import Message
from toolwire.core.parts import ToolCall
from toolwire.core.response import Response
from toolwire.errors import (
    OutputError,
    OutputTruncatedError,
    ProviderError,
    SchemaRefusedError,
    ToolwireError,
)
from toolwire.prepare.plan import Plan
from toolwire.protocols import responses
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.runtime.transport.auth import HttpRequest
from toolwire.runtime.transport.failures import request_id

if TYPE_CHECKING:
    from toolwire.calls.sender import Sender

Batches: TypeAlias = AsyncGenerator[list[Event], None]
"""Events are yielded in non-empty lists, so generators resume once per read, not per token."""

Reads: TypeAlias = AsyncGenerator[None, None]
Channel: TypeAlias = Callable[[Plan, Reader, Attempts], Reads]

log = logging.getLogger("toolwire")

_STALE_THINKING = "bound to a different conversation"
_UPLOAD_ADVICE = (
    "The request refers to an uploaded file. If that was deleted, has expired or is another "
    "account's, upload it again. If the model cannot read its type, send its text instead."
)


class ModelCall:
    """One call to a model. It is retried only if no event has reached the application yet.

    Args:
        unseen: The application gets only the finished response, so a retry is always possible.
        replan: Makes the plan again, after the sender has learned what the provider refuses.

    Attributes:
        received: The whole reply, before it is charged, repaired or parsed. `response` is after.
        repeatable: False if sending the request twice would leave two things at the provider.
        may_retry: Set it to False to make the current attempt the last.
        times_the_wait: Waiting under a rate limit counts towards `total_timeout`.
        on_charge: Gets the charge of each attempt, before the last event and on any failure.
        on_side_effect: Called after each read, once a hosted tool that may write has begun.
    """

    def __init__(
        self,
        sender: Sender,
        plan: Plan,
        channel: Channel,
        *,
        unseen: bool = False,
        replan: Callable[[], Plan] | None = None,
    ) -> None:
        self.plan = plan
        self.response: Response[Any] | None = None
        self.received: Response[Any] | None = None
        self.repeatable = not responses.creates_something(plan.draft.overrides)
        self.may_retry = self.times_the_wait = True
        self.on_charge: OnCharge | None = None
        self.on_side_effect: Callable[[], None] | None = None
        self._sender = sender
        self._channel = channel
        self._unseen = unseen
        self._replan = replan
        self._attempts: Attempts | None = None
        self._reader = reader_for(sender, plan)
        self._partials = None
        if sender.partial:
            from toolwire.calls.partial_json import PartialEvents

            self._partials = PartialEvents(plan.draft.output)

    def so_far(self) -> Response[Any]:
        """The response built from what has been read so far."""
        return self._reader.out.response(self.plan.warnings)

    @property
    def side_effect(self) -> bool:
        """Whether a hosted tool that may write has begun, or may have begun out of our sight."""
        reader = self._reader
        still_running = (
            reader.is_repeat is not None and reader.out.id is not None and not reader.out.done
        )
        unknown = reader.has_unread_body or still_running
        return reader.out.may_have_written or (unknown and _offers_hosted_tools(self.plan))

    @property
    def is_sent(self) -> bool:
        """Whether the provider is answering or has answered, so stopping would save nothing."""
        return self._reader.out.done or bool(self._attempts and self._attempts.sent)

    async def collect(self) -> Response[Any]:
        """Make the call, and give only its response."""
        async for _ in self.batches(self._sender.tracer):
            pass
        assert self.response
        return self.response

    async def batches(self, parent: Span, earlier_text: str = "") -> Batches:
        """Make the call. `response` is set before the last event is yielded.

        Args:
            earlier_text: The text of the paused replies that this one continues.
        """
        plan, delivered = self.plan, False
        for warning in plan.warnings:
            log.warning("%s", warning)
        attempts = self._attempts = Attempts(
            self._sender,
            plan.model,
            plan.headers,
            repeatable=self.repeatable,
            max_output=plan.draft.request.max_tokens,
            is_free=False,
        )
        attempts.times_the_wait = self.times_the_wait
        if self.on_charge:
            attempts.listeners.insert(0, self.on_charge)
        with parent.call(plan.model, plan.draft.request, stream=plan.draft.stream) as span:
            while True:
                try:
                    reads = span.timed(self._channel(plan, self._reader, attempts))
                    async with aclosing(reads):
                        async for _ in reads:
                            if self._reader.out.may_have_written and self.on_side_effect:
                                self.on_side_effect()
                            for events in self._ready():
                                delivered = True
                                yield events
                    break
                except BaseException as error:
                    await attempts.end(error, self._billed)
                    if not isinstance(error, ToolwireError):
                        raise
                    error.side_effect = self.side_effect
                    # Events that came in the same read as the failure are still delivered.
                    for events in self._ready():
                        delivered = True
                        yield events
                    may_retry = self.may_retry and (self._unseen or not delivered)
                    if may_retry and not delivered and self._recovers(error):
                        plan = self.plan
                    elif not (may_retry and await attempts.retry(error)):
                        error.partial = self.so_far()
                        explain(error, plan)
                        raise
                self._reader = reader_for(self._sender, plan)
            response = self.received = self.so_far()
            await attempts.end(None, lambda: (response, True))
            if not (self.repeatable or response.running):
                self._sender.is_first_charge(response)
            for events in self._ready():
                yield events
            span.record(response)
            log.debug(
                "%s finished with %s: %r", plan.model.id, response.finish_reason, response.usage
            )
            try:
                self.response = with_output(plan, response, earlier_text)
            except OutputError as error:
                error.side_effect = self.side_effect
                raise
        calls = self.response.tool_calls
        if calls and not response.tool_calls:  # A policy has found them in the text.
            yield [event for call in calls for event in _announced(call)]
        yield [*map(ToolCallDone, calls), ResponseDone(self.response)]

    def _billed(self) -> Billed:
        return self.so_far(), self._reader.out.done

    def _ready(self) -> Iterable[list[Event]]:
        events = self._reader.take()
        if self._partials:
            return self._partials.interleave(events)
        return (events,) if events else ()

    def _recovers(self, error: ToolwireError) -> bool:
        """Plan the call again, if it was refused for encrypted items that can be left out."""
        if not (self._replan and self._sender.learn_refusal(self.plan, error)):
            return False
        self.plan, self._replan = self._replan(), None
        return True


def explain(error: ToolwireError, plan: Plan) -> None:
    """Add what the request shows about the cause of a provider's error."""
    if isinstance(error, SchemaRefusedError):
        from toolwire.strict import explain_refusal

        tools = _as_listed(plan.draft.tools)
        model = plan.model
        explain_refusal(error, tools, model.target.dialect)
    elif isinstance(error, ProviderError) and _STALE_THINKING in error.message:
        error.advice = (
            "The system text, tools or earlier messages changed after Claude wrote this "
            "thinking. Only append to a conversation, or use "
            "Client(policy=policy.drop_stale_thinking)."
        )
    elif isinstance(error, ProviderError) and _may_be_about_an_upload(plan, error):
        error.advice = _UPLOAD_ADVICE


def over_http(plan: Plan, reader: Reader, attempts: Attempts) -> Reads:
    """The default channel: post the prepared request."""
    request = plan.post()
    # A connection that seems stale may have carried the request, so a resend must use a retry.
    if not attempts.repeatable or _offers_hosted_tools(plan):
        request = evolve(request, repeatable=False)
        if plan.draft.stream and responses.is_background(plan.draft.overrides):
            from toolwire.calls.background import resuming

            return resuming(plan, reader, attempts, request)
    return exchange(request, reader, attempts)


async def exchange(request: HttpRequest, reader: Reader, attempts: Attempts) -> Reads:
    """Send one request, and read its reply."""
    async with await attempts.send(request) as reply:
        note_headers(reader, reply.headers)
        while chunk := await reply.read():
            reader.feed(chunk)
            if reader.out.done:
                break
            yield
        reader.close()
        await reply.drain()


def reader_for(sender: Sender, plan: Plan) -> Reader:
    """A reader that uses the request to restore tool names and strict arguments."""
    model, draft, limits = plan.model, plan.draft, sender.transport.limits
    names, restorers = plan.offered
    max_tokens = draft.request.max_tokens
    out = Assembler(model.target, restorers, limits.max_depth, max_tokens, names, draft.stop)
    if sender.raw or model.protocol.name != responses.RESPONSES.name:
        return Reader(model.protocol, out, limits, raw=sender.raw)
    return Reader(model.protocol, out, limits, parse_large=sender.echo.parse)


def note_headers(reader: Reader, headers: Mapping[str, str]) -> None:
    """Give the response its HTTP headers, as a copy that can be pickled."""
    reader.out.headers, reader.out.request_id = CIMultiDict(headers), request_id(headers)


def with_output(plan: Plan, response: Response[Any], earlier_text: str = "") -> Response[Any]:
    """`response` with its typed answer, if one was asked for and the turn is finished.

    Raises if the answer was cut off by a token limit that the caller did not set.

    Args:
        earlier_text: The text of the paused replies that this one continues.
    """
    for rewrite in plan.on_reply:
        response = rewrite(response, plan.draft.request)
    cap, output = plan.draft.own_max_tokens, plan.draft.output
    if cap and (response.finish_reason, response.raw_finish_reason) == ("length", "max_tokens"):
        raise OutputTruncatedError(
            f"The answer was cut off at {cap:,} tokens, which is toolwire's default for "
            f"{plan.model.id}. Set max_tokens.",
            response,
        )
    if output is None or response.paused or response.running:
        return response
    if response.finish_reason == "tool_calls" and response.tool_calls:
        return response
    whole = response
    if earlier_text:
        whole = evolve(response, message=Message.assistant(earlier_text, response.message.parts))
    return evolve(response, outputs=(output.parse(whole),))


def _may_be_about_an_upload(plan: Plan, error: ProviderError) -> bool:
    refused = type(error) is ProviderError and error.status in (400, 403, 404)
    return refused and "upload" in plan.draft.traits


def _announced(call: ToolCall) -> tuple[Event, Event]:
    started = ToolCallStarted(call.id, call.name, namespace=call.namespace)
    return started, ToolCallDelta(call.id, call.raw_arguments)


def _offers_hosted_tools(plan: Plan) -> bool:
    """Whether the provider may run tools of its own while it answers."""
    overrides = plan.draft.overrides
    return "hosted_tool" in plan.draft.traits or "tools" in overrides or "mcp_servers" in overrides


def _as_listed(tools: Iterable[object]) -> list[ToolDefinition | None]:
    """The function tools at the indexes that an error cites. A namespace takes up one index."""
    listed: list[ToolDefinition | None] = []
    groups: dict[str, list[ToolDefinition]] = {}
    for tool in tools:
        function = tool if isinstance(tool, ToolDefinition) else None
        if not (namespace := getattr(tool, "namespace", None)):
            listed.append(function)
            continue
        if str(namespace) not in groups:
            listed.append(None)
        groups.setdefault(str(namespace), []).extend([function] if function else [])
    return listed + [function for members in groups.values() for function in members]
