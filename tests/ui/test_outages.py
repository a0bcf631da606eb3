"""The page in Chromium, while parts of the installation fail."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from tests.cli.test_up import as_told
from tests.support.servers import Nats
from tests.support.waiting import until
from tests.ui.conftest import status_of

CHORES = Path(__file__).parents[1] / "support/chores.py"


def becomes_stale(browser):
    until(lambda: browser.is_in_view("#stale"))
    assert re.match(r"Stale since \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", browser.text("#stale"))
    for data in ("main", "#facts"):
        assert float(browser.style(data, "opacity")) < 1
        assert browser.style(data, "filter") == "grayscale(1)"
    assert browser.texts(".countdown") == []


def recovers(browser):
    until(lambda: not browser.text("#stale") and not browser.text("#problems"))
    until(lambda: browser.style("main", "opacity") == "1")


def test_a_stalled_server_or_nats_makes_the_data_stale_until_it_answers(
    new_site, own, tmp_path, page, browser
):
    nats = own(lambda: Nats(tmp_path / "nats"))
    site = new_site(nats_url=nats.url)
    site.start("run")
    for number in range(40):
        site.vms.create(f"web-{number:02}")
    site.vms.create("bad", image="web:missing")
    served = page(of=site)
    browser.open(served.link)
    browser.shows("#objects", "web-39", "next try")
    browser.run("document.querySelector('#objects tr:last-child').scrollIntoView()")

    for name, stalled in (("page", served), ("nats", nats)):
        recovers(browser)
        stalled.send(signal.SIGSTOP)
        becomes_stale(browser)
        site.vms.create(f"during-{name}")
        stalled.send(signal.SIGCONT)
        until(lambda name=name: status_of(browser, f"during-{name}") == ("good", "Active"))
    recovers(browser)


@pytest.mark.thorough
def test_an_open_page_recovers_by_itself_across_a_restart_of_up(up, browser):
    stack = up("--replicas=1")
    link = re.search(r"http://\S+#token=\S+", stack.log.read_text())[0]
    browser.open(link)
    browser.choose("default/test-vm")
    browser.shows("#facts", "1 of 1 hosts up")
    browser.run("window.wasNotReloaded = true")

    stack.stop()
    becomes_stale(browser)
    browser.shows("#problems", "does not answer")
    stack = up("--replicas=1")
    recovers(browser)
    as_told(stack, "kubectl label vm test-vm restarted=yes")
    browser.shows("#workers h2", "1 answering")
    browser.shows("#timeline", "Hosts.create", "restarted")
    assert browser.run("return window.wasNotReloaded")


def test_stuck_is_unknown_while_no_worker_answers(site, live, browser):
    browser.shows("#problems", "has no stream")
    browser.shows("#objects", "The log has not been read yet")
    watcher, worker = site.start("watch"), site.start("reconcile")
    browser.shows("#stuck h2", "none")
    until(lambda: not browser.text("#unread"))
    site.vms.create("bad", image="web:missing")
    browser.shows("#stuck", "1 failing", "cannot pull web:missing")

    worker.stop()
    browser.shows("#stuck", "Unknown", "no worker answers")
    assert "failing" not in browser.text("#stuck")
    site.start("reconcile")
    browser.shows("#stuck h2", "1 failing")

    watcher.stop()
    browser.shows("#problems", "no watcher answers")
    until(lambda: browser.style("#objects .tables", "filter") == "grayscale(1)")


def test_stuck_is_unknown_for_a_controller_that_has_no_worker(site, live, browser):
    site.start("watch", "--controller=vm", f"--controller={CHORES}")
    site.start("reconcile")
    browser.shows("#stuck", "Unknown", "no worker answers for 32 of the 32 partitions of chore")


def test_a_dead_workers_gap_is_shown_only_on_the_vms_that_it_held(site, live, browser):
    def shares():
        return sorted(Counter(browser.texts(".map .badge:not(.free)")).values())

    browser.click("#workers summary")
    site.start("run")
    until(lambda: shares() == [32])
    second = site.start("reconcile")
    until(lambda: shares() == [16, 16])
    names = [f"web-{number}" for number in range(24)]
    for name in names:
        site.vms.create(name)
    for name in names:
        site.vms.active(name)
    made_by_it = {each["uid"] for each in site.calls("create") if each["pid"] == second.pid}
    held = {x["metadata"]["name"] for x in site.vms.all() if x["metadata"]["uid"] in made_by_it}
    assert set() < held < set(names)

    second.kill()
    until(lambda: shares() == [32])
    lost, kept = min(held), min(set(names) - held)
    browser.choose(f"{site.name}/{lost}")
    browser.shows("#timeline", "died, and its last records may be missing")
    browser.choose(f"{site.name}/{kept}")
    browser.shows("#timeline", "Hosts.create")
    assert "gap" not in browser.text("#timeline")
    assert "died" in site.command("history", f"vm/{lost}")
    assert "died" not in site.command("history", f"vm/{kept}")
