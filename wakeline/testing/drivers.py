"""What every driver must do, as pytest tests. Derive a class, and give it the first fixture:

class TestMine(DriverContract):
    @pytest.fixture
    def new_driver(self):
        return lambda: MyDriver(url=...)

The tests of an optional ability are skipped for a driver that lacks it. Those of `Migrates` also
need the fixture `new_target`, and that of `FetchesImages` needs `image_source`.
"""

import asyncio
import secrets
import uuid
from dataclasses import replace

import pytest

from wakeline import ReconcileError
from wakeline.drivers.protocol import Blueprint, Driver, Owner, Size
from wakeline.testing._abilities import AbilityContract, NewDriver

__all__ = ["DriverContract"]


class DriverContract(AbilityContract):
    """The tests that every driver must pass. Derive a class, and give it a `new_driver` fixture."""

    image = "nginx:stable"
    """One that the host has, and that keeps running."""
    missing_image = "127.0.0.1:1/image:missing"

    @pytest.fixture
    def owner(self) -> Owner:
        return Owner(f"t{secrets.token_hex(4)}", "cluster-uid", "ns", "web", str(uuid.uuid4()))

    @pytest.fixture
    def blueprint(self) -> Blueprint:
        return Blueprint(self.image, None, {}, Size(500, 128 * 2**20), "first")

    def test_a_whole_life_with_every_step_repeated(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            await driver.ping()
            assert await driver.find(owner) is None
            assert await driver.prepare(blueprint.image)
            made = await driver.create(owner, blueprint)
            assert (made.state, made.size, made.revision) == ("created", blueprint.size, "first")
            assert await driver.create(owner, blueprint) == made == await new_driver().find(owner)
            running = await driver.start(made)
            assert running.state == "running" and running.started
            assert (await driver.start(made)).started == running.started
            for size in (Size(1500, 2**28), Size(100, 2**27)):
                resized = await driver.resize(running, size)
                assert (resized.size, resized.started) == (size, running.started)
                assert resized.running_size in (None, blueprint.size)
            for _ in range(2):
                await driver.stop(running)
                stopped = await driver.find(owner)
                assert stopped and stopped.state == "stopped" and stopped.ending
            assert (await driver.start(running)).running_size is None
            for _ in range(2):
                await driver.remove(running)
                await driver.stop(running)
                assert await driver.find(owner) is None

        asyncio.run(check(new_driver()))

    def test_racing_workers_make_one_server(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check() -> None:
            made = await asyncio.gather(*(new_driver().create(owner, blueprint) for _ in range(4)))
            assert len({server.id for server in made}) == 1
            await new_driver().remove(made[0])

        asyncio.run(check())

    def test_owners_installations_and_clusters_stay_apart(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            others = [replace(owner, installation=f"{owner.installation}-2")]
            others.append(replace(owner, cluster="another"))
            made = [await driver.create(each, blueprint) for each in (owner, *others)]
            assert await driver.find(replace(owner, uid=owner.uid[:-1])) is None
            assert await driver.servers(owner.installation, owner.cluster) == made[:1]
            assert len(await driver.servers(owner.installation, None)) == 2
            for server in made:
                await driver.remove(server)

        asyncio.run(check(new_driver()))

    def test_a_late_removal_spares_the_successor(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            await driver.remove(old := await driver.create(owner, blueprint))
            new = await driver.create(owner, blueprint)
            await driver.remove(old)
            assert await driver.find(owner) == new
            await driver.remove(new)

        asyncio.run(check(new_driver()))

    def test_an_image_that_cannot_be_had_is_an_error(self, new_driver: NewDriver) -> None:
        async def check(driver: Driver) -> None:
            while not await driver.prepare(self.missing_image):
                await asyncio.sleep(0.05)

        with pytest.raises(ReconcileError):
            asyncio.run(check(new_driver()))
