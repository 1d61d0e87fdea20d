"""OpenTelemetry spans that follow the GenAI semantic conventions. Needs the `otel` extra."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

from toolwire.client.tracing import Span
from toolwire.core.definitions import HostedTool, full_name
from toolwire.core.messages import Message
from toolwire.core.parts import Media, Part, Reasoning, Refusal, Text, ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Usage
from toolwire.extras import needs_extra
from toolwire.providers.base import Model
from toolwire.runtime import jsonio
from toolwire.runtime.transport.http import http_url

with needs_extra("otel"):
    from opentelemetry import trace

__all__ = ["Tracer"]

# Providers whose name in the GenAI conventions differs from ours.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock-mantle": "aws.bedrock",
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
}
_SETTINGS = ("max_tokens", "temperature", "top_p", "top_k", "seed")


class Tracer(Span):
    """Records runs, model calls and tool calls as spans. Pass it as `Client(tracer=...)`.

    Args:
        provider: The OpenTelemetry tracer provider; by default, the global one.
        content: Also record prompts, answers, tool arguments and results, and error messages.
    """

    def __init__(
        self, provider: trace.TracerProvider | None = None, *, content: bool = False
    ) -> None:
        self._tracer = trace.get_tracer("toolwire", tracer_provider=provider)
        self._content = content

    def run(self, model: Model) -> Span:
        return self._begin("invoke_agent", _operation("invoke_agent", model))

    def step(self, number: int) -> Span:
        return self._begin("step", {"toolwire.step": number})

    def call(self, model: Model, request: Request[Any], *, stream: bool) -> Span:
        operation = "generate_content" if model.protocol.name == "gemini" else "chat"
        attributes = {
            **_operation(operation, model),
            **_server(model),
            **{f"gen_ai.request.{name}": getattr(request, name) for name in _SETTINGS},
            "gen_ai.request.stop_sequences": request.stop or None,
            "gen_ai.request.stream": stream,
            "gen_ai.output.type": None if request.output is None else "json",
        }
        if self._content:
            names = [full_name(tool) for tool in request.tools if not isinstance(tool, HostedTool)]
            attributes |= {
                "gen_ai.input.messages": _json(map(_message, request.messages)),
                "gen_ai.system_instructions": _json(map(_part, request.system)),
                "gen_ai.tool.definitions": _json({"type": "function", "name": n} for n in names),
            }
        return self._begin(f"{operation} {model.id}", attributes, trace.SpanKind.CLIENT)

    def operation(self, name: str, model: Model) -> Span:
        attributes = _operation(name, model) | _server(model)
        return self._begin(f"{name} {model.id}", attributes, trace.SpanKind.CLIENT)

    def tool(self, call: ToolCall) -> Span:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": full_name(call),
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.call.arguments": call.raw_arguments if self._content else None,
        }
        return self._begin(f"execute_tool {full_name(call)}", attributes, current=True)

    def hook(self, kind: str, hook: object) -> Span:
        name = getattr(hook, "__name__", type(hook).__name__)
        return self._begin(f"{kind} {name}", {"toolwire.hook": kind}, current=True)

    def _begin(
        self,
        name: str,
        attributes: dict[str, Any],
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
        *,
        current: bool = False,
    ) -> Span:
        parent = trace.set_span_in_context(self.span) if isinstance(self, _OpenSpan) else None
        span = self._tracer.start_span(name, parent, kind, _without_none(attributes))
        return _OpenSpan(self, span, current)


class _OpenSpan(Tracer):
    """A started span, which is the parent of the spans that it starts.

    Only a tool's or a hook's span is made the current span. The others stay open while the caller's
    own code runs between events, and must not become the parent of the caller's spans.
    """

    def __init__(self, parent: Tracer, span: trace.Span, current: bool) -> None:
        self._tracer = parent._tracer
        self._content = parent._content
        self._current = current
        self._stack = ExitStack()
        self.span = span

    def __enter__(self) -> Self:
        if self._current:
            self._stack.enter_context(trace.use_span(self.span))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stack.close()
        if isinstance(error, Exception):  # Leaving early or cancelling is not a failure.
            self._fail(type(error).__qualname__, str(error))
        self.span.end()

    def record(self, outcome: Response[Any] | RunResult[Any] | ToolResult | Usage) -> None:
        attributes: dict[str, Any]
        if isinstance(outcome, ToolResult):
            attributes = {"gen_ai.tool.call.result": outcome.text if self._content else None}
            if outcome.is_error:
                self._fail("ToolError", outcome.text)
        elif isinstance(outcome, Usage):
            attributes = _usage(outcome)
        elif isinstance(outcome, RunResult):
            attributes = {**_usage(outcome.usage), "toolwire.stop_reason": outcome.stop_reason}
        else:
            attributes = {
                **_usage(outcome.usage),
                "gen_ai.response.id": outcome.id,
                "gen_ai.response.model": outcome.model,
                "gen_ai.response.finish_reasons": [outcome.finish_reason],
            }
            if self._content:
                answer = {**_message(outcome.message), "finish_reason": outcome.finish_reason}
                attributes["gen_ai.output.messages"] = _json([answer])
        self.span.set_attributes(_without_none(attributes))

    def _fail(self, kind: str, message: str) -> None:
        self.span.set_attribute("error.type", kind)
        # An error's message can quote the conversation.
        self.span.set_status(trace.StatusCode.ERROR, message if self._content else None)


def _operation(name: str, model: Model) -> dict[str, Any]:
    return {
        "gen_ai.operation.name": name,
        "gen_ai.provider.name": _PROVIDERS.get(model.provider.name, model.provider.name),
        "gen_ai.request.model": model.id,
    }


def _server(model: Model) -> dict[str, Any]:
    url = http_url(model.provider.base_url)
    return {"server.address": url.host, "server.port": url.port}


def _usage(usage: Usage) -> dict[str, int]:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
    }


def _message(message: Message) -> dict[str, Any]:
    return {"role": message.role, "parts": [_part(part) for part in message.parts]}


def _part(part: Part) -> dict[str, Any]:
    """A part in the conventions' format. Media bytes, URLs and replay data are left out."""
    match part:
        case Text() | Refusal():
            return {"type": "text", "content": part.text}
        case Reasoning():
            return {"type": "reasoning", "content": part.text}
        case ToolCall():
            arguments = part.raw_arguments if part.arguments is None else part.arguments
            return {
                "type": "tool_call",
                "id": part.id,
                "name": full_name(part),
                "arguments": arguments,
            }
        case ToolResult():
            return {"type": "tool_call_response", "id": part.call_id, "response": part.text}
        case Media():
            return {"type": type(part).__name__.lower(), "mime_type": part.media_type}
    return {"type": part.kind}


def _json(values: Iterable[object]) -> str:
    return jsonio.dumps(list(values)).decode()


def _without_none(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}
