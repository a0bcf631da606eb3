"""Traces, as a collector receives them over OTLP."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.waiting import until


@pytest.fixture
def spans(site, cleanup):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                received.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Collector))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    site.environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    }
    return received


def told(span):
    return {each.key.removeprefix("wakeline."): each.value.string_value for each in span.attributes}


def test_one_trace_runs_from_the_watch_event_to_the_driver_call(site, spans):
    watcher, worker = site.start("watch", "--traces"), site.start("reconcile", "--traces")
    for process in (watcher, worker):
        process.ready()
    # Once each partition has been loaded, a new VM comes as an event and not with a takeover.
    until(lambda: worker.partitions == 32)
    for number in range(100):
        site.vms.create(name := f"vm-{number}")
        reconcile = until(
            lambda name=name: [s for s in spans if "trigger" in told(s) and told(s)["name"] == name]
        )[0]
        if told(reconcile)["trigger"] == "add":
            break
    [event] = until(lambda: [s for s in spans if s.span_id == reconcile.parent_span_id])
    assert (event.name, told(event)["type"]) == ("watch virtualmachines.cloudnative.tw", "add")
    calls = [s for s in spans if s.parent_span_id == reconcile.span_id]
    assert {"kubernetes.patch", "Hosts.create", "Hosts.start"} <= {s.name for s in calls}
    assert {s.trace_id for s in (reconcile, *calls)} == {event.trace_id}

    site.vms.create("bad", image="web:missing")
    retry = until(lambda: [s for s in spans if told(s).get("trigger") == "retry"])[0]
    assert "cannot pull web:missing" in retry.status.message and not retry.parent_span_id
    [cause] = until(lambda: [s for s in spans if s.span_id == retry.links[0].span_id])
    assert told(cause)["name"] == "bad"
