"""A log of format 1 keeps its whole history, however its migration is disturbed."""

import asyncio
import json
import random
import secrets
from contextlib import suppress

import nats
import pytest

from tests.log.test_log import read
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.errors import SetupError
from wakeline.events import envelope, migration
from wakeline.events.connection import NatsAddress
from wakeline.events.envelope import Change, Event
from wakeline.events.log import Log, LogSettings
from wakeline.events.subjects import Subjects

LIMIT = 2**19


class EarlierLog:
    def __init__(self, url):
        self.name = f"t{secrets.token_hex(4)}"
        self._url = url
        self.expected = []

    async def fill(self, share):
        """With events, checkpoints past their limit of 64, wake messages and erased ones."""
        name, chance, stream = self.name, random.Random(1), f"{self.name}_events"
        async with await nats.connect(self._url) as client:
            jetstream = client.jetstream()
            await jetstream.add_stream(
                name=stream,
                subjects=[f"{name}.>"],
                description=json.dumps({"format": 1, "partitions": 8, "id": "0123"}),
                max_msgs_per_subject=64,
                max_bytes=LIMIT,
                discard="new",
            )
            while (await jetstream.stream_info(stream)).state.bytes < share * LIMIT:
                key = Key("default", "", "Pod", "n", f"pod-{chance.randrange(30)}")
                document = {"metadata": {}, "rest": "x" * chance.randrange(2000)}
                payload = Event(
                    Change.UPDATE, key, "u", str(len(self.expected)), 0, document
                ).pack()
                subject = f"{name}.3.default.Pod.n.{key.name}"
                stored = await jetstream.publish(subject, payload)
                if chance.random() < 0.1:
                    await jetstream.delete_msg(stream, stored.seq)
                    await jetstream.publish(f"{subject}.wake", b"")
                else:
                    self.expected.append((Subjects(name).of(key), payload))
                self.checkpoint = envelope.pack({"scope": "", "version": str(stored.seq)})
                await jetstream.publish(f"{name}.checkpoint.default.Pod", self.checkpoint)
        return self

    async def open(self, **settings):
        log = Log(LogSettings(NatsAddress((self._url,)), self.name, **settings), Health(quiet=True))

        async def use():
            session = await log.session()
            await self.check(session)

        await tasks.race(log.run(), use())

    async def check(self, session):
        found = await read(session, f"{self.name}.>", after=0)
        events = [(x.subject, x.payload) for x in found if ".checkpoint." not in x.subject]
        assert events == self.expected
        versions = [
            int(envelope.unpack(x.payload)["version"]) for x in found if ".checkpoint." in x.subject
        ]
        assert versions == sorted(set(versions)) and len(versions) >= 64
        assert found[-1].payload == self.checkpoint


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(migration, "_BATCH", 40)


async def test_several_processes_migrate_a_nearly_full_log_at_once(each_nats):
    log = await EarlierLog(each_nats.url).fill(0.85)
    await asyncio.gather(*(log.open() for _ in range(3)))


async def test_a_migration_that_is_killed_again_and_again_goes_on(each_nats, monkeypatch):
    log, chance, deaths = await EarlierLog(each_nats.url).fill(0.5), random.Random(2), 0
    subject_of, purge = migration._subject, migration._purge

    class Killed(Exception):
        pass

    def sometimes_killed(function, odds):
        def call(*arguments):
            if chance.random() < odds:
                raise Killed
            return function(*arguments)

        return call

    monkeypatch.setattr(migration, "_subject", sometimes_killed(subject_of, 0.03))
    monkeypatch.setattr(migration, "_purge", sometimes_killed(purge, 0.2))
    while True:
        with suppress(Killed):
            await log.open()
            break
        deaths += 1
    assert deaths > 5


async def test_a_log_without_room_for_one_message_asks_for_more_and_loses_nothing(
    each_nats, monkeypatch
):
    log = await EarlierLog(each_nats.url).fill(0.5)
    monkeypatch.setattr(migration, "_OVERHEAD", LIMIT)
    with pytest.raises(SetupError, match="larger --log-max-bytes"):
        await log.open()
    await log.open(max_bytes=100 * LIMIT)


async def test_a_process_whose_batch_another_has_moved_meanwhile_purges_nothing(
    each_nats, monkeypatch
):
    log, oldest, calls = await EarlierLog(each_nats.url).fill(0.5), migration._oldest, []

    async def overtaken(session, after, end, room):
        calls.append(after)
        if len(calls) > 1:
            return await oldest(session, after, end, room)
        await migration._move_some(session, end)
        return []  # As a reader does whose messages were purged under it.

    monkeypatch.setattr(migration, "_oldest", overtaken)
    await log.open()


async def test_a_process_stops_migrating_once_another_has_finished_and_uses_the_log(
    each_nats, monkeypatch
):
    log, oldest, calls = await EarlierLog(each_nats.url).fill(0.2), migration._oldest, []

    async def overtaken(session, *arguments):
        calls.append(arguments)
        assert len(calls) == 1, "it would go on for as long as the log is written to"
        with monkeypatch.context() as meanwhile:
            meanwhile.setattr(migration, "_oldest", oldest)
            await migration.migrate(session)
        log.checkpoint = envelope.pack({"scope": "", "version": "999999"})
        await session.jetstream.publish(f"{log.name}.checkpoint.default.Pod", log.checkpoint)
        return []

    monkeypatch.setattr(migration, "_oldest", overtaken)
    await log.open()
