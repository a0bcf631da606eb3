"""Real Linux guests on a real libvirt daemon, under emulation."""

import os
import signal
from pathlib import Path

import pytest
import yaml

from tests.support.waiting import until
from wakeline.drivers import registry
from wakeline.drivers.protocol import Blueprint, Owner, Size

GUEST = {"image": "base.img", "resource": {"cpu": 1, "memory": "128Mi"}}


@pytest.fixture
def start(site, libvirtd):
    def start(**options):
        hosts = {"hosts": {"lab": {"driver": "libvirt", "options": libvirtd.options(**options)}}}
        (file := site.folder / "hosts.yaml").write_text(yaml.safe_dump(hosts))
        return site.start("run", f"--hosts={file}")

    return start


def with_user_data(site, name, user_data, **spec):
    data = {"userData": user_data, "sshKeys": "ssh-ed25519 AAAAexample me\n"}
    site.kube.create(
        site.objects("v1", "Secret").path, {"metadata": {"name": name}, "stringData": data}
    )
    return site.vms.create(name, **GUEST | {"cloudInit": {"secretName": name}} | spec)


def boots(libvirtd, vm, times):
    until(lambda: libvirtd.serial_log(vm).count("\nready") == times, within=120)
    return libvirtd.serial_log(vm).rpartition("booted ")[2]


def test_a_guest_boots_is_stopped_started_resized_and_leaves_nothing(site, libvirtd, start):
    process, marker = start(), "#cloud-config <&> marker-90b1c2d3"
    vm = with_user_data(site, "guest", marker, disk="1Gi", resource={"cpu": 2, "memory": "192Mi"})
    told = boots(libvirtd, vm, 1)
    assert f"cpus=2 mib=192 disk={2**30}" in told and "disk says base..." in told
    assert marker in told and '["ssh-ed25519 AAAAexample me"]' in told
    assert until(lambda: site.vms.status("guest")["server"].get("usage", {}).get("memory")) < 100
    process.stop()
    site.command("log", "export", log := site.folder / "log.jsonl")
    assert "marker-" not in log.read_text() + process.output and "redacted" in log.read_text()
    assert "diverged" not in site.command("replay", log)

    start()
    site.vms.edit("guest", runPolicy="Stopped")
    until(lambda: site.vms.status("guest")["server"]["state"] == "stopped")
    assert "goodbye" in libvirtd.serial_log(vm)
    site.vms.edit("guest", runPolicy="Always")
    assert "disk says written" in boots(libvirtd, vm, 2)

    site.vms.edit("guest", resource={"cpu": 1, "memory": "160Mi"})
    assert site.vms.active("guest")["status"]["conditions"][-1]["type"] == "RestartRequired"
    site.vms.edit("guest", restartedAt="now")
    assert "cpus=1 mib=160" in boots(libvirtd, vm, 3)
    assert len(site.vms.active("guest")["status"]["conditions"]) == 1

    site.vms.edit("guest", disk="1Ki", allowReplace=True)
    assert "below the image's" in site.vms.reaches("guest", phase="Failed")["status"]["reason"]
    assert "disk says written" in libvirtd.serial_log(vm)

    site.vms.delete("guest")
    site.vms.gone("guest")
    assert not [each for each in libvirtd.link.listAllDomains() if site.name in each.name()]
    assert not list(libvirtd.pool.glob(f"*{site.name}*"))
    assert (libvirtd.pool / "base.img").read_bytes() == libvirtd.base


@pytest.mark.thorough
def test_a_shutdown_a_crash_and_a_deaf_guest_are_told_apart(site, libvirtd, start):
    start(stop_grace=2)
    with_user_data(site, "tidy", "power-off", runPolicy="OnFailure")
    deaf = with_user_data(site, "deaf", "deaf", runPolicy="OnFailure")
    site.vms.reaches(
        "tidy", phase="Stopped", reason="the server shut down, and spec.runPolicy is OnFailure"
    )
    boots(libvirtd, deaf, 1)
    [pid_file] = (libvirtd.folder / "run").rglob(f"*{deaf['metadata']['uid']}.pid")
    os.kill(int(Path(pid_file).read_text()), signal.SIGKILL)
    boots(libvirtd, deaf, 2)
    until(lambda: "the server crashed" in [notice["message"] for notice in site.notices()])

    site.vms.edit("deaf", runPolicy="Stopped")
    until(lambda: site.vms.status("deaf")["server"]["state"] == "stopped")
    assert "goodbye" not in libvirtd.serial_log(deaf)
    for name in ("tidy", "deaf"):
        site.vms.delete(name)
        site.vms.gone(name)


def test_a_tenant_gets_no_other_disk_and_no_other_namespaces_secret(site, libvirtd, start):
    start()
    uid = site.vms.create("victim", **GUEST, runPolicy="Stopped")["metadata"]["uid"]
    site.vms.reaches("victim", phase="Stopped")
    site.kube.call("POST", "/api/v1/namespaces/default/secrets", {"metadata": {"name": "theirs"}})
    wishes = {
        "no such base image": {"image": next(libvirtd.pool.glob(f"*{uid}.qcow2")).name},
        "has no such base": {"image": "pool/base.img"},
        "has no Secret theirs": {"cloudInit": {"secretName": "theirs"}},
        "cannot do spec.command": {"command": ["id"]},
        "below the image's": {"disk": "1Ki"},
    }
    for number, (complaint, wish) in enumerate(wishes.items()):
        site.vms.create(f"vm-{number}", **GUEST | wish)
        assert complaint in site.vms.reaches(f"vm-{number}")["status"]["reason"]


async def test_a_guest_on_a_network_shows_its_addresses(libvirtd):
    """On libvirt's own mock: an unprivileged daemon can have no network."""
    import libvirt

    from wakeline_drivers.libvirt import definitions, trees

    owner, link = Owner("test", "cluster", "ns", "<web>", "uid"), libvirt.open("test:///default")
    machine = definitions.Machine("default-pool", "default", None, None, None)
    platform = definitions.Platform("test", "x86_64", "/pool", "/logs")
    blueprint = Blueprint("base.img", None, {}, Size(1000, 2**27), "r")
    root = definitions.new(owner.server_name, blueprint, machine, platform)
    notes = {"owner": vars(owner), "size": vars(blueprint.size), "revision": "r"}
    definitions.set_notes(root, notes)
    link.defineXML(trees.text(root)).create()
    server = await registry.make("libvirt", {"uri": "test:///default"}).find(owner)
    assert server.addresses[0].startswith("192.168.122.")
