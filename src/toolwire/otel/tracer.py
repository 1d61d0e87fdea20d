"""Starts and ends the spans."""

import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack, aclosing
from functools import partial
from typing import Any, Self

from opentelemetry import trace
from opentelemetry.metrics import MeterProvider

from toolwire.calls.tracing import Outcome, Span
from toolwire.core import checks
from toolwire.core.charge import total
from toolwire.core.definitions import full_name
from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Usage
from toolwire.errors import OutputError, ToolwireError
from toolwire.otel import attributes, content
from toolwire.otel.attributes import Attributes
from toolwire.otel.metrics import Metrics
from toolwire.providers.models import Model


class Tracer(Span):
    """Records spans and metrics of a client's runs and requests. Pass it as `Client(tracer=...)`.

    Args:
        provider: The OpenTelemetry tracer provider; by default, the global one.
        meter_provider: The OpenTelemetry meter provider; by default, the global one.
        content: Also record prompts, answers, tool arguments and results, and error messages.
    """

    def __init__(
        self,
        provider: trace.TracerProvider | None = None,
        *,
        meter_provider: MeterProvider | None = None,
        content: bool = False,
    ) -> None:
        if provider is not None and not hasattr(provider, "get_tracer"):
            raise checks.wrong_type(self, "provider", "a TracerProvider", provider)
        if meter_provider is not None and not hasattr(meter_provider, "get_meter"):
            raise checks.wrong_type(self, "meter_provider", "a MeterProvider", meter_provider)
        checks.flags(self, content=content)
        self._tracer = trace.get_tracer("toolwire", tracer_provider=provider)
        self._metrics = Metrics(meter_provider)
        self._content = content

    def run(
        self, model: Model, agent: str | None = None, charged: int = 0, id: str | None = None
    ) -> Span:
        """Start the span of a tool loop."""
        name = f"invoke_agent {agent}" if agent else "invoke_agent"
        known = attributes.of_operation("invoke_agent", model)
        known |= {"gen_ai.agent.name": agent, "gen_ai.conversation.id": id}
        return _OpenSpan(self, name, known, current=id is not None, charged=charged)

    def step(self, number: int, agent: str | None = None) -> Span:
        """Start the span of a loop's step."""
        return _OpenSpan(self, "step", {"toolwire.step": number, "gen_ai.agent.name": agent})

    def call(self, model: Model, request: Request[Any], *, stream: bool) -> Span:
        """Start the span of a model call."""
        name = "generate_content" if model.protocol.name == "gemini" else "chat"
        span = self._request(name, model, attributes.of_request(request, stream=stream))
        if span.takes_content:
            span.note(content.of_request(request))
        return span

    def operation(self, name: str, model: Model) -> Span:
        """Start the span of another request to a provider."""
        return self._request("fetch_response" if name == "retrieve" else name, model, {})

    def compaction(self, model: Model, request: Request[Any]) -> Span:
        """Start the span of a compaction. The requests inside it carry the usage."""
        before = {"toolwire.compaction.messages_before": len(request.messages)}
        return _OpenSpan(self, "compaction", before, current=True)

    def tool(self, call: ToolCall) -> Span:
        """Start the span of a tool call."""
        name = f"execute_tool {full_name(call)}"
        span = _OpenSpan(self, name, attributes.of_tool_call(call), current=True)
        if span.takes_content:
            span.note({"gen_ai.tool.call.arguments": call.raw_arguments})
        return span

    def hook(self, kind: str, hook: object) -> Span:
        """Start the span of a hook."""
        function = hook.func if isinstance(hook, partial) else hook
        name = getattr(function, "__name__", type(function).__name__)
        return _OpenSpan(self, f"{kind} {name}", {"toolwire.hook": kind}, current=True)

    def _request(self, name: str, model: Model, settings: Attributes) -> "_OpenSpan":
        known = attributes.of_operation(name, model) | attributes.of_server(model) | settings
        return _OpenSpan(self, f"{name} {model.id}", known, trace.SpanKind.CLIENT)


class _OpenSpan(Tracer):
    """A started span, which is the parent of the spans that it starts.

    Args:
        current: Make it the current span. One that stays open while the caller's own code runs
            between events must not be, or it would become the parent of the caller's spans.
        charged: How many of a run's charges were made before this span began.
    """

    def __init__(
        self,
        parent: Tracer,
        name: str,
        known: Attributes,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        *,
        current: bool = False,
        charged: int = 0,
    ) -> None:
        self._tracer = parent._tracer
        self._metrics = parent._metrics
        self._content = parent._content
        self._kind = kind
        self._current = current
        self._charged = charged
        self._stack = ExitStack()
        # Kept here too, because metrics need them even when the span is not sampled.
        self._known = _without_none(known)
        self._started = time.perf_counter()
        within = trace.set_span_in_context(parent.span) if isinstance(parent, _OpenSpan) else None
        self.span: trace.Span = self._tracer.start_span(name, within, kind, dict(self._known))

    def __enter__(self) -> Self:
        if self._current:
            self._stack.enter_context(trace.use_span(self.span))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stack.close()
        if isinstance(error, Exception):  # Leaving early or cancelling is not a failure.
            self.record(error)
        if isinstance(error, ToolwireError) and self._kind is trace.SpanKind.CLIENT:
            self._note_failed_reply(error)
        self.span.end()
        self._metrics.record(self._known, self._elapsed(), trace.set_span_in_context(self.span))

    @property
    def takes_content(self) -> bool:
        """Whether content was asked for, and would not be dropped by the sampler."""
        return self._content and self.span.is_recording()

    def timed(self, reads: AsyncGenerator[None, None]) -> AsyncGenerator[None, None]:
        return self._timing_first(reads) if self._known["gen_ai.request.stream"] else reads

    def record(self, outcome: Outcome) -> None:
        self.note(attributes.of_outcome(outcome))
        if self.takes_content:
            self.note(content.of_outcome(outcome))
        match outcome:
            case Usage():
                self._note_usage(outcome)
            case Response():
                self._note_usage(outcome.usage)
            case RunResult():
                self._note_usage(total([new.usage for new in outcome.charges[self._charged :]]))
            case ToolResult(is_error=True):
                self._fail("ToolError", outcome.text)
            case Exception():
                self._fail(type(outcome).__qualname__, str(outcome))

    def note(self, more: Attributes) -> None:
        """Add attributes."""
        more = _without_none(more)
        self._known |= more
        self.span.set_attributes(more)

    async def _timing_first(self, reads: AsyncGenerator[None, None]) -> AsyncGenerator[None, None]:
        async with aclosing(reads):
            await anext(reads, None)  # A reply that comes in one read ends without yielding.
            self.note({"gen_ai.response.time_to_first_chunk": self._elapsed()})
            yield
            async for _ in reads:
                yield

    def _note_failed_reply(self, error: ToolwireError) -> None:
        """A reply that broke off or was of no use is billed too."""
        reply = error.response if isinstance(error, OutputError) else error.partial
        if isinstance(reply, Response):
            self.note({"gen_ai.response.model": reply.model})
            self._note_usage(reply.usage)

    def _note_usage(self, usage: Usage) -> None:
        self.note(attributes.of_usage(self._known.get("gen_ai.operation.name"), usage))

    def _fail(self, kind: str, message: str) -> None:
        self.note({"error.type": kind})
        # An error's message can quote the conversation.
        self.span.set_status(trace.StatusCode.ERROR, message if self._content else None)

    def _elapsed(self) -> float:
        return time.perf_counter() - self._started


def _without_none(values: Attributes) -> Attributes:
    return {key: value for key, value in values.items() if value is not None}
