"""A Debian cloud image, used as a user would. `make test-guests` runs it."""

import secrets

import pytest

from tests.support.lab import SLOW
from tests.support.waiting import until

MEMORY = "awk '/MemTotal/ {print int($2 / 1024)}' /proc/meminfo"
DISK = "lsblk --bytes --nodeps --noheadings --output SIZE /dev/vda"
ROOT = "df --block-size=1M --output=size / | tail -1"


def test_a_guest_is_logged_in_to_snapshotted_restored_and_drained(lab):
    site = lab.site
    worker = site.start("run")
    lab.apply("web")
    lab.kubectl("wait", "--for=condition=Ready", f"--timeout={SLOW}s", "vm/web")
    assert lab.only_guest("web") == "a"
    assert lab.ssh("web", "cat /etc/greeting") == "written by cloud-init, ünïcode & <all>"
    assert lab.ssh("web", "hostname") == "web"
    assert lab.ssh("web", "cloud-init status --wait").endswith("status: done")
    assert int(lab.ssh("web", ROOT)) > 9500
    assert "Cloud-init" in site.command("logs", "vm/web")

    lab.ssh("web", "echo before > note")  # With no sync: freezing must flush it.
    snapshot = lab.succeeds(lab.snapshots, "web")
    assert lab.snapshots.status(snapshot)["frozen"]
    assert snapshot in lab.kubectl("get", "vmsnapshots")
    lab.ssh("web", "echo after > note; sync")
    lab.succeeds(lab.restores, "web", snapshotName=snapshot)
    lab.only_guest("web")
    assert lab.ssh("web", "cat note") == "before"

    boot, word = lab.boot_id("web"), secrets.token_hex()
    lab.ssh("web", f"echo {word} > note")
    lab.set("a", cordoned=True)
    assert f"1 of 1 VMs in the namespace {site.name} have left a" in site.command("drain", "a")
    assert lab.only_guest("web") == "b"
    assert lab.boot_id("web") == boot
    assert lab.ssh("web", "sync; sudo sysctl -q vm.drop_caches=3; cat note") == word
    assert "Cloud-init" in site.command("logs", "vm/web")

    # The snapshot has moved with it, and needs no base image.
    lab.succeeds(lab.restores, "web", snapshotName=snapshot)
    until(lambda: site.vms.status("web")["server"].get("addresses"), within=SLOW)
    until(lambda: site.vms.status("web").get("reason") == "waiting for port 22", within=SLOW)
    site.vms.edit("web", readiness={"port": None})  # The worker has no way into b's network.
    lab.only_guest("web")
    until(lambda: lab.accepts_logins("web"), within=SLOW)
    assert lab.ssh("web", "cat note") == "before"
    assert lab.mirror.asked_from == [0]

    vm = site.vms.get("web")
    lab.snapshots.delete(snapshot)
    site.vms.delete("web")
    until(lambda: site.vms.get("web") is None, within=SLOW)
    assert not any(host.files(vm) or host.domains(vm) for host in lab.hosts.values())
    site.replays_clean()
    recorded = (site.folder / "log.jsonl").read_text() + worker.output
    assert lab.mirror.password not in recorded and "written by" not in recorded


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
def test_a_guest_is_resized_and_moved_without_a_restart(lab, firmware):
    site = lab.site
    site.start("run")
    lab.apply("web", firmware=firmware, maxResource={"cpu": 2, "memory": "4Gi"})
    lab.settled("web")
    assert ("efi" in lab.ssh("web", "ls /sys/firmware").split()) == (firmware == "uefi")
    boot, memory = lab.boot_id("web"), int(lab.ssh("web", MEMORY))

    site.vms.edit("web", resource={"cpu": 2, "memory": "1536Mi"}, disk="12Gi")
    assert [each["type"] for each in lab.settled("web")["status"]["conditions"]] == ["Ready"]
    until(lambda: lab.ssh("web", f"nproc; {MEMORY}").split() == ["2", str(memory + 512)])
    assert int(lab.ssh("web", DISK)) == 12 * 2**30

    assert "moved from a to b" in site.command("migrate", "vm/web")
    assert lab.only_guest("web") == "b"
    assert lab.ssh("web", f"nproc; {MEMORY}").split() == ["2", str(memory + 512)]
    site.vms.edit("web", resource={"cpu": 1, "memory": "1280Mi"})
    until(lambda: lab.ssh("web", f"nproc; {MEMORY}").split() == ["2", str(memory + 256)])
    assert lab.settled("web")["status"]["conditions"][-1]["type"] == "RestartRequired"
    assert "moved from b to a" in site.command("migrate", "vm/web")
    assert lab.boot_id("web") == boot

    site.vms.edit("web", restartedAt="now")
    lab.settled("web")
    assert lab.boot_id("web") != boot
    assert int(lab.ssh("web", ROOT)) > 11500
    memory = int(lab.ssh("web", MEMORY))
    site.vms.edit("web", resource={"cpu": 2, "memory": "1536Mi"})
    until(lambda: lab.ssh("web", f"nproc; {MEMORY}").split() == ["2", str(memory + 256)])


def test_a_frozen_backup_gives_a_clone_and_rolls_the_guest_back(lab):
    (store := lab.site.folder / "backups").mkdir()
    lab.configuration["backups"] = {"folder": str(store)}
    lab.save()
    lab.site.start("run")
    lab.disks.create("files", size="1Gi")
    lab.apply("web", disks=[{"name": "data", "diskName": "files"}])
    lab.only_guest("web")
    mount = "sudo mount /dev/disk/by-id/virtio-data /mnt"
    lab.ssh("web", f"sudo mkfs.ext4 -q /dev/disk/by-id/virtio-data && {mount}")
    # With no sync: freezing must flush it.
    lab.ssh("web", "echo before | sudo tee note /mnt/note")
    backup = lab.succeeds(lab.backups, "web")
    assert lab.backups.status(backup)["frozen"]

    lab.ssh("web", "echo after | sudo tee note /mnt/note; sync")
    lab.succeeds(lab.restores, "web", backupName=backup)
    lab.only_guest("web")
    assert lab.ssh("web", f"{mount} && cat note /mnt/note").split() == ["before"] * 2

    lab.set("b", cordoned=True)  # So that both ask one DHCP server.
    lab.site.command("backups", "restore", f"{lab.site.name}/web", "--as=clone")
    lab.only_guest("clone")
    found = lab.ssh("clone", f"{mount} && hostname && cat note /mnt/note")
    assert found.split() == ["clone", "before", "before"]
    assert lab.ssh("web", "hostname") == "web"
    web, clone = (lab.site.vms.status(x)["server"]["addresses"] for x in ("web", "clone"))
    assert not set(web) & set(clone)
    lab.site.replays_clean()
