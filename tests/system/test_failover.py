"""A process that has died is replaced at once. One that may be alive waits out its lease.

The leases here last an hour, so whatever is taken over was taken on the witnesses' word.
"""

import signal
from dataclasses import dataclass

import pytest

from tests.support.proxies import TcpProxy
from tests.support.servers import PgBouncer
from tests.support.site import Process
from tests.support.teams import CHORE, candidates, even, leading, lease, running, start_workers
from tests.support.waiting import until

FOR_AN_HOUR = "--lease-duration=1h"


def row_of(site, worker):
    return next((row for row in site.rows("workers") if f"-{worker.pid}-" in row["id"]), None)


def witness_of(site, worker):
    return (row_of(site, worker) or {}).get("witness")


def heartbeats_pass(site, worker, count=6):
    """More than it needs to find a peer dead."""
    seen = set()
    until(lambda: seen.add(row_of(site, worker)["expires"]) or len(seen) > count)


def know_each_other(site, workers):
    for worker in workers:
        until(lambda worker=worker: witness_of(site, worker))
    for worker in workers:
        heartbeats_pass(site, worker, 2)
    return workers


def edges(site, worker):
    return [entry["edge"] for entry in site.diary("a") if entry["pid"] == worker.pid]


@dataclass
class Linked:
    worker: Process
    nats: TcpProxy
    store: TcpProxy


@pytest.fixture
def pair(postgres_site, postgres, nats_server, tcp_proxy):
    """The holder of the chore `a`, whose next effect waits for the file `go`, and its peer."""
    site, team = postgres_site, []
    site.start("watch", CHORE)
    for _ in range(2):
        nats, store = tcp_proxy(nats_server.port), tcp_proxy(postgres.port)
        through = {
            "WAKELINE_NATS": site.nats_url.replace(f":{nats_server.port}", f":{nats.port}"),
            "WAKELINE_STORE": site.store_url.replace(f":{postgres.port}", f":{store.port}"),
        }
        team.append(Linked(site.start("reconcile", CHORE, FOR_AN_HOUR, **through), nats, store))
    workers = know_each_other(site, even([each.worker for each in team]))
    site.chores.create("a", waitFor=str(site.folder / "go"))
    holder = running(site, workers, "a")
    return sorted(team, key=lambda each: each.worker is not holder)


def test_a_killed_worker_is_replaced_and_a_paused_one_is_not(shared_site):
    site, go = shared_site, shared_site.folder / "go"
    workers = know_each_other(site, start_workers(site, 3, FOR_AN_HOUR))
    site.chores.create("a", waitFor=str(go))
    workers.remove(holder := running(site, workers, "a"))
    if site.store_url.startswith("postgres"):  # On SQLite, a pause can hold up the others.
        holder.send(signal.SIGSTOP)
        heartbeats_pass(site, workers[0])
        assert row_of(site, holder) and len(site.diary("a")) == 1

    holder.kill()
    go.touch()
    site.chores.reaches("a", done=0)
    even(workers)
    until(lambda: "died" in site.command("history", "chore/a"))


def test_on_sqlite_a_worker_that_loses_nats_is_not_taken_for_dead(site, nats_server, tcp_proxy):
    [peer], way = start_workers(site, 1, FOR_AN_HOUR), tcp_proxy(nats_server.port)
    through = site.nats_url.replace(f":{nats_server.port}", f":{way.port}")
    worker = site.start("reconcile", CHORE, FOR_AN_HOUR, WAKELINE_NATS=through)
    know_each_other(site, even([peer, worker]))
    before = row_of(site, worker)["id"]
    way.hang_up(tell_clients=False)
    heartbeats_pass(site, peer)
    assert row_of(site, worker)["id"] == before


@pytest.mark.parametrize("hears", [True, False])
def test_a_worker_that_loses_nats_alone_ends_its_reconcile_itself(postgres_site, pair, hears):
    site, (holder, peer) = postgres_site, pair
    holder.nats.hang_up(tell_clients=hears)
    heartbeats_pass(site, peer.worker)
    until(lambda: row_of(site, holder.worker) and not witness_of(site, holder.worker))
    heartbeats_pass(site, holder.worker, 1)
    assert edges(site, peer.worker) == []
    (site.folder / "go").touch()
    site.chores.reaches("a", done=0)
    assert (edges(site, holder.worker), edges(site, peer.worker)) == (["begin", "end"], [])


def test_a_worker_that_loses_the_store_alone_waits_and_is_not_replaced(postgres_site, pair):
    site, (holder, peer) = postgres_site, pair
    first = witness_of(site, holder.worker)
    holder.store.hang_up()
    holder.worker.not_ready_because("store")
    (site.folder / "go").touch()
    heartbeats_pass(site, peer.worker)
    assert (edges(site, holder.worker), edges(site, peer.worker)) == (["begin"], [])

    holder.store.refuses = False
    site.chores.reaches("a", done=0)
    assert edges(site, peer.worker) == []
    until(lambda: witness_of(site, holder.worker) not in (None, first))
    until(lambda: [row["state"] for row in site.rows() if row["state"]])


