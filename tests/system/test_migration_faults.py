"""Hosts that are lost in the middle of a migration, on the fake driver."""

import asyncio

import pytest

from tests.support.lab import Lab
from wakeline.drivers import registry


@pytest.fixture
def lab(site):
    hosts = {x: {"driver": "fake", "options": {"folder": str(site.folder / x)}} for x in "ab"}
    return Lab(site, hosts)


def interrupted(lab, calls):
    """A worker has died after so many calls of `migrate`. The second one completes it."""
    site = lab.site
    worker = site.start("run")
    site.vms.create("web")
    site.vms.active("web")
    worker.stop()
    request = lab.migrations.create("move", vmName="web")["metadata"]
    step = {"name": "move", "uid": request["uid"], "source": "a", "target": "b", "step": "Moving"}
    site.kube.patch(f"{site.vms.path}/web/status", {"status": {"migration": step}})

    async def migrate():
        here, there = (registry.make("fake", {"folder": site.folder / x}) for x in "ab")
        [server] = await here.servers(site.name, None)
        await here.prepare_migration(server.owner, there)
        for _ in range(calls):
            await here.migrate(server.owner, there)

    asyncio.run(migrate())


def take_down(site, host):
    """Returns what brings it back."""
    folder = site.folder / host
    kept = folder.rename(folder.with_suffix(".kept"))
    folder.touch()
    return lambda: (folder.unlink(), kept.rename(folder))


def servers_on(site, host):
    return len(list((site.folder / host).glob("*.json")))


def test_a_guest_that_has_arrived_needs_no_word_from_its_source(lab):
    interrupted(lab, calls=2)
    bring_back = take_down(lab.site, "a")
    lab.site.start("run")
    assert lab.outcome(lab.migrations, "move")["phase"] == "Succeeded"
    lab.site.vms.reaches("web", phase="Active", host="b", leftoversOn=["a"])
    bring_back()
    lab.settled("web")
    assert [servers_on(lab.site, each) for each in "ab"] == [0, 1]


def test_while_the_source_is_lost_half_way_the_migration_waits(lab):
    site = lab.site
    interrupted(lab, calls=1)
    bring_back = take_down(site, "a")
    site.start("run")
    site.vms.reaches("web", phase="Unknown", host="a")
    bring_back()
    lab.settled("web")
    assert site.vms.status("web")["host"] == "b"
    assert [servers_on(site, each) for each in "ab"] == [0, 1]
