"""Exports of a real run, again and again. Run by `make test-exports`."""

from collections import Counter

from tests.support.waiting import until

VMS = 1500


def test_twenty_exports_are_each_whole(site_on_each_nats):
    site = site_on_each_nats
    watcher, worker = site.start("watch").ready(), site.start("reconcile")
    until(lambda: worker.partitions == 32)
    for number in range(VMS):
        site.vms.create(f"vm-{number}")
    until(lambda: watcher.metric("wakeline_events_published_total") == 3 * VMS, within=240)
    worker.stop()
    watcher.stop()
    assert "someone else" not in watcher.output

    for _ in range(20):
        records = [each for each in site.exported() if each.get("kind") == "VirtualMachine"]
        events = Counter(each["name"] for each in records if each["record"] == "event")
        reconciled = {each["name"] for each in records if each["record"] == "reconcile"}
        assert (len(events), set(events.values()), len(reconciled)) == (VMS, {3}, VMS)
