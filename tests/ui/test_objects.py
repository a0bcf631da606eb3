"""What the page in Chromium says of objects, on real servers."""

import re
from pathlib import Path

import pytest
import yaml

from tests.support.lab import Lab
from tests.support.waiting import until
from tests.system.test_moving_guests import GUEST, TRICKLE, booted, copying, lab  # noqa: F401
from tests.ui.conftest import status_of

MEMCACHED = Path(__file__).parents[2] / "examples/memcached.py"
MARKUP = "<img src=x onerror=document.title='run'><script>document.title='run'</script>"


def test_a_refused_change_says_what_was_refused_and_why(site, live, browser):
    host = {"driver": "fake", "options": {"folder": str(site.folder / "fake")}}
    Lab(site, {"a": host}, limits={"cpu": 4})
    site.start("run")
    for name in ("image", "size"):
        site.vms.create(name, image="web:1")
        site.vms.active(name)
    site.vms.edit("image", image="web:2")
    site.vms.edit("size", resource={"cpu": 64})
    expected = {
        "image": ("ChangeRefused", "set spec.allowReplace to", 'image: "web:1" -> "web:2"'),
        "size": ("ResizePending", "does not allow more cpu than 4", "resource.cpu: 1 -> 64"),
    }
    for name, (condition, why, edit) in expected.items():
        until(lambda name=name, why=why: why in status_of(browser, name)[1])
        assert status_of(browser, name)[0] == "warning"
        browser.choose(f"{site.name}/{name}")
        browser.shows("#now", f"{condition} is True", why, edit)
        browser.shows("#timeline", f"done, but {condition}", f"condition {condition} is True", why)
        assert "status.conditions" not in browser.text("#timeline")

        history = site.command("history", f"vm/{name}")
        now = history.partition("\nnow: ")[2]
        assert f"Active; {condition} is True" in now and why in now and edit in now
        assert "condition Ready is True (Running)" in history and '"type"' not in history

    site.vms.edit("size", resource={"cpu": 2})
    browser.shows("#timeline", "condition ResizePending is removed")
    until(lambda: status_of(browser, "size") == ("good", "Active"))


def test_stopped_is_not_red_paused_is_not_green_and_text_stays_text(site, live, browser):
    site.start("run")
    site.vms.create("off", runPolicy="Stopped")
    site.vms.create("web", env=[{"name": "NOTE", "value": "x"}], command=[MARKUP])
    site.vms.reaches("off", phase="Stopped")
    site.vms.active("web")
    until(lambda: status_of(browser, "web") == ("good", "Active"))
    site.vms.edit("web", {"annotations": {"wakeline/paused": "true"}})
    until(lambda: "paused" in status_of(browser, "web")[1])
    assert status_of(browser, "web")[0] == "warning"
    until(lambda: status_of(browser, "off") == ("plain", "Stopped: spec.runPolicy is Stopped"))

    site.kube.patch(f"{site.vms.path}/web/status", {"status": {"reason": MARKUP}})
    browser.shows("#objects", MARKUP)
    browser.choose(f"{site.name}/web")
    browser.click("#timeline summary")
    browser.shows("#timeline details", "Hosts.create", MARKUP)
    browser.click("#timeline .time")
    browser.shows("#moment", "onerror")
    assert browser.driver.title == f"{site.name}/web · Wakeline"
    assert browser.run("return document.querySelectorAll('body img, body script').length") == 0


def test_every_failing_vm_can_be_reached_by_its_cause_and_by_the_filter(site, live, browser):
    """One worker has more of them than its status report lists."""
    causes = {f"bad-{n:02}": "old:missing" if n < 45 else "new:missing" for n in range(60)}
    for name, image in causes.items():
        site.vms.create(name, image=image)
    for number in range(240):
        site.vms.create(f"web-{number:03}")
    site.start("run")

    def listed():
        return [each.partition("/")[2] for each in browser.texts("#objects tbody a")]

    browser.shows("#stuck", "60 failing", "list 45 objects", "list 15 objects")
    assert browser.texts("#stuck td:first-child") == [
        "cannot pull old:missing: not found",
        "cannot pull new:missing: not found",
    ]
    browser.click("#stuck a", "list 15 objects")
    until(lambda: listed() == [*causes][45:])
    browser.click("#stuck a", "list 45 objects")
    until(lambda: listed() == [*causes][:45])

    browser.click("#objects a", "Show all")
    until(lambda: status_of(browser, "web-139")[0] == "good" and len(listed()) == 200)
    until(lambda: listed()[:60] == [*causes])
    browser.click("#objects .pager a", "Next")
    until(lambda: listed() == [f"web-{number}" for number in range(140, 240)])

    for typed in (f"vm/{site.name}/bad-59", "virtualmachines/bad-59", "BAD-59 failing"):
        browser.press("/", typed)
        until(lambda: listed() == ["bad-59"])
        until(lambda: browser.texts("#stuck tbody a") == [f"{site.name}/bad-59"])
        browser.click("h1 a")
        until(lambda: len(listed()) == 200)
    browser.press("/", "web-007")
    browser.shows("#stuck h2", "none matches the filter")


