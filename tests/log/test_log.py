"""The log's guarantees, on each version of NATS."""

import asyncio
import json
import random
import secrets
from pathlib import Path

import nats
import pytest

from tests.support.servers import Nats
from tests.support.waiting import eventually
from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.events import envelope
from wakeline.events.connection import LogUnavailable, NatsAddress
from wakeline.events.envelope import Checkpoint, Event, UnreadableRecord
from wakeline.events.journal import Journal, JournalSettings
from wakeline.events.log import Log, LogSettings
from wakeline.events.reader import Reader, reading
from wakeline.events.room import LogFull
from wakeline.events.session import EraseRefused
from wakeline.events.trimming import keep_trimming
from wakeline.events.writer import LogDiverged, Writer

FIXTURES = Path(__file__).parents[1] / "fixtures"


async def read(session, subjects, **start):
    async with reading(session, subjects, **start) as reader:
        return [message async for message in reader.backlog()]


async def newest_per_subject(reader):
    return {message.subject: message async for message in reader.backlog()}


async def test_newest_per_subject_equals_a_fold_of_the_stream_after_erasures(open_log, name):
    session, chance = await open_log(), random.Random(1)
    writer = Writer(session)
    for round in range(5):
        for number in range(600):
            await writer.append(f"{name}.0.{chance.randrange(80)}", f"{round}.{number}".encode())
        await writer.flush()
        for subject in chance.sample(sorted(writer.sequences), 15):
            await writer.erase(subject, [m.sequence for m in await read(session, subject, after=0)])
        folded = {message.subject: message for message in await read(session, f"{name}.>", after=0)}
        async with reading(session, f"{name}.0.>") as reader:
            assert await newest_per_subject(reader) == folded
        assert {subject: m.sequence for subject, m in folded.items()} == writer.sequences


async def test_a_subject_keeps_its_last_64_in_order(open_log, name):
    writer = Writer(session := await open_log())
    for number in range(100):
        await writer.append(f"{name}.a", bytes([number]))
    await writer.flush()
    assert [m.payload[0] for m in await read(session, f"{name}.a", after=0)] == list(range(36, 100))


async def test_a_repeated_publish_is_stored_once_and_a_second_writer_is_refused(open_log, name):
    session = await open_log()
    for payload in (b"same", b"same"):
        await (writer := Writer(session)).append(f"{name}.a", payload)
        await writer.flush()
    await (rival := Writer(session)).append(f"{name}.a", b"other")
    with pytest.raises(LogDiverged):
        await rival.flush()
    assert [m.payload for m in await read(session, f"{name}.a", after=0)] == [b"same"]


@pytest.mark.parametrize(("count", "size"), [(5000, 1000), (40, 3 * 2**20)])
async def test_a_backlog_is_whole_each_time(open_log, name, count, size):
    writer = Writer(session := await open_log(max_bytes=2**28))
    for number in range(count):
        await writer.append(f"{name}.0.{number}", bytes(size))
        if size > 2**20:
            await writer.flush()
    await writer.flush()
    for start in ({}, {"after": 0}):
        sequences = [m.sequence for m in await read(session, f"{name}.0.*", **start)]
        assert sequences == list(range(1, count + 1))


async def test_a_backlog_whose_consumer_goes_is_an_error(open_log, name):
    writer = Writer(session := await open_log())
    for number in range(300):
        await writer.append(f"{name}.0.{number}", b"x")
    await writer.flush()
    with pytest.raises(LogUnavailable):
        async with reading(session, f"{name}.0.*") as reader:
            async for message in reader.backlog():
                if message.sequence == 1:
                    [consumer] = await session.jetstream.consumers_info(session.stream)
                    await session.jetstream.delete_consumer(session.stream, consumer.name)


async def test_a_full_log_drops_nothing_and_still_takes_what_frees_room(open_log, name):
    writer = Writer(session := await open_log(max_bytes=8192))
    with pytest.raises(LogFull):
        for number in range(8):
            await writer.append(f"{name}.{number}", bytes(1000))
    await writer.append(f"{name}.0", b"gone", from_reserve=True)
    await writer.flush()
    assert len(await read(session, f"{name}.>")) == len(writer.sequences) == number > 4


