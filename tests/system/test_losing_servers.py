"""Only the API server is irreplaceable: the log and the store can be lost, or go back in time."""

from contextlib import suppress

import pytest
from nats.errors import Error as NatsError

from tests.support.backups import copy_of, put_back, restore_cluster
from tests.support.servers import Nats, Postgres, nats_cluster
from tests.support.versions import NATS_VERSIONS
from tests.support.waiting import until
from wakeline.localstack import certificates


@pytest.fixture
def nats(own, tmp_path, nats_version):
    return own(lambda: Nats(tmp_path / "nats", version=nats_version))


def populate(site):
    processes = [site.start(role) for role in ("watch", "reconcile", "reconcile")]
    for name in ("kept", "edited", "deleted"):
        site.vms.create(name)
    for name in ("kept", "edited", "deleted"):
        site.vms.active(name)
    return processes


def change_things(site):
    site.vms.edit("edited", resource={"cpu": 2})
    site.vms.delete("deleted")
    site.vms.create("new")


def assert_converges(site):
    """No server was made twice or removed wrongly, and changes flow again."""
    site.vms.gone("deleted")
    site.vms.edit("kept", resource={"cpu": 3})
    ids = {site.vms.active(name)["status"]["server"]["id"] for name in ("kept", "edited", "new")}
    assert {server["id"] for server in site.servers()} == ids
    assert sorted(server["size"]["millicores"] for server in site.servers()) == [1000, 2000, 3000]
    assert sum("made" in call for call in site.calls("create", "end")) == 4
    uids = {vm["metadata"]["uid"] for vm in site.vms.all()}
    until(lambda: {row["uid"] for row in site.rows() if "sweep" not in row["uid"]} <= uids)


@pytest.mark.parametrize(
    ("lost", "nats_version"),
    [*(("log", each) for each in NATS_VERSIONS), ("store", None), ("log and store", None)],
)
def test_a_wiped_server_is_rebuilt_under_running_processes(new_site, nats, lost):
    populate(site := new_site(nats_url=nats.url))
    if "log" in lost:
        nats.kill()
    change_things(site)
    if "store" in lost:
        for file in site.folder.glob("store.db*"):
            file.unlink()
    if "log" in lost:
        put_back(nats, None)
    assert_converges(site)


def test_a_log_restored_from_an_older_copy_is_relisted_and_marked(new_site, nats):
    populate(site := new_site(nats_url=nats.url))
    copy = copy_of(nats)
    change_things(site)
    site.vms.gone("deleted")
    site.vms.active("new")
    put_back(nats, copy)
    assert_converges(site)
    until(lambda: site.history("deleted")[-1]["inferred"])
    assert "may have lost messages" in site.gaps()[-1]


@pytest.mark.parametrize("fate", ["restored", "emptied"])
def test_postgres_can_be_restored_or_emptied(site, own, fate):
    postgres = own(Postgres, "discard")
    site.store_url = postgres.url()
    populate(site)
    copy = copy_of(postgres)
    change_things(site)
    site.vms.gone("deleted")
    if fate == "restored":
        put_back(postgres, copy)
    else:
        postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert_converges(site)


def test_rows_are_written_again_when_postgres_loses_them_and_keeps_the_leases(site, own):
    """As after a failover to a replica that was a moment behind."""

    def stored():
        return {row["uid"] for row in site.rows() if "sweep" not in row["uid"]}

    def existing():
        return {vm["metadata"]["uid"] for vm in site.vms.all()}

    postgres = own(Postgres, "discard")
    site.store_url = postgres.url()
    populate(site)
    until(lambda: stored() == existing())
    postgres.execute("CREATE TABLE earlier AS TABLE wakeline_objects")
    change_things(site)
    site.vms.gone("deleted")
    until(lambda: stored() == existing())
    postgres.execute("DELETE FROM wakeline_objects; INSERT INTO wakeline_objects TABLE earlier")
    others = "pid <> pg_backend_pid() AND backend_type = 'client backend'"
    postgres.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
    until(lambda: stored() == existing())


