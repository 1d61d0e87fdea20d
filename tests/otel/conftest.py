import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from toolwire import Backoff, Client
from toolwire.otel import Tracer


@pytest.fixture
def provider():
    return TracerProvider(shutdown_on_exit=False)


@pytest.fixture
def spans(provider):
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter.get_finished_spans


@pytest.fixture
def reader():
    return InMemoryMetricReader()


@pytest.fixture
def meter_provider(reader):
    return MeterProvider([reader], shutdown_on_exit=False)


@pytest.fixture
def metrics(reader):
    """Collects the metrics so far, by name."""

    def metrics():
        [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
        return {metric.name: metric for metric in scope.metrics}

    return metrics


@pytest.fixture
async def client(provider, meter_provider, spans):
    tracer = Tracer(provider, meter_provider=meter_provider)
    async with Client(tracer=tracer, backoff=Backoff(first=0.001)) as client:
        yield client
