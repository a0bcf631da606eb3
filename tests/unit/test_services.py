"""Both sides of a live call get what a replay would give them."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from wakeline import Context, Controller
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.secrets.redaction import Redactor
from wakeline.controllers.vm.host_client import HostClient
from wakeline.drivers.protocol import (
    HostUnreachable,
)
from wakeline.kinds import ConfigMap
from wakeline_drivers.fake.driver import FakeDriver
from wakeline_reconciler.execution.recording import Recording
from wakeline_reconciler.execution.routes import Routes
from wakeline_reconciler.execution.sensitive_places import SensitivePlaces


@dataclass(frozen=True)
class Disk:
    size: int
    tags: list[str] = field(default_factory=list)


class Echo:
    async def disk(self, given: Disk | None) -> Disk | None:
        return given

    async def disks(self, given: list[Disk]) -> list[Disk]:
        return given

    async def names(self, given: list[str]) -> list[str]:
        return given

    async def count(self, given: int) -> int:
        return given


def calling():
    controller = Controller(ConfigMap, services={Echo: Echo()})
    sensitive = SensitivePlaces(controller, Declarations())
    recording = Recording(controller, Routes(controller, None).send, Redactor(), sensitive)
    scope = Scope(controller.facts(), recording, "test", datetime.now(UTC), {}, {})
    return Context(scope).service(Echo), recording.calls


async def test_a_frozen_dataclass_arrives_whole_and_is_recorded_as_plain_data():
    (echo, calls), disk = calling(), Disk(1, ["a"])
    assert await echo.disk(disk) == disk
    assert await echo.disks([disk]) == [disk]
    plain = {"size": 1, "tags": ["a"]}
    assert [(each["arguments"]["given"], each["result"]) for each in calls] == [
        (plain, plain),
        ([plain], [plain]),
    ]


@pytest.mark.parametrize("given", [{"size": 1, "tags": ["a"]}, Disk("1", ["a"]), Disk(1, ("a",))])
async def test_a_value_of_another_type_arrives_as_the_declared_one(given):
    echo, _ = calling()
    assert await echo.disk(given) == Disk(1, ["a"])
    assert await echo.disks([given]) == [Disk(1, ["a"])]


async def test_a_value_that_cannot_be_of_its_type_is_refused():
    echo, _ = calling()
    assert type(await echo.count(True)) is int
    with pytest.raises(ValidationError):
        await echo.disk(Disk("large"))


async def test_a_change_to_a_list_reaches_neither_the_other_side_nor_the_record():
    (echo, calls), given = calling(), ["a"]
    (await echo.names(given)).append("b")
    assert given == calls[0]["result"] == ["a"]


class Hanging(FakeDriver):
    async def ping(self):
        raise HostUnreachable("its cable is cut")


async def test_a_question_to_a_host_ends_when_the_host_is_found_down_or_it_is_cancelled():
    client = HostClient("a", Hanging.in_memory())
    given_up, cancelled = (
        asyncio.create_task(client.ask(lambda driver: asyncio.Future())) for _ in range(2)
    )
    await asyncio.sleep(0)
    cancelled.cancel()
    watching = asyncio.create_task(client.watch(lambda uid: None))
    with pytest.raises(HostUnreachable, match="cable"):
        await given_up
    watching.cancel()
    await asyncio.wait([watching])
    assert cancelled.cancelled() and not given_up.cancelling()
