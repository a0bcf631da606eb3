"""Placement on several hosts."""

import re
import signal
from collections import Counter

import pytest
import yaml

from tests.support.servers import Dockerd, TlsDockerd, docker_certificates
from tests.support.waiting import until
from wakeline.localstack import certificates
from wakeline.localstack.ports import free_port


def hosts_file(site, **hosts):
    (file := site.folder / "hosts.yaml").write_text(yaml.safe_dump({"hosts": hosts}))
    return f"--hosts={file}"


def fake(site, name, cpu, **more):
    options = {"folder": str(site.folder / name)}
    return {"driver": "fake", "options": options, "capacity": {"cpu": cpu, "memory": "1Ti"}} | more


def phases(site):
    def settled():
        vms = site.vms.all()
        known = all(vm["status"].get("observedGeneration") for vm in vms)
        return known and Counter((vm["status"]["phase"], vm["status"].get("host")) for vm in vms)

    return settled()


def test_two_engines_fill_within_capacity_and_no_outage_doubles_a_vm(site, dockerd, own, postgres):
    engines, site.store_url = {"a": dockerd, "b": own(Dockerd, "discard")}, postgres.new_database()
    capacity = {"cpu": 3, "memory": "1Gi"}
    flag = hosts_file(
        site, **{n: {"options": {"url": e.url}, "capacity": capacity} for n, e in engines.items()}
    )
    site.start("watch")
    workers = [site.start("reconcile", flag) for _ in range(3)]
    until(lambda: min(worker.partitions for worker in workers) == 10)
    for number in range(8):
        site.vms.create(f"vm-{number}")
    full = {("Active", "a"): 3, ("Active", "b"): 3}
    until(lambda: phases(site) == full | {("Creating", None): 2})
    waiting = [vm for vm in site.vms.all() if "host" not in vm["status"]]
    assert waiting[0]["status"]["reason"] == "it fits on no host: a has no room; b has no room"

    def containers():
        return {each["Id"] for engine in engines.values() for each in engine.containers(site.name)}

    before, on_a = (
        containers(),
        next(vm for vm in site.vms.all() if vm["status"].get("host") == "a"),
    )
    engines["b"].send(signal.SIGSTOP)
    until(lambda: (phases(site) or {}).get(("Unknown", "b")) == 3)
    postgres.execute(
        "DROP SCHEMA public CASCADE; CREATE SCHEMA public", site.store_url.rpartition("/")[2]
    )
    site.vms.delete(on_a["metadata"]["name"])
    until(lambda: phases(site) == {("Active", "a"): 3, ("Unknown", "b"): 3, ("Creating", None): 1})
    engines["b"].send(signal.SIGCONT)
    until(lambda: phases(site) == full | {("Creating", None): 1})
    assert len(containers()) == 6 and len(containers() & before) == 5
    site.close()
    for container in dockerd.containers(site.name):
        dockerd.client.remove_container(container, force=True)


def test_an_engine_over_tls_serves_despite_the_settings_for_the_web(site, own):
    engine, stranger = own(TlsDockerd, "discard"), certificates.ensure(site.folder, "stranger")
    flag = hosts_file(site, a={"options": {"url": engine.tls_url, "cert_path": engine.cert_path}})
    no_proxy_there = f"http://127.0.0.1:{free_port()}"
    web = {"REQUESTS_CA_BUNDLE": stranger.certificate, "HTTPS_PROXY": no_proxy_there}
    process = site.start("run", flag, **web)
    site.vms.create("vm")
    site.vms.active("vm")
    engine.client.kill(engine.containers(site.name)[0]["Id"])
    process.says("exited with code 137")
    site.vms.delete("vm")
    site.vms.gone("vm")
    process.stop(60)
    assert (engine.containers(site.name), process.exit_code) == ([], 0)


