"""A service on real libraries, in a real worker."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import libraries
from tests.support.waiting import until

SECRETS = ("marker-in-url", "marker-in-header", "marker-in-query", "marker-in-cookie")


@pytest.fixture
def api(cleanup):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            code = int(self.path.partition("?")[0][1:] or 200)
            body = {"why": "gone", "echo": "Bearer marker-in-header"}
            self.send_response(code)
            self.send_header("Set-Cookie", "session=marker-in-cookie")
            self.end_headers()
            self.wfile.write((server.answer if code == 200 else json.dumps(body)).encode())

        def log_message(self, *words):
            pass

    server = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.answer = "first"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    return server


def test_a_service_is_opened_once_used_and_closed_and_no_credential_shows(site, api):
    site.environment["WAKELINE_CONTROLLER"] = libraries.__file__
    site.expects_traceback = True
    site.command("install")
    site.start("watch").ready()  # Neither has the service's variables.
    worker = site.start(
        "reconcile",
        API_FOLDER=site.folder,
        API_URL=f"http://user:marker-in-url@127.0.0.1:{api.server_port}",
        API_TOKEN="marker-in-header",
    )
    lookups = site.objects("test.example.com/v1", "Lookup")
    lookups.create("plain")
    worker.not_ready_because("opening Api", "ConnectionError", "refuses [redacted")
    until(lambda: site.has_problem("opening Api", "tried again"))
    assert worker.partitions == 0

    (site.folder / "is-up").touch()
    worker.ready()
    lookups.reaches("plain", answer="first")
    assert site.has_problem("service Api: its port is 7")
    assert [each["key"] for each in site.rows("reservations")] == ["a"]
    for answer, namespace in (("second", site.name), ("third", "")):
        api.answer = answer
        (site.folder / f"changed.{namespace}.plain").touch()
        lookups.reaches("plain", answer=answer)

    for name in ("one", "other"):
        lookups.create(name, meets=True)
    lookups.create("missing", path="/404")
    lookups.create("broken", path="/500")
    lookups.reaches("one", answer="met")
    lookups.reaches("missing", answer="gone")
    assert "HTTPStatusError: Server error '500" in lookups.says("broken", "ReconcileFailed")

    shown = [site.status(), lookups.all(), site.notices()]
    site.replays_clean()
    assert (site.folder / "diary").read_text().split() == ["opened", "closed"]
    everything = json.dumps([*shown, site.exported(), site.rows()]) + worker.output
    assert [each for each in SECRETS if each in everything] == []