def test_an_effect_that_had_to_wait_is_made_even_if_the_controller_hid_the_refusal(
    postgres_site, postgres, tcp_proxy
):
    site, way, go = postgres_site, tcp_proxy(postgres.port), postgres_site.folder / "go"
    through = site.store_url.replace(f":{postgres.port}", f":{way.port}")
    [worker] = know_each_other(site, start_workers(site, 1, FOR_AN_HOUR, f"--store={through}"))
    site.chores.create("a", waitFor=str(go), afterAnError=str(go_on := site.folder / "go-on"))
    until(site.diary)
    way.hang_up()
    worker.not_ready_because("store")
    go.touch()
    site.chores.create("due-meanwhile")
    until(go_on.with_suffix(".waiting").exists)
    way.refuses = False
    site.chores.reaches("due-meanwhile", done=0)
    go_on.touch()
    site.chores.reaches("a", done=0)
    assert edges(site, worker) == ["begin", "begin", "end"]


def test_a_worker_whose_lock_alone_is_ended_takes_another(postgres_site, postgres, pair):
    site, workers = postgres_site, [each.worker for each in pair]
    leases, first = site.rows("leases"), witness_of(site, workers[0])
    database = site.store_url.rpartition("/")[2]
    postgres.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database ON oid = database"
        f" WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND datname = '{database}'"
    )
    until(lambda: witness_of(site, workers[0]) not in (None, first))
    know_each_other(site, workers)
    assert site.rows("leases") == leases
    workers[0].kill()
    even(workers[1:])


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_worker_that_loses_both_is_replaced_and_does_nothing_more(postgres_site, pair, is_paused):
    site, (holder, peer) = postgres_site, pair
    if is_paused:  # Its next effect is then due before its event loop has heard anything.
        holder.worker.send(signal.SIGSTOP)
    holder.store.hang_up()
    holder.nats.hang_up()
    until(lambda: edges(site, peer.worker))
    (site.folder / "go").touch()
    holder.worker.send(signal.SIGCONT)
    site.chores.reaches("a", done=0)
    holder.worker.not_ready_because("store", "nats")

    holder.store.refuses = holder.nats.refuses = False
    holder.worker.says("the store has forgotten this worker")
    assert (edges(site, holder.worker), edges(site, peer.worker)) == (["begin"], ["begin", "end"])


def test_a_peer_that_lost_its_own_connections_takes_nobody_for_dead(postgres_site, pair):
    """As when both servers restart, and the holder is cut off and hears nothing of it."""
    site, (holder, peer) = postgres_site, pair
    first = witness_of(site, peer.worker)
    for way in (peer.store, peer.nats):
        way.hang_up()
    for way in (holder.store, holder.nats):
        way.hang_up(tell_clients=False)
    peer.store.refuses = peer.nats.refuses = False
    until(lambda: witness_of(site, peer.worker) not in (None, first))
    heartbeats_pass(site, peer.worker)
    assert witness_of(site, holder.worker) and edges(site, peer.worker) == []


def test_after_the_store_is_emptied_a_newcomer_waits_for_a_holder_that_is_cut_off(
    postgres_site, postgres, pair
):
    site, (holder, peer) = postgres_site, pair
    holder.store.cut = True
    database = site.store_url.rpartition("/")[2]
    postgres.execute("TRUNCATE wakeline_workers, wakeline_leases", database)
    peer.worker.says("the store has forgotten this worker")
    newcomer = site.start("reconcile", CHORE)
    until(lambda: row_of(site, newcomer))
    heartbeats_pass(site, newcomer)
    assert site.rows("leases") == []


def test_behind_a_pooler_a_worker_has_no_witnesses_and_its_lease_still_ends(
    postgres_site, postgres, own
):
    site, pooler = postgres_site, own(lambda: PgBouncer(postgres))
    pooled = site.store_url.replace(f":{postgres.port}", f":{pooler.port}")
    victim, peer = start_workers(site, 2, f"--store={pooled}")
    victim.says("behind a pooler")
    assert witness_of(site, victim) is None
    victim.kill()
    even([peer])


@pytest.fixture
def watchers(site, nats_server, tcp_proxy):
    """The leader, its way to NATS, and a standby that has had an answer from it."""
    way = tcp_proxy(nats_server.port)
    through = site.nats_url.replace(f":{nats_server.port}", f":{way.port}")
    flags = ["--leader-elect-lease-duration=1h", f"--nats={through}"]
    first, second = candidates(site, "first", "second", flags=flags)
    probes_pass(site)
    return first, way, second


def probes_pass(site, count=3):
    async def overhear(jetstream, stream):
        subscription = await jetstream._nc.subscribe(f"_INBOX.{site.name}_presence.*")
        for _ in range(count):
            await subscription.next_msg(timeout=60)

    site.jetstream(overhear)


def test_a_killed_leader_is_replaced_and_a_paused_one_is_not(site, watchers):
    first, _, second = watchers
    first.send(signal.SIGSTOP)
    probes_pass(site)
    assert not leading(second) and lease(site)["leaseDurationSeconds"] == 3600
    first.kill()
    site.vms.create("a")
    until(lambda: site.changes() == [("add", "a")])
    assert lease(site)["holderIdentity"] == "second"


def test_a_leader_that_loses_nats_is_replaced_and_steps_down_once_it_is_back(site, watchers):
    first, way, second = watchers
    way.hang_up()
    until(lambda: leading(second))
    site.vms.create("a")
    until(site.history)
    way.refuses = False
    first.says("no longer leading")
    assert site.changes() == [("add", "a")]


@pytest.mark.parametrize("flag", ["--lease-duration", "--leader-elect-lease-duration"])
def test_a_lease_that_is_too_short_is_refused(site, flag):
    assert f"{flag} takes from" in site.command("run", f"{flag}=1s", check=False)
