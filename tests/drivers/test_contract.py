"""The contract on each driver, and what is particular to Docker."""

import asyncio
import os
import secrets
from dataclasses import replace

import pytest

from tests.support.plain_driver import PlainDriver
from tests.support.waiting import eventually
from wakeline._internal.support import tasks
from wakeline.drivers import registry
from wakeline.drivers.abilities import ImageSource
from wakeline.drivers.protocol import Blueprint, HostUnreachable, Owner, Port, Size
from wakeline.testing.drivers import DriverContract
from wakeline_drivers.docker import DockerDriver

BLUEPRINT = Blueprint("nginx:stable", None, {}, Size(500, 64 * 2**20), "first")


class TestFake(DriverContract):
    @pytest.fixture
    def new_driver(self, tmp_path):
        return lambda: registry.make("fake", {"folder": tmp_path})

    @pytest.fixture
    def new_target(self, tmp_path):
        return lambda: registry.make("fake", {"folder": tmp_path / "target"})

    @pytest.fixture
    def image_source(self):
        return ImageSource("debian", "https://example.com/debian.qcow2", f"sha256:{'0' * 64}")


class TestDriverOfTheFirstRelease(DriverContract):
    """It has the methods of `Driver`, and no ability."""

    @pytest.fixture
    def new_driver(self, tmp_path):
        return lambda: PlainDriver(folder=tmp_path)


class TestDocker(DriverContract):
    @pytest.fixture
    def new_driver(self, each_engine):
        return lambda: registry.make("docker", {"url": each_engine.url})


class TestLibvirt(DriverContract):
    image = "base.img"

    @pytest.fixture
    def new_driver(self, libvirtd):
        return lambda: registry.make("libvirt", libvirtd.options(stop_grace=1))

    @pytest.fixture
    def image_source(self, mirror):
        return ImageSource("small", mirror.url, f"sha512:{mirror.entry['checksum']}")


class TestLibvirtMigrations:
    """Only these need two daemons, and root."""

    image, owner, blueprint = "base.img", DriverContract.owner, DriverContract.blueprint
    test_finished = DriverContract.test_another_worker_finishes_a_migration
    test_cancelled = DriverContract.test_a_cancelled_migration_leaves_one_guest_running

    @pytest.fixture
    def new_driver(self, hypervisors):
        return lambda: registry.make("libvirt", hypervisors["a"].small_entry()["options"])

    @pytest.fixture
    def new_target(self, hypervisors):
        return lambda: registry.make("libvirt", hypervisors["b"].small_entry()["options"])


@pytest.fixture
def owner():
    return Owner(f"t{secrets.token_hex(4)}", "cluster-uid", "ns", "web", "uid-1")


async def test_docker_usage_is_unknown_until_two_samples_and_after_a_kill(each_engine, owner):
    driver = DockerDriver(url=each_engine.url)
    busy = replace(BLUEPRINT, command=["sh", "-c", "while :; do :; done"], size=Size(50, 2**25))
    server = await driver.start(await driver.create(owner, busy))
    assert (await driver.usage(server)).cpu is None

    async def measured():
        usage = await driver.usage(server)
        return usage.cpu and usage.cpu > 50 and usage

    assert 0 < (await eventually(measured)).memory < 100
    each_engine.client.kill(server.id)
    each_engine.client.wait(server.id)
    assert vars(await driver.usage(server)) == {"cpu": None, "memory": None}


async def test_a_container_has_its_command_its_port_and_its_ending(each_engine, owner):
    driver, script = DockerDriver(url=each_engine.url), "trap 'exit $CODE' TERM; sleep 999 & wait"
    wanted = replace(BLUEPRINT, command=["sh", "-c", script], env={"CODE": "3"}, ports=[Port(80)])
    server = await driver.start(await driver.create(owner, wanted))
    assert server.addresses and [each.port for each in server.ports if each.host_port] == [80]

    async def ends_with_its_code():
        """The shell may not have set its trap yet."""
        each_engine.client.kill(server.id, "TERM")
        await asyncio.sleep(0.2)
        return (await driver.find(owner)).ending == "exited with code 3"

    await eventually(ends_with_its_code)


async def test_the_engine_tells_of_a_container_that_ends(each_engine, owner):
    driver, heard = DockerDriver(url=each_engine.url), []
    server = await driver.create(owner := replace(owner, uid=owner.installation), BLUEPRINT)

    async def listen():
        async for uid in driver.changes():
            heard.append(uid)

    async def is_heard():
        """Nothing says when the stream has begun."""
        each_engine.client.kill((await driver.start(server)).id)
        await asyncio.sleep(0.3)
        return owner.uid in heard

    await tasks.race(listen(), eventually(is_heard))


async def test_a_docker_call_that_hangs_ends_and_holds_up_no_other(dockerd, http_proxy, owner):
    proxy = http_proxy(docker=dockerd)
    driver = DockerDriver(url=proxy.url, timeout=5)
    server, held = await driver.create(owner, BLUEPRINT), proxy.hold("/stats")
    hanging = asyncio.create_task(driver.usage(server))
    await eventually(lambda: held.reached)
    assert await driver.find(owner) == server
    with pytest.raises(HostUnreachable):
        await hanging


async def test_an_image_is_removed_only_once_it_is_old_unlisted_and_unused(libvirtd, mirror, owner):
    driver = registry.make("libvirt", libvirtd.options())
    source = ImageSource("small", mirror.url, f"sha512:{mirror.entry['checksum']}")

    async def is_fetched():
        return (await driver.fetch(source)).is_complete

    await eventually(is_fetched)
    name = f"wl-image-{mirror.entry['checksum'][:32]}"
    assert name not in await driver.unused_images([])
    for file in libvirtd.pool.glob(f"{name}*"):
        os.utime(file, (0, 0))
    assert name not in await driver.unused_images([source.reference])
    assert name in await driver.unused_images([])
    server = await driver.create(owner, replace(BLUEPRINT, image=source.reference))
    assert name not in await driver.unused_images([])
    await driver.remove_image(name)
    assert await driver.prepare(source.reference)
    await driver.remove(server)
    for each in (name, "base.img"):
        await driver.remove_image(each)
    assert not list(libvirtd.pool.glob(f"{name}*")) and (libvirtd.pool / "base.img").exists()
