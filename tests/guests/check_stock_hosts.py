"""Two Debian machines, set up as the manual says, with AppArmor on. Each is itself a guest."""

import shlex
import shutil
from contextlib import closing

import pytest

from tests.guests.manual import SET_UP
from tests.support.image_server import ImageServer
from tests.support.lab import SLOW, Lab
from tests.support.libvirtd import BASE, CMDLINE, build_small_guest
from tests.support.waiting import until

NAMES = ("metal-1", "metal-2")
BOOT = "/var/lib/libvirt/boot"


@pytest.fixture
def machines(lab, host_image):
    """Their addresses. Root on each can log in to the other."""
    site = lab.site
    shutil.copy(host_image, lab.hosts["a"].pool / "host.qcow2")
    lab.set("b", cordoned=True)
    site.start("run")
    for name in NAMES:
        lab.apply(name, image="host.qcow2", resource={"cpu": 1, "memory": "2Gi"})
    addresses = {name: lab.settled(name)["status"]["server"]["addresses"][0] for name in NAMES}
    (boot := site.folder / "boot").mkdir()
    build_small_guest(boot)
    for name in NAMES:
        lab.ssh(name, f"bash -ec {shlex.quote(SET_UP)}")
        files = {f"{BOOT}/{each}": boot / each for each in ("vmlinuz", "initrd")}
        for path, file in (files | {"/root/.ssh/id_ed25519": lab.key}).items():
            with file.open("rb") as content:
                lab.ssh(name, f"sudo install -Dm600 /dev/stdin {path}", stdin=content)
        others = " ".join(addresses.values())
        lab.ssh(name, f"ssh-keyscan -T60 -ted25519 {others} | sudo tee /root/.ssh/known_hosts")
    return addresses


def test_a_guest_is_confined_snapshotted_and_moved_over_ssh(lab, machines, new_site, tmp_path):
    (ssh := tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shlex.join(lab.ssh_command)} "$@"\n')
    ssh.chmod(0o700)
    hosts = {}
    for name, address in machines.items():
        uri = f"qemu+ssh://debian@{address}/system"
        options = {
            "uri": f"{uri}?command={ssh}",
            "migration_uri": uri,
            "migration_address": address,
            "migration_plain_text": True,
        }
        options |= {"kernel": f"{BOOT}/vmlinuz", "initrd": f"{BOOT}/initrd", "cmdline": CMDLINE}
        hosts[name] = {"driver": "libvirt", "options": options}
    (base := tmp_path / "base.img").write_bytes(BASE)
    site = new_site(folder=tmp_path / "inner")

    def has_booted(times):
        until(lambda: site.outcome("logs", "vm/web").stdout.count("\nready") == times, within=SLOW)

    def runs_confined_on(name):
        return "libvirt-" in lab.ssh(name, "ps -o label= -C qemu-system-x86_64 | grep enforce")

    with closing(ImageServer(base)) as mirror:
        inner = Lab(site, hosts, images={"small": mirror.entry})
        site.start("run")
        site.vms.create("web", image="small", resource={"cpu": 1, "memory": "128Mi"})
        has_booted(1)
    source = inner.settled("web")["status"]["host"]
    assert runs_confined_on(source)
    snapshot = inner.succeeds(inner.snapshots, "web")
    inner.succeeds(inner.restores, "web", snapshotName=snapshot)
    has_booted(2)
    inner.succeeds(inner.migrations, "web")
    target = inner.settled("web")["status"]["host"]
    assert target != source and runs_confined_on(target)
    inner.succeeds(inner.restores, "web", snapshotName=snapshot)
    has_booted(3)
    assert site.command("logs", "vm/web").count("disk says written") == 2
    for name in NAMES:
        denied = [x for x in lab.ssh(name, "sudo dmesg").splitlines() if "DENIED" in x]
        assert not [each for each in denied if "wl-" in each], denied