def test_the_timeline_follows_unless_the_reader_has_scrolled_away(site, live, browser):
    def edit(number):
        site.vms.edit("web", {"labels": {"edit": f"n{number}"}})
        browser.shows("#timeline", f'"n{number}"')

    def top():
        return browser.run("return document.querySelector('#timeline').scrollTop")

    newest = "#timeline li:last-child .time"
    site.start("run")
    site.vms.create("web")
    browser.choose(f"{site.name}/web")
    for number in range(12):
        site.vms.edit("web", {"labels": {"edit": f"n{number}"}})
    edit(12)
    until(lambda: browser.is_in_view(newest))
    assert top() > 0 and not browser.text("#follow")

    browser.run("document.querySelector('#timeline').scrollTop = 40")
    browser.shows("#follow", "Follow")
    edit(13)
    assert top() == 40 and not browser.is_in_view(newest)

    browser.click("#follow")
    edit(14)
    until(lambda: browser.is_in_view(newest))


def test_an_operator_of_ones_own_has_columns_children_moments_a_plot_and_a_download(
    site, live, browser
):
    """The page's server was not given the controller: the processes tell it of their kinds."""
    site.command("install", chosen := f"--controller={MEMCACHED}")
    site.start("run", chosen)
    caches = site.objects("cache.example.com/v1alpha1", "Memcached")
    caches.create("a", size=2)
    caches.reaches("a", selector="memcached=a")
    caches.edit("a", size=3)
    caches.reaches("a", selector="memcached=a")
    table = '#objects table[data-key^="Memcached"]'
    until(lambda: browser.texts(f"{table} th") == ["Memcached", "Status", "Size", "Ready"])
    until(lambda: browser.texts(f"{table} td")[1:3] == ["Ready is False (Progressing)", "3"])

    browser.click(f"{table} a")
    browser.shows("#conditions", "Ready is False (Progressing)")
    until(lambda: browser.texts("#family caption", "textContent") == ["Deployment", "Service"])
    browser.click("#timeline .time")
    browser.shows("#moment", "As it was at")
    assert yaml.safe_load(browser.text("#moment pre"))["spec"]["size"] == 2
    browser.shows("#timeline", "spec.size: 2 -> 3", "(update): done")
    browser.click("#timeline li:last-child .time")
    until(lambda: yaml.safe_load(browser.text("#moment pre"))["spec"]["size"] == 3)

    browser.click("#download")
    until((file := browser.downloads / f"memcached-{site.name}-a.jsonl").exists)
    assert re.match(r"([2-9]|\d\d) same", site.command("replay", file, chosen))

    browser.click("#moment a", "Back to now")
    browser.click('#family table[data-key^="Deployment"] a')
    browser.shows("#now", f"Owned by the Memcached {site.name}/a")
    until(lambda: re.search(r"[1-9]\d* reconciles, 0 failures", browser.text("#activity")))
    assert re.search(r"Lag from change to reconcile: peak [\d.]+ m?s", browser.text("#activity"))


def test_the_plot_has_what_happened_before_the_page_was_opened(site, page, browser):
    """The VMs are there before the worker, so their lag comes from a takeover."""
    site.vms.create("bad", image="web:missing")
    site.vms.create("web")
    site.start("watch")
    until(lambda: len(site.history()) == 2)
    worker = site.start("reconcile")
    site.vms.active("web")
    until(lambda: len(worker.failed_reconciles) >= 2)
    worker.stop()
    verdicts = [x["outcome"]["verdict"] for x in site.exported() if x["record"] == "reconcile"]
    browser.open(page(of=site).link)
    browser.shows("#activity", f"{len(verdicts)} reconciles, {verdicts.count('failed')} failures")
    for series in ("reconciles", "failures", "lag"):
        assert browser.texts(f"#activity rect.{series}", "tagName")


def test_usage_comes_from_a_real_container(docker_site, live, browser):
    def usage(name):
        cells = browser.texts(f'#objects tr[data-key$="/{name}"] td:has(meter)')
        return [float(each.removesuffix("%")) for each in cells]

    docker_site.start("run")
    small = {"cpu": "100m", "memory": "16Mi"}
    docker_site.vms.create("busy", resource=small, command=["sh", "-c", "while :; do :; done"])
    docker_site.vms.create("idle", resource=small)
    [busy_cpu, memory], [idle_cpu, _] = until(lambda: usage("busy")), until(lambda: usage("idle"))
    assert busy_cpu > idle_cpu and 0 < memory < 100


@pytest.mark.thorough
def test_a_migration_shows_its_progress_and_a_snapshot_its_outcome(
    lab,  # noqa: F811
    hypervisors,
    live,
    browser,
):
    site = lab.site
    lab.set("b", **hypervisors["b"].small_entry(stop_grace=2, migration_bandwidth=TRICKLE))
    site.start("run")
    site.vms.create("web", **GUEST)
    name = copying(lab, hypervisors["a"], booted(lab, hypervisors, "web"))
    until(lambda: re.search(rf"from a to b\s+\w+ {name} \d+%", status_of(browser, "web")[1]))
    assert status_of(browser, "web")[0] == "busy"
    assert browser.texts(f'#objects tr[data-key$="/{name}"] progress', "value")[0] < 100

    browser.choose(f"{site.name}/web")
    snapshot = lab.ask(lab.snapshots, "web")
    until(lambda: status_of(browser, snapshot)[1].startswith("Pending: "))
    lab.migrations.delete(name)
    until(lambda: status_of(browser, snapshot) == ("good", "Succeeded"))
    browser.shows("#family", snapshot, "Succeeded")
