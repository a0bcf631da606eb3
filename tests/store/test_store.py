"""One suite for SQLite and Postgres."""

import asyncio
import itertools
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.support.waiting import eventually
from wakeline._internal.objects.buckets import ALL, bucket_of
from wakeline._internal.objects.identity import Key
from wakeline.errors import SetupError
from wakeline_store import schema, tables
from wakeline_store.database import Database
from wakeline_store.leases import Leases, Standing
from wakeline_store.reservations import Reservations
from wakeline_store.rows import Rows
from wakeline_store.types import EarlierWorkers, LeaseLost, Row, StoreUnavailable

KEY = Key("default", "example.com", "Thing", "ns", "'; DROP TABLE x; --")
ROW = Row(KEY, "uid", 3, 1900000000.25, "it's 100% \u2603", "7", {"nested": {"list": [1, "\0"]}})
STANDING = Standing({"thing": True}, {"thing": ["east", "west"]}, "0123456789abcd", True)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/new/store.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
async def database(url):
    database = Database(url)
    await database.migrate()
    yield database
    database.close()


async def hold(database, worker="a", installation="test"):
    leases = Leases(database, installation)
    await leases.join(worker, ttl=600)
    [lease] = await leases.claim(worker, "thing", [ALL])
    return lease


async def test_a_new_store_and_the_migrations_both_make_todays_schema(database):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": "wakeline_schema"})
        return compare_metadata(context, tables.metadata), context.get_current_revision()

    def migrate_from_nothing(connection):
        tables.metadata.drop_all(connection)
        connection.execute(sql.text("DROP TABLE wakeline_schema"))
        schema.upgrade(connection)

    assert await database.run(differences) == ([], schema.CURRENT)
    await database.run(migrate_from_nothing)
    assert await database.run(differences) == ([], schema.CURRENT)


async def test_a_newer_schema_is_refused(database):
    await database.run(lambda c: c.execute(sql.text("UPDATE wakeline_schema SET version_num='99'")))
    with pytest.raises(SetupError, match="newer Wakeline"):
        await database.migrate()


async def test_a_new_file_waits_for_the_worker_that_got_there_first(tmp_path):
    """SQLite's own waiting does not cover the switch to WAL."""
    database = Database(f"sqlite:///{tmp_path}/store.db")
    rival = sqlite3.connect(tmp_path / "store.db", check_same_thread=False)
    rival.execute("BEGIN IMMEDIATE")
    tries = itertools.count(1)

    def let_go_at_the_second_try(statement):
        if "journal_mode" in statement and next(tries) == 2:
            rival.close()

    @sql.event.listens_for(database._engine, "connect", insert=True)
    def trace(connection, record):
        connection.set_trace_callback(let_go_at_the_second_try)

    mode = await database.run(lambda c: c.exec_driver_sql("PRAGMA journal_mode").scalar())
    assert mode == "wal"
    database.close()


async def test_a_row_comes_back_whole_and_a_blank_one_goes(database, url):
    lease = await hold(database)
    await Rows(database, "test").save(lease, ROW)
    reopened = Database(url)
    rows = Rows(reopened, "test")
    assert await rows.load("thing", ALL) == [ROW]
    assert (
        await Rows(reopened, "other").load("thing", ALL)
        == await rows.load("thing", range(bucket_of(KEY)))
        == []
    )
    await rows.save(lease, Row(KEY, "uid"))
    assert await rows.load("thing", ALL) == []
    reopened.close()


async def test_saves_share_a_commit_and_the_last_one_wins(database, monkeypatch):
    lease, rows, run, commits = await hold(database), Rows(database, "test"), database.run, []
    monkeypatch.setattr(database, "run", lambda work: commits.append(work) or run(work))
    await asyncio.gather(*(rows.save(lease, Row(KEY, str(n % 10), n + 1)) for n in range(100)))
    assert len(commits) == 1
    assert sorted(row.attempts for row in await rows.load("thing", ALL)) == list(range(91, 101))


async def test_racing_claims_have_one_winner_each(database):
    leases = Leases(database, "test")
    for worker in "abcd":
        await leases.join(worker, ttl=600)
    # Ranges of different sizes overlap without starting at the same bucket.
    wanted = {
        worker: [range(x, x + 2**n) for x in range(0, 32, 2**n)] for n, worker in enumerate("abcd")
    }
    wanted["a"] = wanted["a"][1::2]
    won = await asyncio.gather(*(leases.claim(x, "thing", wanted[x]) for x in "abcd"))
    held = [bucket for each in won for lease in each for bucket in lease.buckets]
    assert len(held) == len(set(held)) >= 16
    assert await leases.claim("d", "thing", [range(32)]) == []


