"""Both sides of a live call get what a replay would give them."""

import asyncio
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from wakeline import Context, Controller
from wakeline._internal.calls.operations import operation_of
from wakeline._internal.calls.service_calls import ServiceCall
from wakeline._internal.reconciling.scope import Scope
from wakeline._internal.secrets.declarations import Declarations
from wakeline._internal.secrets.redaction import Redactor, without_credentials
from wakeline.controllers.vm.host_client import HostClient
from wakeline.drivers.protocol import (
    HostUnreachable,
)
from wakeline.kinds import ConfigMap
from wakeline_drivers.fake.driver import FakeDriver
from wakeline_reconciler.execution.live_backend import LiveBackend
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

    def first(self, given: list[str]) -> str:
        return next(iter(given))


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


async def test_a_plain_method_that_raises_stop_iteration_ends():
    echo, _ = calling()
    with pytest.raises(RuntimeError, match="StopIteration"):
        await echo.first([])


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach https://user:marker123@host/path",
        "for url 'https://host/?a=b&api_key=marker123'",
        "https://host/a?X-Amz-Signature=marker123&b=c",
        "host=db password=marker123 user=a",
        """{"access_token": "marker123"}""",
        "the header was Bearer marker123",
        "the key marker123 is wrong",
    ],
)
def test_a_credential_in_an_error_is_hidden(text, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "marker123" if "the key" in text else "another")
    assert without_credentials(text) == text.replace("marker123", "[redacted 1]")


@pytest.mark.parametrize(
    "text",
    [
        '''password authentication failed for user "postgres"''',
        "Token expired: Basic authentication is required",
        "KeyError: 'tokens'",
        "no such file: /home/app/config",
    ],
)
def test_the_prose_of_an_error_stays(text, monkeypatch):
    monkeypatch.setenv("PWD", "/home/app")
    assert without_credentials(text) == text


async def test_a_reconcile_does_not_end_before_the_thread_of_its_effect():
    released = threading.Event()

    def slow() -> None:
        released.wait(60)

    controller = Controller(ConfigMap)
    backend = LiveBackend(controller, Routes(controller, None), lambda: None)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(backend.send(ServiceCall(operation_of(slow), {})), 0.01)
    settling = asyncio.create_task(backend.settle(patience=0))
    assert not (await asyncio.wait([settling], timeout=0.2))[0]
    released.set()
    await settling