async def test_a_writer_notices_that_nats_dropped_a_newest_message(open_log, name):
    writer = Writer(session := await open_log())
    for subject in "ab":
        await writer.append(f"{name}.{subject}", b"x")
    await writer.flush()
    await session.erase(1)
    with pytest.raises(LogDiverged, match="has dropped"):
        await writer.until_failure()


async def test_trimming_under_load_keeps_every_newest_message_for_every_reader(each_nats, name):
    log = Log(LogSettings(NatsAddress((each_nats.url,)), name, max_bytes=2**18), Health())
    chance, health, subjects = random.Random(2), Health(), f"{name}.0.>"

    async def churn():
        writer = Writer(session := await log.session())
        for _ in range(6):
            for _ in range(300):
                await writer.append(
                    f"{name}.0.0.0.0.0.0.self.k.c.k.n.{chance.randrange(60)}", bytes(700)
                )
            await writer.flush()
            async with reading(session, subjects) as reader:
                newest = await newest_per_subject(reader)
            assert {subject: m.sequence for subject, m in newest.items()} == writer.sequences
        marker = await eventually(lambda: session.newest(session.subjects.trimmed))
        assert "was trimmed" in envelope.unpack(marker.payload)["what"]

    await tasks.race(churn(), log.run(), keep_trimming(log, health))
    assert health.warnings == {}


async def test_erasing_history_under_a_reader_does_not_shorten_its_backlog(open_log, name):
    session = await open_log()
    await session.add(f"{name}.first", b"x")
    history = [await session.add(f"{name}.{number}", b"old") for number in range(10)]
    for number in range(10):
        await session.add(f"{name}.{number}", b"new")
    async with reading(session, f"{name}.*") as reader:
        for sequence in history:
            await session.erase(sequence)
        assert len(await newest_per_subject(reader)) == 11


async def test_a_larger_limit_is_taken_and_a_smaller_or_absent_one_is_not(open_log):
    limits = [(await open_log(max_bytes=each)).room.limit for each in (2**20, 2**21, 2**19, None)]
    assert limits == [2**20, 2**21, 2**21, 2**21]


async def test_a_refused_erase_is_an_error_and_a_repeated_one_is_not(open_log, name):
    session = await open_log()
    for _ in range(3):
        await session.add(f"{name}.a", b"x")
    for sequence in (1, 1, 3, 3):
        await session.erase(sequence)
    config = (await session.room.refresh()).config
    await session.jetstream.update_stream(config.evolve(deny_delete=True))
    with pytest.raises(EraseRefused):
        await session.erase(2)


@pytest.mark.parametrize(
    "answer", [{"seq": 0}, {"error": {"err_code": 10158}}, {"error": {"err_code": 10164}}]
)
async def test_a_publish_that_a_cluster_has_yet_to_decide_is_asked_again(
    open_log, each_nats, answer
):
    """The answers are as nats-server's source gives them, on a subject that no stream takes."""
    session, ids, subject = await open_log(), [], f"undecided.{secrets.token_hex(4)}"

    async def stand_in(message):
        ids.append(message.headers["Nats-Msg-Id"])
        reply = json.dumps(answer if len(ids) <= 3 else {"seq": 7})
        await message.respond(reply.encode())

    async with await nats.connect(each_nats.url) as server:
        await server.subscribe(subject, cb=stand_in)
        await server.flush()
        await (writer := Writer(session)).append(subject, b"x")
        await writer.flush()
    assert (writer.sequences, len(set(ids))) == ({subject: 7}, 1)


async def test_a_cancellation_that_comes_with_the_answer_is_not_lost(open_log):
    client = (await open_log()).client
    asking = asyncio.create_task(client.request("$JS.API.INFO", b"", 30))
    while not (awaited := list(client._resp_map.values())):
        await asyncio.sleep(0)
    awaited[0].add_done_callback(lambda _: asking.cancel())
    await asyncio.wait([asking])
    assert asking.cancelled()


