"""The tracing interface, as a no-op. `toolwire.otel` has the OpenTelemetry implementation."""

from typing import Any, Self

from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Usage
from toolwire.providers.base import Model


class Span:
    """A traced operation, used as a context manager. Its methods start child spans."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        pass

    def run(self, model: Model) -> "Span":
        """A tool loop."""
        return self

    def step(self, number: int) -> "Span":
        """One model call of a loop, and its tools."""
        return self

    def call(self, model: Model, request: Request[Any], *, stream: bool) -> "Span":
        """One model call, with its retries."""
        return self

    def operation(self, name: str, model: Model) -> "Span":
        """Another request to a provider, such as "embeddings", with its retries."""
        return self

    def tool(self, call: ToolCall) -> "Span":
        """One tool call."""
        return self

    def hook(self, kind: str, hook: object) -> "Span":
        """One call of an application's `before_step` or `on_error` function."""
        return self

    def record(self, outcome: Response[Any] | RunResult[Any] | ToolResult | Usage) -> None:
        """Record the result on the span."""
