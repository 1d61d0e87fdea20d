"""Runs one model call, with its retries."""

import logging
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Any, TypeAlias

from attrs import evolve

from toolwire.client.channels import Channel, creates_something
from toolwire.client.prepare import Plan
from toolwire.client.tracing import Span
from toolwire.core.definitions import ToolDefinition
from toolwire.core.events import Event, ResponseDone, ToolCallDone
from toolwire.core.messages import Message
from toolwire.core.response import Response
from toolwire.errors import ProviderError, SchemaRefusedError, ToolwireError
from toolwire.protocols.decoding.assembler import Assembler
from toolwire.protocols.decoding.reader import Reader
from toolwire.runtime.transport.http import Transport

Batches: TypeAlias = AsyncGenerator[list[Event], None]
"""Events are yielded in non-empty lists, so generators resume once per read, not per token."""

log = logging.getLogger("toolwire")

_STALE_THINKING = "bound to a different conversation"


class ModelCall:
    """One call to a model. It is retried only if no event has reached the application yet.

    Args:
        unseen: The application gets only the finished response, so a retry is always possible.
    """

    def __init__(
        self,
        transport: Transport,
        plan: Plan,
        channel: Channel,
        *,
        raw: bool = False,
        partial: bool = False,
        unseen: bool = False,
    ) -> None:
        self.plan = plan
        self.response: Response[Any] | None = None
        self._transport = transport
        self._channel = channel
        self._raw = raw
        self._unseen = unseen
        self._partials = None
        if partial:
            from toolwire.client.partials import Partials

            self._partials = Partials(plan.draft.output)
        self._reader = self._new_reader()

    def so_far(self) -> Response[Any]:
        """The response built from what has been read so far."""
        return self._reader.out.response(self.plan.prepared.warnings)

    async def batches(self, parent: Span, earlier_text: str = "") -> Batches:
        """Make the call. `response` is set before the last event is yielded.

        Args:
            earlier_text: The text of the paused replies that this one continues.
        """
        plan, delivered = self.plan, False
        for warning in plan.prepared.warnings:
            log.warning("%s", warning)
        budget = self._transport.budget(repeatable=not creates_something(plan))
        with parent.call(plan.model, plan.draft.request, stream=plan.draft.stream) as span:
            while True:
                try:
                    reads = self._channel(self._transport, plan, self._reader, budget)
                    async with aclosing(reads):
                        async for _ in reads:
                            for events in self._ready():
                                delivered = True
                                yield events
                    break
                except ToolwireError as error:
                    # Deliver the events read before the failure, even those in the same network
                    # chunk.
                    for events in self._ready():
                        delivered = True
                        yield events
                    if (
                        (delivered and not self._unseen)
                        or self._transport.connections.closed
                        or not await budget.retry(error)
                    ):
                        self._explain(error)
                        raise
                self._reader = self._new_reader()
            for events in self._ready():
                yield events
            span.record(response := self.so_far())
            log.debug(
                "%s finished with %s: %r", plan.model.id, response.finish_reason, response.usage
            )
            self.response = response = self._with_output(response, earlier_text)
        yield [*map(ToolCallDone, response.tool_calls), ResponseDone(response)]

    def _new_reader(self) -> Reader:
        limits, model = self._transport.limits, self.plan.model
        out = Assembler(
            model.target, self.plan.restorers, limits.max_depth, self.plan.draft.request.max_tokens
        )
        return Reader(model.protocol, out, limits, raw=self._raw)

    def _ready(self) -> Iterable[list[Event]]:
        events = self._reader.take()
        if self._partials:
            return self._partials.interleave(events)
        return (events,) if events else ()

    def _with_output(self, response: Response[Any], earlier_text: str) -> Response[Any]:
        calling = response.finish_reason == "tool_calls" and response.tool_calls
        if self.plan.draft.output is None or calling or response.paused or response.running:
            return response
        whole = response
        if earlier_text:
            whole = evolve(
                response, message=Message.assistant(earlier_text, response.message.parts)
            )
        return evolve(response, outputs=(self.plan.draft.output.parse(whole),))

    def _explain(self, error: ToolwireError) -> None:
        error.partial = self.so_far()
        if isinstance(error, SchemaRefusedError):
            from toolwire.strict import explain_refusal

            tools = [t if isinstance(t, ToolDefinition) else None for t in self.plan.draft.tools]
            model = self.plan.model
            explain_refusal(error, tools, model.protocol.dialect_for(model.profile))
        elif isinstance(error, ProviderError) and _STALE_THINKING in error.message:
            error.advice = (
                "The system text, tools or earlier messages changed after Claude wrote this "
                "thinking. Only append to a conversation, or use "
                "Client(policy=policy.drop_stale_thinking)."
            )
