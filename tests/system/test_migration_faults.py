"""Hosts that are lost in the middle of a migration, on the fake driver."""

import asyncio
import json

import pytest

from tests.support.lab import Lab
from tests.support.waiting import until
from wakeline.drivers import registry


@pytest.fixture
def lab(site):
    hosts = {x: {"driver": "fake", "options": {"folder": str(site.folder / x)}} for x in "ab"}
    return Lab(site, hosts)


def interrupted(lab, calls, step="Moving"):
    """A worker has died after so many calls of `migrate`. The second one completes it."""
    site = lab.site
    worker = site.start("run")
    site.vms.create("web")
    site.vms.active("web")
    worker.stop()
    request = lab.migrations.create("move", vmName="web")["metadata"]
    noted = {"name": "move", "uid": request["uid"], "source": "a", "target": "b", "step": step}
    site.kube.patch(f"{site.vms.path}/web/status", {"status": {"migration": noted}})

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


def test_a_host_that_the_operator_names_as_the_vms_own_keeps_its_server(lab):
    site = lab.site
    interrupted(lab, calls=2)
    lab.migrations.delete("move")
    status = {"migration": None, "host": "a", "leftoversOn": ["a"]}
    id = site.kube.patch(f"{site.vms.path}/web/status", {"status": status})["status"]["server"][
        "id"
    ]
    site.start("run")
    until(lambda: "leftoversOn" not in site.vms.status("web"))
    assert site.vms.status("web")["server"]["id"] == id


def test_a_guest_that_runs_on_both_hosts_is_stopped_on_one_and_kept(lab):
    site = lab.site
    interrupted(lab, calls=1)
    [here], [there] = ((site.folder / each).glob("*.json") for each in "ab")
    there.write_bytes(here.read_bytes())
    lab.migrations.delete("move")
    site.start("run")
    until(lambda: "SecondCopy" in [each["reason"] for each in site.notices()])
    assert lab.settled("web")["status"]["host"] == "a"
    assert [json.loads(each.read_text())["state"] for each in (here, there)] == [
        "running",
        "stopped",
    ]


def test_a_target_that_is_taken_out_of_the_file_holds_up_no_guest_that_has_not_left(lab):
    interrupted(lab, calls=0, step="Preparing")
    del lab.configuration["hosts"]["b"]
    lab.save()
    lab.site.start("run")
    assert "b is no longer among" in lab.outcome(lab.migrations, "move")["reason"]
    lab.settled("web")


def test_a_vm_whose_source_is_taken_out_of_the_file_waits_with_its_deletion(lab):
    interrupted(lab, calls=1)
    del lab.configuration["hosts"]["a"]
    lab.save()
    lab.site.start("run")
    lab.site.vms.delete("web")
    until(lambda: lab.site.vms.status("web")["phase"] == "Terminating")
    assert "a is not among the configured hosts" in lab.site.vms.status("web")["reason"]
    assert servers_on(lab.site, "a") == 1


def test_drain_names_what_stays_and_moves_the_rest(lab):
    site = lab.site
    lab.set("b", cordoned=True)
    site.start("run")
    site.vms.create("broken", image="app:missing")
    site.vms.create("off", runPolicy="Stopped")
    site.vms.create("web")
    for name, phase in (("broken", "Failed"), ("off", "Stopped"), ("web", "Active")):
        site.vms.reaches(name, phase=phase, host="a")
    lab.set("a", cordoned=True)
    lab.set("b", cordoned=False)
    done = site.outcome("drain", "a", "--parallel=1")
    assert done.returncode == 1 and done.stdout.endswith(
        f"2 of 3 VMs in the namespace {site.name} have left a\n"
    )
    assert "broken: not moved: it has no server: cannot pull" in done.stdout
    assert "off: moved from a to b" in done.stdout
    assert "has no host aa; it has: a, b" in site.command("drain", "aa", check=False)
    del site.environment["WAKELINE_HOSTS"]
    assert "names a host aa. They name: a, b" in site.command("drain", "aa", check=False)
    assert "name a host" in site.command("migrate", "vm/web", "--to=", check=False)


def test_after_a_lost_host_each_disk_gets_its_own_data_whatever_it_is_called_by_then(lab):
    site = lab.site
    (store := site.folder / "backups").mkdir()
    lab.configuration["backups"] = {"folder": str(store)}
    lab.save()
    site.start("run")
    for name in ("files", "later"):
        lab.disks.create(name, size="1Gi")
    site.vms.create("web", disks=[{"name": "old", "diskName": "files"}])
    site.vms.reaches("web", phase="Active", host="a")
    lab.succeeds(lab.backups, "web")
    take_down(site, "a")
    disks = [{"name": "old", "diskName": "later"}, {"name": "new", "diskName": "files"}]
    site.vms.edit("web", disks=disks, runPolicy="Stopped")
    site.vms.reaches("web", phase="Unknown")
    assert "will be restored, and later will be empty" in site.command("lost-host", "a", "--yes")
    site.vms.reaches("web", phase="Stopped", host="b")

    async def emptiness():
        host = registry.make("fake", {"folder": site.folder / "b"})
        [server] = await host.servers(site.name, None)
        return {x.name: (await host.find_disk(x.id)).is_empty for x in server.data_disks}

    assert asyncio.run(emptiness()) == {"old": True, "new": False}