async def test_a_message_that_is_lost_on_its_way_is_an_error(open_log, name, monkeypatch):
    """The last one too, which no later message gives away."""
    session = await open_log()
    for subject in "abc":
        await session.add(f"{name}.{subject}", b"x")

    def losing(lost, receive=Reader._receive):
        return lambda reader, subject, *rest: subject == lost or receive(reader, subject, *rest)

    for lost in ("b", "c"):
        with pytest.raises(LogUnavailable, match="lost on its way"):
            monkeypatch.setattr(Reader, "_receive", losing(f"{name}.{lost}"))
            await read(session, f"{name}.*")


async def test_passing_on_keeps_the_order_and_raises_what_its_taker_raises(open_log, name):
    session, taken = await open_log(), []

    def take(message):
        taken.append(message.sequence)
        if len(taken) == 100:
            raise ZeroDivisionError

    async def publish():
        for number in range(120):
            await session.add(f"{name}.{number % 7}", b"x")

    with pytest.raises(ZeroDivisionError):
        async with reading(session, f"{name}.*", after=0) as reader:
            await tasks.together(reader.pass_on(take), publish())
    assert taken == list(range(1, 101))


async def test_a_denied_subject_is_named(own, tmp_path, nats_version, name):
    denials = {
        "events": ({"publish": {"deny": [f"{name}.>"]}}, f"publish to {name}.a"),
        "api": ({"publish": {"deny": ["$JS.API.STREAM.>"]}}, r"publish to \$JS.API.STREAM"),
        "pulls": ({"publish": {"deny": ["$JS.API.CONSUMER.MSG.>"]}}, r"to \$JS.API.CONSUMER.MSG"),
        "inbox": ({"subscribe": {"deny": ["_INBOX.>"]}}, "subscribe to _INBOX"),
    }
    users = [{"user": u, "password": name, "permissions": p} for u, (p, _) in denials.items()]
    server = own(lambda: Nats(tmp_path, {"authorization": {"users": users}}, nats_version))

    async def use(log):
        await (session := await log.session()).add(f"{name}.a", b"x")
        await read(session, f"{name}.>")

    async def check(user):
        address = NatsAddress((f"nats://{user}:{name}@127.0.0.1:{server.port}",))
        log = Log(LogSettings(address, name, max_bytes=2**20), health := Health())

        async def cannot_connect():
            raise LogUnavailable(await eventually(lambda: health.trouble("nats")))

        with pytest.raises(LogUnavailable, match=denials[user][1]):
            await tasks.race(use(log), log.run(), cannot_connect())

    await asyncio.gather(*map(check, denials))


async def test_processes_that_start_together_share_both_streams_without_a_warning(
    each_nats, name, caplog
):
    settings = LogSettings(NatsAddress((each_nats.url,)), name, max_bytes=2**24)
    logs = [Log(settings, Health()) for _ in range(8)]
    journals = [Journal(log, JournalSettings(2**20, 60), Health()) for log in logs]
    for number, journal in enumerate(journals):
        journal.mark_gap(str(number))

    async def all_are_recorded():
        session = await logs[0].session()
        journal = await session.stream_info(session.subjects.journal_stream)
        return journal and journal.state.messages == len(journals)

    await tasks.race(eventually(all_are_recorded), *(each.run() for each in logs + journals))
    assert caplog.messages == []


@pytest.mark.parametrize("too_large", ["log", "journal"])
async def test_a_stream_that_does_not_fit_names_its_own_flag(each_nats, name, caplog, too_large):
    sizes = {"log": 2**24, "journal": 2**20, too_large: 2**60}
    log = Log(LogSettings(NatsAddress((each_nats.url,)), name, max_bytes=sizes["log"]), Health())
    journal = Journal(log, JournalSettings(sizes["journal"], 60), Health())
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
