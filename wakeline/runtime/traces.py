"""Sending spans to an OpenTelemetry collector. The standard OTEL_* variables say where."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from wakeline._internal.support import tracing

_W3C = TraceContextTextMapPropagator()
_EXPORT_WITHIN = 2


class _Span(tracing.Span):
    def __init__(self, span: trace.Span) -> None:
        self._span = span
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        self.traceparent = carrier.get("traceparent", "")

    def annotate(self, attributes: Mapping[str, str | int], error: str | None = None) -> None:
        self._span.set_attributes({f"wakeline.{k}": value for k, value in attributes.items()})
        if error:
            self._span.set_status(trace.StatusCode.ERROR, error)


def start(installation: str) -> None:
    """The provider is the global one, so that a controller's own spans nest under ours."""
    named = {} if "OTEL_SERVICE_NAME" in os.environ else {"service.name": installation}
    provider = TracerProvider(resource=Resource.create(named))
    # A short time limit, since a collector that is down would hold up the exit.
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(timeout=_EXPORT_WITHIN)))
    trace.set_tracer_provider(provider)
    tracer = provider.get_tracer("wakeline")

    @contextmanager
    def span(name: str, parent: str | None, link: str) -> Iterator[tracing.Span]:
        linked = [trace.get_current_span(_context(link)).get_span_context()] if link else []
        with tracer.start_as_current_span(
            name,
            None if parent is None else _context(parent),
            links=[trace.Link(each) for each in linked],
            record_exception=False,  # An exception's text has not been scrubbed.
            set_status_on_exception=False,
        ) as started:
            yield _Span(started)

    tracing.use(span)


def _context(traceparent: str) -> Context:
    return _W3C.extract({"traceparent": traceparent}, Context())