async def test_a_stale_holders_write_is_refused_and_spoils_no_other(database):
    leases, rows, old = Leases(database, "test"), Rows(database, "test"), await hold(database)
    await leases.heartbeat("a", Standing(), ttl=0.05)
    await leases.join("b", ttl=600)

    async def only_b_is_left():
        return list((await leases.heartbeat("b", STANDING, ttl=600)).workers) == ["b"]

    await eventually(only_b_is_left)
    [new] = await leases.claim("b", "thing", [ALL])
    both = rows.save(new, ROW), rows.save(old, Row(KEY, "uid", attempts=99))
    saved, refused = await asyncio.gather(*both, return_exceptions=True)
    assert saved is None and isinstance(refused, LeaseLost)
    assert await rows.load("thing", ALL) == [ROW]
    assert await leases.heartbeat("a", Standing(), ttl=600) is None


async def test_a_worker_that_expires_during_a_heartbeat_goes_together_with_its_leases(database):
    leases, old = Leases(database, "test"), await hold(database)
    await leases.join("b", ttl=600)

    @sql.event.listens_for(database._engine, "after_cursor_execute")
    def expire_just_too_late(connection, cursor, statement, *rest):
        if "wakeline_workers.expires <=" in statement:
            connection.exec_driver_sql("UPDATE wakeline_workers SET expires = 0 WHERE id = 'a'")

    during, after = [await leases.heartbeat("b", Standing(), ttl=600) for _ in range(2)]
    assert (set(during.workers), during.leases, during.expired) == ({"a", "b"}, [old], [])
    assert (set(after.workers), after.leases, after.expired) == ({"b"}, [], ["a"])
    assert (during.ended, after.ended) == ([], [old])


async def test_installations_do_not_see_each_other(database):
    await hold(database, "a", "one")
    lease = await hold(database, "b", "two")
    roster = await Leases(database, "two").heartbeat("b", STANDING, ttl=600)
    assert (roster.workers, roster.leases) == ({"b": STANDING}, [lease])


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
async def test_a_store_of_each_version_opens(tmp_path, version):
    with sqlite3.connect(tmp_path / "old.db") as old:
        old.executescript((Path(__file__).parents[1] / f"fixtures/store-{version}.sql").read_text())
    database = Database(f"sqlite:///{tmp_path}/old.db")
    assert "version 5" in await database.examine()
    await database.migrate()
    assert await Rows(database, "test").load("thing", ALL) == [ROW]
    await database.run(lambda c: c.exec_driver_sql("UPDATE wakeline_reservations SET expires=1e12"))
    held = await Reservations(database, "test").decide("hosts of test", "other", dict, 1)
    assert held == ({"uid": ["box", 1000, 2**33]} if version > 1 else {})
    await (leases := Leases(database, "test")).join("new", ttl=600)
    roster = await leases.heartbeat("new", STANDING, ttl=600)
    assert (roster.workers, roster.expired, roster.leases) == ({"new": STANDING}, ["a"], [])


async def test_racing_workers_never_reserve_the_same_thing(database):
    def first_free(held):
        return min(set(range(20)) - set(held.values()))

    ours, theirs = Reservations(database, "ours"), Reservations(database, "theirs")
    taken = await asyncio.gather(*(ours.decide("ports", x, first_free, 600) for x in "abcde"))
    assert sorted(taken) == [0, 1, 2, 3, 4]
    assert await ours.decide("disks", "a", first_free, seconds=-1) == 0
    assert await ours.decide("disks", "b", first_free, 600) == 0
    assert await theirs.decide("ports", "f", first_free, 600) == 0
    await ours.decide("ports", "a", lambda held: None, 600)
    assert await ours.decide("ports", "f", first_free, 600) == taken[0]


async def test_a_store_is_not_migrated_under_a_live_worker_of_any_installation(url):
    database = Database(url)

    def as_version_2_left_it(connection):
        schema.upgrade(connection, to="2")
        connection.execute(sql.text("INSERT INTO wakeline_workers VALUES ('a', 'b', '{}', 1e12)"))

    await database.run(as_version_2_left_it)
    with pytest.raises(EarlierWorkers, match="a of b"):
        await database.migrate()
    assert await database.run(schema.version_of) == "2"

    await database.run(lambda c: c.execute(sql.text("UPDATE wakeline_workers SET expires = 1")))
    await database.migrate()
    assert await database.run(schema.version_of) == schema.CURRENT
    database.close()


async def test_no_statement_needs_a_later_sqlite_than_debian_11_has(database):
    said = []
    sql.event.listen(database._engine, "before_cursor_execute", lambda *x: said.append(x[2]))
    leases = Leases(database, "ours")
    await leases.join("dead", 0)
    await leases.join("alive", 60)
    assert len(await leases.claim("alive", "things", [range(1), range(1, 2)])) == 2
    assert (await leases.heartbeat("alive", Standing(), 60)).expired == ["dead"]
    assert said and not any("RETURNING" in each for each in said)


def test_a_sqlite_that_is_too_old_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(SetupError, match=r"the store needs 3\.24"):
        Database(f"sqlite:///{tmp_path}/store.db")


async def test_a_wrong_password_is_not_repeated(postgres):
    with pytest.raises(StoreUnavailable, match="refuses our credentials") as raised:
        await Database(postgres.url().replace(postgres.password, "hunter2")).migrate()
    assert "hunter2" not in str(raised.value)
