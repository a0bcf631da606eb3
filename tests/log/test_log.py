"""The log's guarantees, on a real NATS."""

import asyncio
import random
import secrets
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from wakeline import tasks
from wakeline.errors import SetupError
from wakeline.events import envelope
from wakeline.events.connection import NatsAddress
from wakeline.events.envelope import Checkpoint, Event, UnreadableRecord
from wakeline.events.journal import Journal, JournalSettings
from wakeline.events.log import Log, LogSettings
from wakeline.events.reader import reading
from wakeline.events.writer import LogDiverged, Writer
from wakeline.health import Health

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def name():
    return f"t{secrets.token_hex(4)}"


@pytest.fixture
async def open_log(nats_server, name):
    running = []

    async def open_log(**settings):
        settings = {"max_bytes": 2**24} | settings
        log = Log(LogSettings(NatsAddress((nats_server.url,)), name, **settings), Health())
        running.append(asyncio.create_task(log.run()))
        await tasks.race(asyncio.shield(running[-1]), log.session())
        return await log.session()

    yield open_log
    await tasks.cancel(*running)


async def read(session, subjects, **start):
    async with reading(session, subjects, **start) as reader:
        return [message async for message in reader.backlog()]


async def test_newest_per_subject_equals_a_fold_of_the_stream_after_erasures(open_log, name):
    session, chance = await open_log(), random.Random(1)
    writer = Writer(session, Health())
    for round in range(5):
        for number in range(600):
            await writer.append(f"{name}.0.{chance.randrange(80)}", f"{round}.{number}".encode())
        await writer.flush()
        for subject in chance.sample(sorted(writer.sequences), 15):
            await writer.erase(subject, [m.sequence for m in await read(session, subject, after=0)])
        folded = {message.subject: message for message in await read(session, f"{name}.>", after=0)}
        async with reading(session, f"{name}.0.>") as reader:
            assert await reader.newest_per_subject() == folded
        assert {subject: m.sequence for subject, m in folded.items()} == writer.sequences


async def test_a_subject_keeps_its_last_64_in_order(open_log, name):
    writer = Writer(session := await open_log(), Health())
    for number in range(100):
        await writer.append(f"{name}.a", bytes([number]))
    await writer.flush()
    assert [m.payload[0] for m in await read(session, f"{name}.a", after=0)] == list(range(36, 100))


async def test_a_repeated_publish_is_stored_once_and_a_second_writer_is_refused(open_log, name):
    session = await open_log()
    for payload in (b"same", b"same"):
        await (writer := Writer(session, Health())).append(f"{name}.a", payload)
        await writer.flush()
    await (rival := Writer(session, Health())).append(f"{name}.a", b"other")
    with pytest.raises(LogDiverged):
        await rival.flush()
    assert [m.payload for m in await read(session, f"{name}.a", after=0)] == [b"same"]


async def test_a_full_log_drops_nothing_says_so_and_goes_on_when_given_room(open_log, name):
    writer = Writer(session := await open_log(max_bytes=4096), health := Health())
    for number in range(8):
        await writer.append(f"{name}.{number}", bytes(1000))
    await eventually(lambda: "it is full" in health.problems.get("log", ""))
    config = (await session.jetstream.stream_info(session.stream)).config
    await session.jetstream.update_stream(config.evolve(max_bytes=2**20))
    with pytest.raises(LogDiverged, match="was full"):
        await writer.flush()
    await eventually(lambda: len(writer.sequences) == 8)
    assert (len(await read(session, f"{name}.>")), health.problems) == (8, {})


async def test_the_log_decides_the_number_of_partitions(open_log):
    await open_log(partitions=8)
    assert (await open_log()).subjects.partitions == 8
    with pytest.raises(SetupError, match="has 8 partitions, and this process 16"):
        await open_log(partitions=16)


async def test_processes_that_start_together_share_both_streams_without_a_warning(
    nats_server, name, caplog
):
    settings = LogSettings(NatsAddress((nats_server.url,)), name, max_bytes=2**24)
    logs = [Log(settings, Health()) for _ in range(8)]
    journals = [Journal(log, JournalSettings(2**20, 60 + n)) for n, log in enumerate(logs)]
    for number, journal in enumerate(journals):
        journal.mark_gap(str(number))

    async def all_are_recorded():
        session = await logs[0].session()
        journal = await session.stream_info(session.subjects.journal_stream)
        return journal and journal.state.messages == len(journals)

    await tasks.race(eventually(all_are_recorded), *(each.run() for each in logs + journals))
    assert caplog.messages == []


@pytest.mark.parametrize("too_large", ["log", "journal"])
async def test_a_stream_that_does_not_fit_names_its_own_flag(nats_server, name, caplog, too_large):
    sizes = {"log": 2**24, "journal": 2**20, too_large: 2**60}
    log = Log(LogSettings(NatsAddress((nats_server.url,)), name, max_bytes=sizes["log"]), Health())
    journal = Journal(log, JournalSettings(sizes["journal"], 60))
    remedy = f"lower --{too_large}-max-bytes, or give NATS more disk"
    await tasks.race(log.run(), journal.run(), eventually(lambda: remedy in caplog.text))
    assert f"cannot create the stream {name}" in caplog.text


def test_records_of_format_1_are_read():
    event = Event.unpack((FIXTURES / "event-1.msgpack").read_bytes())
    assert (event.type, str(event.key), event.version) == ("add", "default/test-vm", "204")
    assert event.object["spec"] == {"resource": {"cpu": 2, "memory": "4G"}}
    checkpoint = Checkpoint(**envelope.unpack((FIXTURES / "checkpoint-1.msgpack").read_bytes()))
    assert (checkpoint.version, checkpoint.gap) == ("204", None)


@pytest.mark.parametrize(
    "payload", [b"", b"text", b"\x80", b"\x81\xa6format\x02", envelope.pack({})]
)
def test_anything_else_is_unreadable(payload):
    with pytest.raises(UnreadableRecord):
        Event.unpack(payload)
