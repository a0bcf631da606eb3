"""The page, in Chromium, and its server's guards."""

import re
from collections import Counter
from pathlib import Path

import pytest
import requests

from tests.support.browser import Browser
from tests.support.site import WAKELINE, bare_environment
from tests.support.waiting import until
from wakeline.localstack.child import Child

INCIDENT = Path(__file__).parents[1] / "fixtures/incident-1.jsonl"
MARKUP = "<img src=x onerror=document.title='run'><script>document.title='run'</script>"


@pytest.fixture
def page(tmp_path, cleanup):
    def page(*words, environment=None):
        (log := tmp_path / "ui.log").write_text("")
        child = Child(
            "ui",
            [*WAKELINE, "ui", *words],
            log,
            environment=environment or bare_environment(tmp_path),
            is_ready=lambda: "Ctrl-C" in log.read_text(),
        )
        cleanup.callback(child.stop)
        child.start()
        return re.search(r"http://\S+", log.read_text())[0]

    return page


@pytest.fixture
def browser(own, tmp_path):
    return own(lambda: Browser(tmp_path / "profile"))


def test_the_page_follows_workers_and_objects_and_shows_text_as_text(site, page, browser):
    browser.driver.get(page(environment=site.command_environment))
    until(lambda: "has no stream" in browser.text("#problems"))
    assert "token" not in browser.driver.current_url

    def shares():
        return sorted(Counter(browser.texts(".map .badge:not(.free)")).values())

    site.start("run")
    until(lambda: shares() == [32])
    second = site.start("reconcile")
    until(lambda: shares() == [16, 16])
    second.kill()
    until(lambda: shares() == [32] and not browser.text("#problems"))

    site.vms.create("web", env=[{"name": "NOTE", "value": MARKUP}])
    site.vms.create("bad", image="web:missing")
    site.vms.active("web")
    site.vms.edit("web", {"annotations": {"wakeline/paused": "true"}}, resource={"cpu": 2})
    status = {"reason": MARKUP, "server": {"usage": {"cpu": 12.5, "memory": 40}}}
    site.kube.patch(f"{site.vms.path}/web/status", {"status": status})
    until(lambda: "12.5%40.0%" in browser.text("#objects tr"))
    assert MARKUP in browser.text("#objects")
    until(lambda: "cannot pull web:missing" in browser.text("#stuck"))

    browser.choose(f"{site.name}/web")
    until(lambda: "spec.resource.cpu: 1 -> 2" in browser.text("#timeline"))
    until(lambda: MARKUP in browser.text("#timeline details"))
    assert "Hosts.create" in browser.text("#timeline details")
    assert browser.driver.title == "Wakeline" and browser.texts("body img, body script") == []

    browser.driver.find_element("id", "search").send_keys("missing")
    until(lambda: browser.texts("#objects button") == [f"{site.name}/bad"])
    assert browser.driver.get_log("browser") == []


def test_the_page_opens_an_exported_log_and_needs_its_token(page, browser):
    link = page("--file", INCIDENT)
    browser.driver.get(link.partition("#")[0])
    until(lambda: "with its token" in browser.text("#problems"))
    assert browser.texts("#objects button") == []
    browser.driver.get(link)
    [name] = until(lambda: browser.texts("#objects button"))
    browser.choose(name)
    until(lambda: "Hosts.remove" in browser.text("#timeline"))
    assert browser.text("#source") == "incident-1.jsonl" and not browser.text("#problems")


def test_the_server_refuses_other_names_tokens_and_methods(page):
    address, token = page("--file", INCIDENT).split("/#token=")
    session, trusted = requests.Session(), {"Authorization": f"Bearer {token}"}
    session.trust_env = False

    def status(path, method="GET", **headers):
        return session.request(method, address + path, headers=headers).status_code

    for path in ("/api/overview", "/api/objects", "/api/timeline"):
        assert status(path, **trusted) == 200
        assert status(path) == status(path, Authorization="Bearer \xe9") == 401
        assert status(path, "POST", **trusted) == 405
    for host in ("example.com", "127.0.0.1.example.com", "localhost.example.com:80"):
        assert status("/", Host=host) == status("/api/objects", Host=host, **trusted) == 403
    assert status("/", Host="localhost:9000") == 200
    assert "default-src 'none'" in session.get(address).headers["Content-Security-Policy"]
    port = int(address.rpartition(":")[2])
    assert f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
