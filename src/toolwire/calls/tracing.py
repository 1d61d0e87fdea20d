"""The tracing interface, as a no-op. `toolwire.otel` has the OpenTelemetry implementation."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from toolwire.core.parts import ToolCall, ToolResult
from toolwire.core.request import Request
from toolwire.core.response import Response, RunResult, Usage
from toolwire.providers.models import Model

if TYPE_CHECKING:
    from toolwire.core.compaction import Compacted
    from toolwire.core.embeddings import Embeddings

Outcome: TypeAlias = (
    "Response[Any] | RunResult[Any] | ToolResult | Compacted | Embeddings | Usage | int | Exception"
)
"""What a traced operation gave. An `int` is the answer of `count_tokens`."""


class Span:
    """A traced operation, used as a context manager. Its methods start child spans."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        pass

    def run(
        self, model: Model, agent: str | None = None, charged: int = 0, id: str | None = None
    ) -> Span:
        """A tool loop, until its turn ends or waits.

        Args:
            charged: How many charges the run has already. They belong to earlier spans.
            id: That of a stored run. Its span becomes the current one.
        """
        return self

    def step(self, number: int, agent: str | None = None) -> Span:
        """One model call of a loop, and its tools."""
        return self

    def call(self, model: Model, request: Request[Any], *, stream: bool) -> Span:
        """One model call, with its retries."""
        return self

    def operation(self, name: str, model: Model) -> Span:
        """Another request to a provider, such as "embeddings", with its retries."""
        return self

    def compaction(self, model: Model, request: Request[Any]) -> Span:
        """One compaction, which holds the provider's operation or the calls for a summary."""
        return self

    def tool(self, call: ToolCall) -> Span:
        """One tool call."""
        return self

    def hook(self, kind: str, hook: object) -> Span:
        """One call of an application's hook, such as `before_step`."""
        return self

    def timed(self, reads: AsyncGenerator[None, None]) -> AsyncGenerator[None, None]:
        """The reads of a reply, of which the first is timed. With no tracer, nothing wraps them."""
        return reads

    def record(self, outcome: Outcome) -> None:
        """Record the result on the span."""
