"""Objects at the edge of what a process serves: in another namespace, or outside its selector."""

import pytest

from tests.support import timers
from tests.support.waiting import until


def test_a_worker_of_one_namespace_acts_there_alone_and_names_the_rest(lone_site):
    site, others = lone_site, lone_site.vms_in("other")
    site.start("watch", WAKELINE_NAMESPACE=None)
    everywhere = site.start("reconcile", WAKELINE_NAMESPACE=None)
    others.create("orphan")
    others.active("orphan")
    everywhere.stop()
    others.edit("orphan", {"finalizers": []})
    others.delete("orphan")

    others.create("theirs")
    worker = site.start("reconcile", "--orphan-grace=1ms")
    until(lambda: site.has_problem("nobody reconciles the other namespaces"))
    site.vms.create("ours")
    site.vms.active("ours")
    until(lambda: worker.metric("wakeline_call_seconds_count", call="Hosts.servers"))
    assert "finalizers" not in others.get("theirs")["metadata"]
    assert not any("sweep" in row["uid"] for row in site.rows()), "it suspects the orphan"
    others.delete("theirs")
    until(lambda: not site.status()["problems"])


@pytest.mark.parametrize("lost", [None, "log", "store"])
def test_an_object_that_left_the_selector_is_cleaned_up_when_it_is_deleted(site, lost):
    site.environment |= timers.shortened("strays")
    process = site.start("run", "--selector=tier=gold")
    site.vms.create("a", {"labels": {"tier": "gold"}})
    site.vms.active("a")
    site.vms.edit("a", {"labels": {"tier": "lead"}})
    until(lambda: site.changes()[-1] == ("leave", "a"))
    if lost:
        process.stop()
        if lost == "log":
            site.jetstream(lambda jetstream, stream: jetstream.delete_stream(stream))
        for file in site.folder.glob("store.db*") if lost == "store" else ():
            file.unlink()
        site.start("run", "--selector=tier=gold")
    site.vms.delete("a")
    site.vms.gone("a")
    assert site.servers() == []
    until(lambda: site.rows() == [])
