"""Several workers and several watchers."""

import asyncio
import itertools
import os
import signal
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.teams import CHORE, candidates, even, leading, lease, running, start_workers
from tests.support.waiting import eventually, until
from wakeline._internal.objects.buckets import bucket_of, partition_of
from wakeline._internal.objects.identity import Key
from wakeline._internal.support.health import Health
from wakeline_watcher.election import Candidacy, Election


def assert_no_overlap(site):
    for name in {entry["name"] for entry in site.diary()}:
        edges = [entry["edge"] for entry in site.diary(name)]
        assert edges == ["begin", "end"] * (len(edges) // 2), name


def test_scaling_under_load_loses_nothing_and_overlaps_nothing(shared_site):
    site, values = shared_site, itertools.count(1)
    keys = (Key("default", "test.example.com", "Chore", site.name, f"c{n}") for n in range(500))
    # One in each partition, so that every worker has work, whichever partitions it gets.
    names = list({partition_of(bucket_of(key)): key.name for key in keys}.values())
    workers = start_workers(site, 1)
    for name in names:
        site.chores.create(name)
    until(site.diary)

    def edit_until_shared_by(team):
        def edit():
            value = next(values)
            for name in names:
                site.chores.edit(name, value=value)
            held = [worker.partitions for worker in team]
            return held == [32 // len(team)] * len(team) and value

        return until(edit)

    workers += [site.start("reconcile", CHORE) for _ in range(3)]
    edit_until_shared_by(workers)
    edit_until_shared_by(workers)
    kept = {row["token"] for row in site.rows("leases") if f"-{workers[3].pid}-" in row["holder"]}
    for worker in workers[:2]:
        worker.send(signal.SIGTERM)
    last = edit_until_shared_by(workers[2:])
    for name in names:
        site.chores.reaches(name, done=last)
    assert_no_overlap(site)
    assert len({entry["pid"] for entry in site.diary()}) > 2
    assert len(kept) == 8 and kept <= {row["token"] for row in site.rows("leases")}


def test_a_join_and_a_leave_each_move_one_share_and_no_other_partition(site):
    def tokens():
        return {row["token"] for row in site.rows("leases")}

    workers = start_workers(site, 3)
    before = tokens()
    even([*workers, newcomer := site.start("reconcile", CHORE)])
    assert len((joined := tokens()) - before) == 8
    workers.pop().stop()
    even([*workers, newcomer])
    assert len(tokens() - joined) == 8


def test_a_hot_key_and_a_slow_key_delay_no_other(site):
    workers, go = start_workers(site, 4), site.folder / "go"
    site.chores.create("slow", waitFor=str(go))
    holder = running(site, workers, "slow")
    site.chores.create("hot")
    for value in range(1, 101):
        for name in ("hot", "slow"):
            site.chores.edit(name, value=value)
    even([*workers, site.start("reconcile", CHORE)])
    for number in range(40):
        site.chores.create(f"other-{number}")
    for number in range(40):
        site.chores.reaches(f"other-{number}", done=0)
    site.chores.reaches("hot", done=100)
    assert [entry["pid"] for entry in site.diary("slow")] == [holder.pid]
    go.touch()
    site.chores.reaches("slow", done=100)
    assert_no_overlap(site)


def test_a_flood_in_one_namespace_does_not_starve_another(lone_site):
    site, go = lone_site, lone_site.folder / "go"
    site.environment["WAKELINE_NAMESPACE"] = None
    process = site.start("run", CHORE, "--concurrency=1")
    for number in range(500):
        site.chores.create(f"flood-{number}", waitFor=str(go))
    (quiet := site.chores_in("quiet")).create("single")
    until(lambda: process.metric("wakeline_queue_depth") == 500)
    go.touch()
    quiet.reaches("single", done=0)
    assert [entry["name"] for entry in site.diary(edge="begin")].index("single") <= 2


def test_retries_move_with_their_partition(shared_site):
    site = shared_site
    workers = start_workers(site, 2)
    site.chores.create("a", fail="not yet")
    until(lambda: any(row["attempts"] >= 2 for row in site.rows()))
    workers.remove(holder := running(site, workers, "a"))
    holder.kill()
    [row] = site.rows()
    workers[0].says("not yet")
    assert (
        f"attempt={row['attempts'] + 1}" in workers[0].output.partition("not yet")[2].split("\n")[0]
    )


def test_a_timer_moves_with_its_partition_and_fires_once(site):
    workers, due = start_workers(site, 3), datetime.now(UTC) + timedelta(seconds=3)
    site.chores.create("a", due=due.isoformat())
    [row] = until(site.rows)
    [holder] = (
        x["holder"] for x in site.rows("leases") if 0 <= row["bucket"] - x["first_bucket"] < 32
    )
    next(worker for worker in workers if f"-{worker.pid}-" in holder).stop()
    site.chores.reaches("a", done=0)
    assert [entry["time"] >= due.timestamp() for entry in site.diary("a", "begin")] == [True]


def test_a_timer_that_was_set_by_a_wrong_clock_is_set_again(site):
    (clock := site.folder / "clock").touch()
    os.utime(clock, (0, -3600))
    site.start("run", CHORE, TEST_PRELUDE="tests.soak.prelude", SOAK_CLOCK=clock)
    site.chores.create("a", due=datetime.now(UTC).isoformat())
    until(site.rows)
    assert site.diary() == []
    os.utime(clock, (0, 0))
    site.chores.reaches("a", done=0)


def test_a_paused_holder_does_nothing_when_it_wakes(postgres_site):
    site, never = postgres_site, postgres_site.folder / "go"
    workers = start_workers(site, 2)
    site.chores.create("a", waitFor=str(never))
    (holder := running(site, workers, "a")).send(signal.SIGSTOP)
    never.touch()
    site.chores.reaches("a", done=0)
    rows = until(site.rows)

    holder.send(signal.SIGCONT)
    holder.says("our leases have run out")
    even(workers)
    assert [entry["edge"] for entry in site.diary("a") if entry["pid"] == holder.pid] == ["begin"]
    assert site.rows() == rows


def test_a_holder_cut_off_from_the_store_stops_by_its_own_clock(postgres_site, postgres, tcp_proxy):
    site, way = postgres_site, tcp_proxy(postgres.port)
    through = site.store_url.replace(str(postgres.port), str(way.port))
    [worker] = start_workers(site, 1, f"--store={through}")
    way.cut = True
    until(lambda: worker.partitions == 0)
    worker.not_ready_because("store")
    site.chores.create("a")
    until(site.history)
    assert site.diary() == [] and postgres.password not in worker.output
    way.cut = False
    site.chores.reaches("a", done=0)


def test_a_worker_cut_off_from_nats_yields_its_share(site, nats_server, tcp_proxy):
    [healthy], way = start_workers(site, 1), tcp_proxy(nats_server.port)
    through = site.nats_url.replace(f":{nats_server.port}", f":{way.port}")
    workers = even([healthy, site.start("reconcile", CHORE, WAKELINE_NATS=through)])
    way.cut = True
    until(lambda: healthy.partitions == 32)
    way.cut = False
    even(workers)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_standby_watcher_takes_over_and_misses_nothing(site, ending):
    first, _ = candidates(site, "first", "second", flags=["--leader-elect"])
    site.vms.create("before")
    until(site.history)
    first.send(ending)
    until(lambda: first.exit_code is not None)
    assert ending == signal.SIGKILL or lease(site).get("holderIdentity") != "first"
    site.vms.create("after")
    until(lambda: site.changes() == [("add", "before"), ("add", "after")])
    assert (lease(site)["holderIdentity"], len(site.gaps())) == ("second", 1)


async def test_a_new_leader_is_not_ready_before_its_watches_can_say_otherwise(site):
    health, stop = Health(), asyncio.Event()

    async def lead():
        assert list(health.problems) == ["election"]
        await eventually(lambda: not health.problems)
        stop.set()

    async with site.plane.connect() as cluster:
        await Election(cluster, Candidacy(site.name, "lock", "me"), health).run(lead, stop)


def test_a_leader_that_cannot_renew_steps_down_even_under_a_shared_name(site, tcp_proxy):
    way = tcp_proxy(site.plane.api.port)
    through = site.kubeconfig(f"https://127.0.0.1:{way.port}")
    first, second = candidates(site, "same", "same", flags=[through])
    way.cut = True
    until(lambda: leading(second))
    assert not leading(first)
    way.cut = False
    site.vms.create("a")
    until(lambda: site.changes() == [("add", "a")])
    assert not leading(first.ready())