def test_a_cluster_restored_from_an_older_copy_is_followed_back(lone_site):
    populate(site := lone_site)
    copy = copy_of(site.plane.etcd, site.plane.api)
    site.vms.create("forgotten")
    for number in range(200):
        site.vms.edit("kept", {"labels": {"n": str(number)}})
    site.vms.active("forgotten")
    restore_cluster(site.plane, copy)

    until(lambda: site.history("forgotten")[-1]["inferred"])
    site.vms.edit("kept", resource={"cpu": 2})
    site.vms.active("kept")
    assert "labels" not in site.history("kept")[-1]["object"]["metadata"]
    assert site.calls("remove") == []  # The orphan is the sweeper's, after its grace.


def test_a_stream_deleted_under_load_is_made_again(site_on_each_nats):
    populate(site := site_on_each_nats)
    for number in range(60):
        site.vms.edit("edited", {"labels": {"n": str(number)}})
        if number == 30:
            site.jetstream(lambda jetstream, stream: jetstream.delete_stream(stream))
    change_things(site)
    assert_converges(site)


def test_deleted_consumers_are_made_again(site_on_each_nats):
    site = site_on_each_nats

    async def of_vms(jetstream, stream):
        found = await jetstream.consumers_info(stream)
        return {x.name for x in found if ".VirtualMachine~" in x.config.filter_subject}

    async def delete_them(jetstream, stream):
        names = await of_vms(jetstream, stream)
        return {name for name in names if await jetstream.delete_consumer(stream, name)}

    site.start("run")
    site.vms.create("first")
    site.vms.active("first")
    until(lambda: len(site.jetstream(of_vms)) == 32)
    deleted = site.jetstream(delete_them)
    assert len(deleted) == 32

    site.vms.create("second")
    site.vms.active("second")
    until(lambda: len(site.jetstream(of_vms) - deleted) == 32)


@pytest.mark.parametrize("nats_version", [None])
def test_reconnecting_never_gives_up(new_site, nats, tcp_proxy):
    """More tries than the client library's own budget of 60, by way of many addresses."""
    way = tcp_proxy(nats.port)
    site = new_site(nats_url=",".join([nats.url.replace(f":{nats.port}", f":{way.port}")] * 20))
    processes = populate(site)
    nats.kill()
    change_things(site)
    for process in processes:
        process.not_ready_because("nats: cannot connect")
    until(lambda: len(way.connections) > 3 * 80)
    nats.start()
    assert_converges(site)


def test_a_replicated_log_outlives_its_leading_server(new_site, own, tmp_path, nats_version):
    servers = [own(lambda each=each: each) for each in nats_cluster(tmp_path, version=nats_version)]
    site = new_site(nats_url=",".join(server.url for server in servers))
    site.start("run", "--nats-replicas=3")
    site.vms.create("before")
    site.vms.active("before")

    def leader_of_three():
        """A copy that is behind cannot take over, whatever a client does."""
        with suppress(NatsError):
            info = site.jetstream(lambda jetstream, stream: jetstream.stream_info(stream))
            copies = [each.current and not each.lag for each in info.cluster.replicas or ()]
            return copies == [True, True] and info.cluster.leader

    servers[int(until(leader_of_three).removeprefix("n"))].kill()
    site.vms.create("after")
    until(lambda: site.vms.status("after")["phase"] == "Active", within=150)


def test_nats_with_tls_and_client_certificates(new_site, own, tmp_path):
    certificate, key = map(str, certificates.ensure(tmp_path, "nats"))
    tls = {"cert_file": certificate, "key_file": key, "ca_file": certificate, "verify": True}
    site = new_site(nats_url=own(lambda: Nats(tmp_path / "nats", {"tls": tls})).url)
    flags = [f"--nats-ca={certificate}", f"--nats-cert={certificate}", f"--nats-key={key}"]
    site.start("watch").not_ready_because("TLS failed")
    wrong = site.start("watch", *flags, WAKELINE_NATS=site.nats_url.replace("@", "x@"))
    wrong.not_ready_because("refuses our credentials")
    site.start("run", *flags)
    site.vms.create("vm")
    site.vms.active("vm")


def test_asking_for_tls_never_yields_plain_text(site, tmp_path):
    authority = certificates.ensure(tmp_path, "nats").certificate
    site.start("watch", f"--nats-ca={authority}").not_ready_because("TLS failed")
