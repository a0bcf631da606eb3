"""A guest that the first release has started, under today's driver."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from wakeline import ReconcileError
from wakeline.drivers import registry
from wakeline.drivers.protocol import Owner

DOMAIN = Path(__file__).parents[1] / "fixtures/domain-1-devices.xml"
OWNER = Owner("wakeline", "0b1c2d3e-cluster", "shop", "web", "d79cb965-5804-4457-b1d2-95e9c3b3c231")


async def no_keys():
    yield await asyncio.Future()


async def has_printed(driver, text):
    server = await driver.find(OWNER)
    return text in b"".join([each async for each in driver.logs(server, follow=False)])


async def completes(step):
    async def is_complete():
        result = await step()
        return getattr(result, "progress", result).is_complete

    await eventually(is_complete)


@pytest.mark.thorough
async def test_it_is_snapshotted_and_moved_as_it_is_and_gets_a_console_at_its_start(hypervisors):
    here, there = (
        registry.make("libvirt", each.small_entry(stop_grace=5)["options"])
        for each in hypervisors.values()
    )
    host = hypervisors["a"]
    disk = host.pool / f"{OWNER.server_name}.qcow2"
    subprocess.run(["qemu-img", "create", "-qfqcow2", "-bbase.img", "-Fraw", disk], check=True)
    disk.with_suffix(".seed.iso").write_bytes(bytes(2**16))
    disk.with_suffix(".serial.log").touch()
    host.link.storagePoolLookupByName("default").refresh()
    domain = host.link.defineXML(DOMAIN.read_text())
    stopped = await here.find(OWNER)
    assert (stopped.state, stopped.disk) == ("stopped", 2**20)
    await completes(lambda: here.take_snapshot(stopped, "cold"))
    domain.create()

    server = await here.find(OWNER)
    assert (server.state, server.running_size, server.disk) == ("running", None, 2**20)
    await eventually(lambda: has_printed(here, b"\nready"), within=120)
    with pytest.raises(ReconcileError, match=r"change spec\.restartedAt"):
        await anext(here.attach(server, no_keys()))
    await completes(lambda: here.take_snapshot(server, "one"))
    await completes(lambda: here.prepare_migration(OWNER, there))
    await completes(lambda: here.migrate(OWNER, there))
    await here.discard(OWNER)
    assert not list(host.pool.glob(f"{OWNER.server_name}*"))

    await there.stop(server)
    await there.start(await there.restore(server, "one", "token"))
    printed = there.attach(server, no_keys())
    assert await anext(printed) == b""
    await printed.aclose()
    await eventually(lambda: has_printed(there, b"disk says written"), within=120)
    await there.remove(server)
