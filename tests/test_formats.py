"""Each stored format's fixture opens. Those of exports and the store open in their own tests."""

import hashlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from examples.replicator import replicator
from tests.support.releases_controller import shelves
from wakeline import testing
from wakeline.controllers.vm import VirtualMachine, hosts_file
from wakeline.drivers import registry
from wakeline.drivers.protocol import Owner, Size
from wakeline.events import envelope
from wakeline.replay import files
from wakeline_drivers.docker import containers

FIXTURES = Path(__file__).with_name("fixtures")
OWNER = Owner("wakeline", "0b1c2d3e-cluster", "shop", "web", "d79cb965-5804-4457-b1d2-95e9c3b3c231")
MADE = (OWNER, "created", Size(1000, 128 * 2**20), "first")


def facts(server):
    return server.owner, server.state, server.size, server.revision


def test_a_container_of_version_1():
    details = json.loads((FIXTURES / "container-1.json").read_text())
    assert facts(containers.as_server(details)) == MADE


def described(fixture):
    """On libvirt's own mock, which keeps a domain's metadata as the real thing does."""
    import libvirt

    from wakeline_drivers.libvirt.definitions import Machine
    from wakeline_drivers.libvirt.host import Host

    link = libvirt.open("test:///default")
    domain = link.defineXML((FIXTURES / fixture).read_text())
    try:
        return Host(link, Machine("absent", None, None, None, None)).describe(domain)
    finally:
        domain.undefine()


def test_a_domain_of_version_1(libvirtd):
    assert facts(described("domain-1.xml")) == MADE
    server = described("domain-1-snapshots.xml")
    assert (facts(server), server.disk, server.max_size) == (MADE, 2**30, Size(2000, 2**28))
    assert (server.snapshots, server.restored_by) == (["one"], "token")


def test_an_ending_and_a_saved_definition_of_version_1(libvirtd):
    from wakeline_drivers.libvirt import endings, saved_definitions

    content = (FIXTURES / "domain-1-ending.xml").read_bytes()
    name = f"{OWNER.server_name}.domain-{hashlib.sha256(content).hexdigest()[:12]}.xml"
    pool = SimpleNamespace(
        names=lambda prefix: [name] * name.startswith(prefix),
        modified=lambda name: 0,
        length=lambda name: len(content),
        read=lambda name, start, length: [content],
    )
    root = saved_definitions.load(pool, OWNER.server_name)
    assert endings.stored(root, "2026-12-31T09:00:00+00:00") == endings.SHUT_DOWN


async def test_a_fake_server_of_version_1(tmp_path):
    shutil.copy(FIXTURES / "fake-server-1.json", tmp_path / f"{OWNER.server_name}.json")
    assert facts(await registry.make("fake", {"folder": tmp_path}).find(OWNER)) == MADE


def test_a_hosts_file_of_version_1():
    read = hosts_file.read(FIXTURES / "hosts-1.yaml")
    assert (read.hosts["box"].capacity.size, read.hosts["box"].cordoned) == (
        Size(32000, 2**37),
        True,
    )
    assert read.limits.host_ports == (31000, 32000)
    read = hosts_file.read(FIXTURES / "hosts-1-images.yaml")
    assert read.catalogue["debian-12"].reference.startswith("@sha256:9f86d081")
    assert read.limits.snapshots == 3


def test_each_state_of_a_v1alpha1_vm():
    records = [record for _, record in files.read(FIXTURES / "incident-1.jsonl")]
    vms = [VirtualMachine.model_validate(r["object"]) for r in records if r["record"] == "event"]
    assert {"Creating", "Active", "Failed", "Terminating"} <= {vm.status.phase for vm in vms}


@pytest.mark.parametrize("version", [1, 2])
def test_a_log_of_each_version_in_nats(site_on_each_nats, version):
    site, text = site_on_each_nats, (FIXTURES / f"stream-{version}.json").read_text()
    log = json.loads(text.replace("INSTALLATION", site.name))

    async def restore(jetstream, stream):
        await jetstream.add_stream(**log["config"])
        for subject, file in log["messages"].items():
            await jetstream.publish(subject, (FIXTURES / file).read_bytes())

    site.jetstream(restore)
    assert "created, uid" in site.command("history", "vm/test-vm")


def test_a_large_record_of_the_journal_of_version_2(tmp_path):
    record = envelope.unpack((FIXTURES / "journal-2.msgpack").read_bytes())
    with files.writing(tmp_path / "log", as_text=False) as write:
        write(record)
    assert testing.replay(tmp_path / "log", replicator) == 1
    assert envelope.unpack(packed := envelope.pack_compactly(record)) == record
    assert len(packed) < len(envelope.pack(record)) / 5


def test_a_record_of_the_journal_of_version_3(tmp_path):
    record = envelope.unpack((FIXTURES / "journal-3.msgpack").read_bytes())
    with files.writing(tmp_path / "log", as_text=False) as write:
        write(record)
    assert testing.replay(tmp_path / "log", shelves) == 1
