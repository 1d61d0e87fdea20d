"""OpenTelemetry spans and metrics that follow the GenAI conventions. Needs the `otel` extra."""

from toolwire.extras import needs_extra

with needs_extra("otel"):
    from toolwire.otel.tracer import Tracer

__all__ = ["Tracer"]
