"""Runs one model call, with its retries."""

import logging
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from typing import Any, TypeAlias

from toolwire.calls.channels import Channel, creates_something, offers_hosted_tools
from toolwire.calls.replies import Replies
from toolwire.calls.tracing import Span
from toolwire.core.definitions import ToolDefinition
from toolwire.core.events import Event, ResponseDone, ToolCallDone
from toolwire.core.response import Response
from toolwire.errors import OutputError, ProviderError, SchemaRefusedError, ToolwireError
from toolwire.prepare.plan import Plan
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
        self._replies = Replies(plan.model, plan, transport.limits)
        self._raw = raw
        self._unseen = unseen
        self._partials = None
        if partial:
            from toolwire.calls.partials import Partials

            self._partials = Partials(plan.draft.output)
        self._reader = self._replies.reader(raw=self._raw)

    def so_far(self) -> Response[Any]:
        """The response built from what has been read so far."""
        return self._replies.so_far(self._reader)

    @property
    def side_effect(self) -> bool:
        """Whether a hosted tool that may write has begun, or may have begun out of our sight."""
        reader = self._reader
        still_running = reader.resumable and reader.out.id is not None and not reader.out.done
        unknown = reader.has_unread_body or still_running
        return reader.out.may_have_written or (unknown and offers_hosted_tools(self.plan))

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
                    reads = span.timed(self._channel(self._transport, plan, self._reader, budget))
                    async with aclosing(reads):
                        async for _ in reads:
                            for events in self._ready():
                                delivered = True
                                yield events
                    break
                except ToolwireError as error:
                    error.side_effect = self.side_effect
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
                self._reader = self._replies.reader(raw=self._raw)
            for events in self._ready():
                yield events
            span.record(response := self.so_far())
            log.debug(
                "%s finished with %s: %r", plan.model.id, response.finish_reason, response.usage
            )
            try:
                self.response = response = self._replies.with_output(response, earlier_text)
            except OutputError as error:
                error.side_effect = self.side_effect
                raise
        yield [*map(ToolCallDone, response.tool_calls), ResponseDone(response)]

    def _ready(self) -> Iterable[list[Event]]:
        events = self._reader.take()
        if self._partials:
            return self._partials.interleave(events)
        return (events,) if events else ()

    def _explain(self, error: ToolwireError) -> None:
        error.partial = self.so_far()
        if isinstance(error, SchemaRefusedError):
            from toolwire.strict import explain_refusal

            tools = _as_listed(self.plan.draft.tools)
            model = self.plan.model
            explain_refusal(error, tools, model.target.dialect)
        elif isinstance(error, ProviderError) and _STALE_THINKING in error.message:
            error.advice = (
                "The system text, tools or earlier messages changed after Claude wrote this "
                "thinking. Only append to a conversation, or use "
                "Client(policy=policy.drop_stale_thinking)."
            )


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
