"""The GenAI conventions' histograms. They are read off a finished span, so the two always agree."""

from opentelemetry.context import Context
from opentelemetry.metrics import MeterProvider, get_meter

from toolwire.otel.attributes import Attributes

# The bucket boundaries that the conventions advise.
_CALL_SECONDS = [0.01 * 2**power for power in range(14)]
_RUN_SECONDS = [0.1 * 2**power for power in range(13)]
_TOKENS = [4**power for power in range(14)]

# The attributes of a span that its measurements carry too. Each has only a few values.
_RUN_KEYS = ("gen_ai.request.model", "error.type")
_TOOL_KEYS = ("gen_ai.tool.name", "gen_ai.tool.type", "error.type")
_REQUEST_KEYS = (
    "gen_ai.operation.name",
    "gen_ai.provider.name",
    "gen_ai.request.model",
    "gen_ai.response.model",
    "server.address",
    "server.port",
)


class Metrics:
    """The instruments of one `Tracer`."""

    def __init__(self, provider: MeterProvider | None) -> None:
        histogram = get_meter("toolwire", meter_provider=provider).create_histogram
        self._duration = histogram(
            "gen_ai.client.operation.duration",
            "s",
            "How long a request to a provider took, with its retries.",
            explicit_bucket_boundaries_advisory=_CALL_SECONDS,
        )
        self._first_chunk = histogram(
            "gen_ai.client.operation.time_to_first_chunk",
            "s",
            "How long a streamed reply took to begin.",
            explicit_bucket_boundaries_advisory=_CALL_SECONDS,
        )
        self._tokens = histogram(
            "gen_ai.client.token.usage",
            "{token}",
            "The input or output tokens of a request.",
            explicit_bucket_boundaries_advisory=_TOKENS,
        )
        self._run_duration = histogram(
            "gen_ai.invoke_agent.duration",
            "s",
            "How long a tool loop took.",
            explicit_bucket_boundaries_advisory=_RUN_SECONDS,
        )
        self._tool_duration = histogram(
            "gen_ai.execute_tool.duration",
            "s",
            "How long a tool call took.",
            explicit_bucket_boundaries_advisory=_CALL_SECONDS,
        )

    def record(self, span: Attributes, seconds: float, context: Context) -> None:
        """Measure a span with these attributes. `context` links exemplars to it."""
        match span.get("gen_ai.operation.name"):
            case None:  # A step, a hook or a compaction, whose requests have spans of their own.
                pass
            case "invoke_agent":
                self._run_duration.record(seconds, _only(span, *_RUN_KEYS), context)
            case "execute_tool":
                self._tool_duration.record(seconds, _only(span, *_TOOL_KEYS), context)
            case _:
                self._record_request(span, seconds, context)

    def _record_request(self, span: Attributes, seconds: float, context: Context) -> None:
        request = _only(span, *_REQUEST_KEYS)
        self._duration.record(seconds, request | _only(span, "error.type"), context)
        if (waited := span.get("gen_ai.response.time_to_first_chunk")) is not None:
            self._first_chunk.record(waited, request, context)
        counts = {kind: span.get(f"gen_ai.usage.{kind}_tokens") for kind in ("input", "output")}
        if any(counts.values()):  # Otherwise the provider reported no usage, which is not zero.
            for kind, count in counts.items():
                if count is not None:
                    self._tokens.record(count, request | {"gen_ai.token.type": kind}, context)


def _only(attributes: Attributes, *keys: str) -> Attributes:
    return {key: attributes[key] for key in keys if key in attributes}