def test_wrong_certificates_are_not_taken_for_a_stopped_engine(site, own):
    engine, stranger = own(TlsDockerd, "discard"), certificates.ensure(site.folder, "stranger")
    folders = {
        "none": None,
        "absent": str(site.folder / "absent"),
        "other-authority": docker_certificates(site.folder / "a", stranger, engine.keys),
        "other-key": docker_certificates(site.folder / "b", engine.keys, stranger),
    }
    hosts = {n: {"options": {"url": engine.tls_url, "cert_path": f}} for n, f in folders.items()}
    found = site.outcome("doctor", hosts_file(site, **hosts)).stdout
    for name in folders:
        assert re.search(rf"host {name}: TLS .* failed.*\n +mend: export DOCKER_TLS_VERIFY", found)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_racing_workers_never_overbook(site, request, store):
    if store == "postgres":
        site.store_url = request.getfixturevalue("postgres").new_database()
    flag = hosts_file(site, a=fake(site, "a", 7), b=fake(site, "b", 5))
    workers = [site.start("reconcile", flag) for _ in range(3)]
    for number in range(40):
        site.vms.create(f"vm-{number}")
    until(lambda: min(worker.partitions for worker in workers) == 10)
    site.start("watch")
    until(lambda: phases(site) == {("Active", "a"): 7, ("Active", "b"): 5, ("Creating", None): 28})
    assert [len(list((site.folder / host).glob("*.json"))) for host in "ab"] == [7, 5]


def test_selectors_cordons_and_growth(site):
    plain, fast = fake(site, "plain", 4), fake(site, "fast", 2, labels={"disk": "ssd"})
    site.start("run", hosts_file(site, plain=plain, fast=fast))
    site.vms.create("first", hostSelector={"disk": "ssd"})
    site.vms.reaches("first", phase="Active", host="fast")
    site.vms.edit("first", resource={"cpu": 3})
    assert site.vms.active("first")["status"]["conditions"][-1]["message"] == "fast has no room"

    hosts_file(site, plain=plain, fast=fast | {"cordoned": True})
    site.vms.create("second", hostSelector={"disk": "ssd"})
    why = "it fits on no host: fast is cordoned; plain does not match spec.hostSelector"
    site.vms.reaches("second", phase="Creating", reason=why)
    hosts_file(site, plain=plain, fast=fake(site, "fast", 4, labels={"disk": "ssd"}))
    site.vms.reaches("second", phase="Active", host="fast")
    until(lambda: len(site.vms.status("first")["conditions"]) == 1)


def test_a_vm_is_found_again_when_its_host_gets_a_name(site):
    process = site.start("run")
    site.vms.create("vm")
    server = site.vms.active("vm")["status"]["server"]["id"]
    process.stop()
    site.start("run", hosts_file(site, empty=fake(site, "empty", 9), named=fake(site, "fake", 9)))
    assert site.vms.reaches("vm", host="named")["status"]["server"]["id"] == server


@pytest.mark.parametrize(
    ("host", "complaint"),
    [
        ({"cordonned": True}, "hosts.a.cordonned"),
        ({"capacity": {"cpu": "lots", "memory": 1}}, "hosts.a.capacity.cpu"),
        ({"driver": "xen"}, "there are: docker, fake, libvirt"),
        ({"options": {"uri": "x"}}, "its options are: url"),
    ],
)
def test_a_mistake_in_the_file_is_named(site, host, complaint):
    process = site.start("reconcile", hosts_file(site, a=host))
    until(lambda: process.exit_code == 1)
    assert complaint in process.output


def test_a_file_that_breaks_shows_in_the_status_and_the_worker_stays_ready(site):
    hosts = {"a": fake(site, "a", 4)}
    process = site.start("run", hosts_file(site, **hosts)).ready()
    (site.folder / "hosts.yaml").write_text("hosts: [")
    until(lambda: site.has_problem("Hosts: keeping the hosts as they were", "is not YAML"))
    process.ready()
    hosts_file(site, **hosts)
    until(lambda: not site.has_problem("hosts: keeping"))
