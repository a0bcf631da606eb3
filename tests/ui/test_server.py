"""The page's server: its guards, and the routes that it has offered."""

import json
from pathlib import Path

import requests

from tests.support.waiting import until
from tests.ui.conftest import INCIDENT
from wakeline._internal.objects.identity import Key
from wakeline.events import envelope
from wakeline.events.subjects import Subjects

ROUTES = ["overview", "objects", "stuck", "activity", "family", "timeline", "moment", "export"]


def test_the_server_refuses_other_names_tokens_and_methods(page):
    served = page("--file", INCIDENT)
    session, trusted = requests.Session(), {"Authorization": f"Bearer {served.token}"}
    session.trust_env = False

    def status(path, method="GET", **headers):
        return session.request(method, served.address + path, headers=headers).status_code

    for path in (f"api/{each}" for each in ROUTES):
        assert status(path, **trusted) == (400 if path == "api/export" else 200)  # Of no object.
        assert status(path) == status(path, Authorization="Bearer \xe9") == 401
        assert status(path, "POST", **trusted) == 405
    for host in ("example.com", "127.0.0.1.example.com", "localhost.example.com:80"):
        assert status("", Host=host) == status("api/objects", Host=host, **trusted) == 403
    assert status("", Host="localhost:9000") == 200
    assert "default-src 'none'" in session.get(served.address).headers["Content-Security-Policy"]
    port = int(served.address.strip("/").rpartition(":")[2])
    assert f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    for bad in ("-1", "nan", "1e99", "soon"):
        for route, name in (("objects", "offset"), ("timeline", "last"), ("moment", "at")):
            answer = served.get(route, **{name: bad})
            assert answer.status_code == 400 and f"bad `{name}`" in answer.text


def test_the_released_routes_keep_their_fields(page):
    served = page("--file", INCIDENT)
    assert served.get("overview").json()["file"] == INCIDENT.name
    objects = served.get("objects", search="deleted").json()
    [line] = objects["lines"]
    key = {name: line[name] for name in ("cluster", "group", "kind", "namespace", "name")}
    assert (objects["count"], line["standing"], line["mood"]) == (1, "deleted", "gone")
    assert {"label", "host", "cpu", "memory"} <= line.keys()
    story = served.get("timeline", **key).json()
    assert story["earlier"] == 0
    assert {"time", "type", "failed", "headline", "details", "calls"} <= story["moments"][0].keys()


def test_a_long_history_is_cut_short_and_says_so(site, page):
    worker = site.start("run")
    site.vms.create("web")
    site.vms.active("web")
    worker.stop()
    record = next(each for each in site.exported("--name=web") if each["record"] == "reconcile")
    key = Key.of(record)

    async def repeat(jetstream, _):
        subject = Subjects(site.name).journal(key)
        for number in range(3100):
            again = record | {"time": record["time"] + 1 + number, "calls": []}
            await jetstream.publish(subject, envelope.pack(again))

    site.jetstream(repeat)
    served = page(of=site)
    until(lambda: served.get("export", **key._asdict()).ok)
    saved = [json.loads(line) for line in served.get("export", **key._asdict()).text.splitlines()]
    assert [each["record"] for each in saved].count("reconcile") == 3000
    assert any(each["record"] == "event" for each in saved)
    assert any("`wakeline log export` has them all" in each.get("what", "") for each in saved)
