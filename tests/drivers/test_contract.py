"""The contract on each driver, and what is particular to Docker."""

import asyncio
import secrets
from dataclasses import replace

import pytest

from tests.support.waiting import eventually
from wakeline.drivers import registry
from wakeline.drivers.docker import DockerDriver
from wakeline.drivers.protocol import Blueprint, HostUnreachable, Owner, Size
from wakeline.testing.drivers import DriverContract

BLUEPRINT = Blueprint("nginx:stable", None, {}, Size(500, 64 * 2**20), "first")


class TestFake(DriverContract):
    @pytest.fixture
    def new_driver(self, tmp_path):
        return lambda: registry.make("fake", {"folder": tmp_path})


class TestDocker(DriverContract):
    @pytest.fixture
    def new_driver(self, dockerd):
        return lambda: registry.make("docker", {"url": dockerd.url})


class TestLibvirt(DriverContract):
    image = "base.img"

    @pytest.fixture
    def new_driver(self, libvirtd):
        return lambda: registry.make("libvirt", libvirtd.options(stop_grace=1))


@pytest.fixture
def owner():
    return Owner(f"t{secrets.token_hex(4)}", "cluster-uid", "ns", "web", "uid-1")


async def test_docker_usage_is_unknown_until_two_samples_and_after_a_kill(dockerd, owner):
    driver = DockerDriver(url=dockerd.url)
    busy = replace(BLUEPRINT, command=["sh", "-c", "while :; do :; done"], size=Size(50, 2**25))
    server = await driver.start(await driver.create(owner, busy))
    assert (await driver.usage(server)).cpu is None

    async def measured():
        usage = await driver.usage(server)
        return usage.cpu and usage.cpu > 50 and usage

    assert 0 < (await eventually(measured)).memory < 100
    dockerd.client.kill(server.id)
    dockerd.client.wait(server.id)
    assert vars(await driver.usage(server)) == {"cpu": None, "memory": None}


async def test_a_docker_call_that_hangs_ends_and_holds_up_no_other(dockerd, http_proxy, owner):
    proxy = http_proxy(docker=dockerd)
    driver = DockerDriver(url=proxy.url, timeout=5)
    server, held = await driver.create(owner, BLUEPRINT), proxy.hold("/stats")
    hanging = asyncio.create_task(driver.usage(server))
    await eventually(lambda: held.reached)
    assert await driver.find(owner) == server
    with pytest.raises(HostUnreachable):
        await hanging
