"""The page is green only for what it has checked, and says whose trouble it shows."""

import signal

from tests.support.backups import lose
from tests.support.servers import CHORES
from tests.support.waiting import until
from tests.ui.conftest import status_of


def test_a_failure_is_red_in_an_export_and_unknown_without_its_worker(site, page, browser):
    site.start("watch", f"--controller={CHORES}")
    worker = site.start("reconcile", f"--controller={CHORES}")
    for name in ("fine", "mended", "broken"):
        site.chores.create(name, fail=None if name == "fine" else "no luck")
    until(lambda: len(site.stuck("failing")) == 2)
    site.chores.edit("mended", fail=None)
    site.chores.reaches("mended", done=0)
    site.chores.reaches("fine", done=0)
    ready = {"type": "Ready", "status": "True", "reason": "Done", "message": ""}
    ready["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    site.kube.patch(f"{site.chores.path}/fine/status", {"status": {"conditions": [ready]}})

    browser.open(page(of=site).link)
    browser.shows("#stuck tbody", "no luck", "chore", "failing")
    until(lambda: status_of(browser, "fine")[0] == "good")
    browser.choose(f"{site.name}/broken")
    browser.shows("#timeline", "controller chore")
    worker.send(signal.SIGKILL)
    until(lambda: status_of(browser, "fine")[0] == "warning")
    assert "unknown: no worker answers for it" in status_of(browser, "fine")[1]

    site.command("log", "export", file := site.folder / "log.jsonl")
    browser.open(page("--file", file).link)
    browser.shows("#stuck", "1 failing", "no luck", f"{site.name}/broken")
    until(lambda: status_of(browser, "broken")[0] == "bad")
    assert "mended" not in browser.text("#stuck") and not browser.texts(".countdown")


def test_a_refused_change_is_stuck_and_a_kept_server_is_listed(site, live, page, browser):
    process = site.start("run")
    for name in ("web", "lost"):
        site.vms.create(name)
        site.vms.active(name)
    site.vms.edit("web", image="web:2")
    browser.shows("#stuck", "1 refused", "allowReplace")
    assert site.stuck("refused").keys() == {"web"}

    process.stop()
    lose(site.vms, "lost")
    site.start("run", "--orphan-grace=1s")
    browser.shows("#kept", f"vm/{site.name}/lost")

    site.command("log", "export", file := site.folder / "log.jsonl")
    browser.open(page("--file", file).link)
    browser.shows("#stuck", "1 refused", "allowReplace")
