"""The part of `DriverContract` that a driver may skip: one test or two for each ability."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any, TypeVar, cast

import pytest

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import (
    EXTENT,
    ROOT,
    CopiesDisks,
    FetchesImages,
    HasConsole,
    HasDataDisks,
    ImageSource,
    Migrates,
    Probes,
    ResizesLive,
    Snapshot,
    TakesSnapshots,
)
from wakeline.drivers.protocol import Blueprint, DataDisk, Driver, Owner, Server, Size

T = TypeVar("T")

NewDriver = Callable[[], Driver]
"""Each call stands for another worker, with a way to the same host."""

_PATIENCE = 300


class AbilityContract:
    @pytest.fixture
    def new_target(self) -> NewDriver:
        """As `new_driver`, for a second host."""
        pytest.skip("to test migrations, define the fixture new_target")

    @pytest.fixture
    def image_source(self) -> ImageSource:
        """An image that the test serves, and that the host does not have yet."""
        pytest.skip("to test fetching, define the fixture image_source")

    def test_a_fetched_image_is_there_for_every_worker(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint, image_source: ImageSource
    ) -> None:
        async def check(driver: Driver) -> None:
            fetcher = _as(FetchesImages, driver)
            await _repeat(lambda: fetcher.fetch(image_source), lambda each: each.is_complete)
            assert (await _as(FetchesImages, new_driver()).fetch(image_source)).is_complete
            assert await driver.prepare(image_source.reference)
            made = await driver.create(owner, replace(blueprint, image=image_source.reference))
            await driver.remove(made)

        asyncio.run(check(new_driver()))

    def test_a_server_that_is_not_running_passes_no_probe(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            checks = {"readiness.agent": None, "readiness.port": 22}
            if not (offered := [port for name, port in checks.items() if name in driver.features]):
                pytest.skip("the driver has no readiness check among its features")
            assert isinstance(driver, Probes)
            made = await driver.create(owner, blueprint)
            assert not any([await driver.probe(made, port) for port in offered])
            await driver.remove(made)

        asyncio.run(check(new_driver()))

    def test_attaching_begins_with_nothing_and_following_ends_with_the_server(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def no_keys() -> AsyncIterator[bytes]:
            yield await asyncio.Future[bytes]()

        async def read(chunks: AsyncIterator[bytes]) -> bytes:
            return b"".join([chunk async for chunk in chunks])

        async def check(driver: Driver) -> None:
            console = _as(HasConsole, driver)
            server = await driver.start(await driver.create(owner, blueprint))
            async with aclosing(cast(Any, console.attach(server, no_keys()))) as printed:
                assert await anext(printed) == b""
            following = asyncio.create_task(read(console.logs(server, follow=True)))
            await driver.stop(server)
            followed = await asyncio.wait_for(following, _PATIENCE)
            assert await read(console.logs(server, follow=False)) == followed
            await driver.remove(server)

        asyncio.run(check(new_driver()))

    def test_a_disk_grows_and_a_maximum_is_kept(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            resizer, most = _as(ResizesLive, driver), Size(2000, 2**30)
            made = await driver.create(owner, replace(blueprint, max_size=most))
            assert made.max_size == most and made.disk
            running, larger = await driver.start(made), made.disk + 2**30
            for _ in range(2):
                grown = await resizer.grow_disk(running, larger, "second")
                assert (grown.disk, grown.revision) == (larger, "second")
                assert (grown.state, grown.started) == ("running", running.started)
                assert (await resizer.set_max_size(grown, None)).max_size is None
            await driver.remove(running)

        asyncio.run(check(new_driver()))

    @pytest.mark.parametrize("is_running", [True, False])
    def test_another_worker_finishes_a_snapshot_and_restores_it_once(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint, is_running: bool
    ) -> None:
        async def check(driver: Driver) -> None:
            first, second = _as(TakesSnapshots, driver), _as(TakesSnapshots, new_driver())
            server = await driver.start(await driver.create(owner, blueprint))
            if not is_running:
                await driver.stop(server)
            await first.take_snapshot(server, "one")
            await _repeat(lambda: second.take_snapshot(server, "one"), _is_taken)
            assert _is_taken(await first.take_snapshot(server, "one"))
            assert (await _found(driver, owner)).snapshots == ["one"]
            await driver.stop(server)
            with pytest.raises(PermanentError):
                await first.restore(server, "two", "token")
            for each in (first, second):
                assert (await each.restore(server, "one", "token")).restored_by == "token"
                await each.delete_snapshot(server, "one")
                assert not (await _found(driver, owner)).snapshots
            assert (await driver.start(server)).state == "running"
            await driver.remove(server)

        asyncio.run(check(new_driver()))

    def test_a_blank_server_gives_back_the_disk_that_it_has_received(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            first, second = _as(CopiesDisks, driver), _as(CopiesDisks, new_driver())
            server = await driver.create(owner, replace(blueprint, image="", disk=2 * EXTENT))
            with pytest.raises(ReconcileError):
                await driver.start(server)
            for each in (first, second):
                writer = await each.receive(server, "token", ROOT, 2 * EXTENT, [0])
                if await writer.count() == 0:
                    await writer.write(0, [b"restored"])
                assert (await writer.read(0)).rstrip(b"\0") == b"restored"
            await writer.finish()
            for each in (first, second):
                server = await each.use_received(server, "token")
                assert (server.restored_by, server.is_blank) == ("token", None)
            await first.take_copy(server, "one")
            copy = await _repeat(
                lambda: second.take_copy(server, "one"), lambda each: each.progress.is_complete
            )
            assert copy.taken and copy.sizes == {ROOT: 2 * EXTENT}
            reader = await first.open_copy(server, "one", ROOT)
            assert await reader.extents() == [0]
            assert (await reader.read(0)).rstrip(b"\0") == b"restored"
            await first.drop_copy(server)
            assert (await _found(driver, owner)).copied_for is None
            await driver.remove(server)

        asyncio.run(check(new_driver()))

    def test_a_data_disk_serves_one_server_and_outlives_it(
        self, new_driver: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(driver: Driver) -> None:
            disks, data = _as(HasDataDisks, driver), DataDisk("data", secrets.token_hex(16), 2**20)
            first = await driver.create(owner, blueprint)
            second = await driver.create(replace(owner, uid=owner.uid[::-1]), blueprint)
            for _ in range(2):
                assert (await disks.set_disks(first, [data])).data_disks == [data]
            for refused in (disks.set_disks(second, [data]), disks.remove_disk(data.id)):
                with pytest.raises(ReconcileError):
                    await refused
            await driver.remove(first)
            found = await _as(HasDataDisks, new_driver()).find_disk(data.id)
            assert found and found.is_empty and found.attached_to is None
            assert found.size == data.size
            running = await driver.start(await disks.set_disks(second, [data]))
            larger = replace(data, size=2**21)
            assert (await disks.set_disks(running, [larger])).data_disks == [larger]
            await driver.remove(running)
            for _ in range(2):
                await disks.remove_disk(data.id)
                assert await disks.find_disk(data.id) is None

        asyncio.run(check(new_driver()))

    def test_another_worker_finishes_a_migration(
        self, new_driver: NewDriver, new_target: NewDriver, owner: Owner, blueprint: Blueprint
    ) -> None:
        async def check(source: Driver, target: Driver) -> None:
            before = await _prepared(source, target, owner, blueprint)
            await _as(Migrates, source).migrate(owner, _as(Migrates, target))
            await _repeat(lambda: _is_arriving(target, owner), bool)
            here, there = _as(Migrates, new_driver()), _as(Migrates, new_target())
            await _repeat(lambda: here.migrate(owner, there), lambda each: each.is_complete)
            after = await _found(target, owner)
            assert (after.state, after.started) == ("running", before.started)
            assert (after.revision, after.size) == (before.revision, before.size)
            assert await _repeat(lambda: here.cancel_migration(owner, there), bool) == "moved"
            with pytest.raises(ReconcileError):
                await there.discard(owner)
            for _ in range(2):
                await here.discard(owner)
                assert await source.find(owner) is None
            await target.remove(after)

        asyncio.run(check(new_driver(), new_target()))

    @pytest.mark.parametrize("has_begun", [True, False])
    def test_a_cancelled_migration_leaves_one_guest_running(
        self,
        new_driver: NewDriver,
        new_target: NewDriver,
        owner: Owner,
        blueprint: Blueprint,
        has_begun: bool,
    ) -> None:
        async def check(source: Driver, target: Driver) -> None:
            before = await _prepared(source, target, owner, blueprint)
            here, there = _as(Migrates, source), _as(Migrates, target)
            if has_begun:
                await here.migrate(owner, there)
            outcome = await _repeat(lambda: here.cancel_migration(owner, there), bool)
            assert outcome == "stayed" or has_begun
            home, other = (source, target) if outcome == "stayed" else (target, source)
            await _as(Migrates, other).discard(owner)
            assert await other.find(owner) is None
            after = await _found(home, owner)
            assert (after.state, after.started) == ("running", before.started)
            await home.remove(after)

        asyncio.run(check(new_driver(), new_target()))


def _as(ability: Callable[..., T], driver: Driver) -> T:
    if not isinstance(driver, cast(type, ability)):
        pytest.skip(f"the driver does not implement {ability.__name__}")
    return cast(T, driver)


async def _repeat(call: Callable[[], Awaitable[T]], is_done: Callable[[T], bool]) -> T:
    async with asyncio.timeout(_PATIENCE):
        while not is_done(result := await call()):
            await asyncio.sleep(0.1)
    return result


def _is_taken(snapshot: Snapshot) -> bool:
    return snapshot.progress.is_complete


async def _found(driver: Driver, owner: Owner) -> Server:
    server = await driver.find(owner)
    assert server is not None
    return server


async def _prepared(source: Driver, target: Driver, owner: Owner, blueprint: Blueprint) -> Server:
    here, there = _as(Migrates, source), _as(Migrates, target)
    server = await source.start(await source.create(owner, blueprint))
    await _repeat(lambda: here.prepare_migration(owner, there), lambda each: each.is_complete)
    waiting = await _found(target, owner)
    assert (waiting.revision, waiting.size) == ("", blueprint.size)
    return server


async def _is_arriving(target: Driver, owner: Owner) -> bool:
    """Whether the target has begun to take it. A worker is replaced no sooner than that."""
    return (await _found(target, owner)).state != "created"
