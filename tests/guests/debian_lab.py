"""Creating a Debian guest as the manual does, and logging in to it."""

import subprocess
from contextlib import suppress

import yaml

from tests.guests.manual import MANIFEST
from tests.support.debian_guest import ROOT_AT
from tests.support.lab import SLOW, Lab
from tests.support.waiting import until

USER_DATA = """#cloud-config
write_files:
  - {path: /etc/greeting, content: "written by cloud-init, ünïcode & <all>"}
"""
_SSH = ["-F", "/dev/null", "-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oIdentityAgent=none"]
_SSH += ["-oUserKnownHostsFile=/dev/null", "-oStrictHostKeyChecking=no", "-oConnectTimeout=60"]


class DebianLab(Lab):
    def __init__(self, site, hosts, mirror):
        entries = {name: host.entry() for name, host in hosts.items()}
        super().__init__(site, entries, images={"debian-12": mirror.entry})
        self.hosts, self.mirror, self.key = hosts, mirror, site.folder / "key"
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", self.key], check=True)
        (user_data := site.folder / "user-data").write_text(USER_DATA)
        parts = [f"--from-file=userData={user_data}", f"--from-file=sshKeys={self.key}.pub"]
        self.kubectl("create", "secret", "generic", "login", *parts)

    def kubectl(self, *words, **options):
        return self.site.kube.kubectl(f"--namespace={self.site.name}", *words, **options)

    def apply(self, name, **spec):
        """The manual's manifest, with these fields."""
        spec = MANIFEST["spec"] | {"readiness": {"agent": True, "port": 22}} | spec
        manifest = MANIFEST | {"metadata": {"name": name}, "spec": spec}
        self.kubectl("apply", "-f-", input=yaml.safe_dump(manifest))

    @property
    def ssh_command(self):
        return ["ssh", *_SSH, "-i", str(self.key)]

    def ssh(self, vm, command, **options):
        """From the VM's host, whose network it is on."""
        status = until(lambda: self._with_address(vm), within=SLOW)
        ssh = [*self.ssh_command, f"debian@{status['server']['addresses'][0]}", command]
        return self.hosts[status["host"]].run(*ssh, timeout=SLOW, **options).strip()

    def accepts_logins(self, vm):
        """The agent answers earlier in a boot than sshd does."""
        with suppress(AssertionError):
            return self.ssh(vm, "echo yes")

    def boot_id(self, vm):
        return self.ssh(vm, "cat /proc/sys/kernel/random/boot_id")

    def only_guest(self, vm):
        """Returns its host, which must be the only one with any trace of it."""
        found = self.settled(vm)
        for name, host in self.hosts.items():
            is_home = name == found["status"]["host"]
            assert [each.isActive() for each in host.domains(found)] == [True] * is_home
            assert bool(host.files(found)) == is_home
        return found["status"]["host"]

    def note_in_newest_snapshot(self, vm):
        """Read from the volume itself, which spares a restore and a boot."""
        found, raw = self.settled(vm), self.site.folder / "snapshot.raw"
        files = self.hosts[found["status"]["host"]].files(found)
        volume = max((x for x in files if "snapshot" in x.name), key=lambda x: x.stat().st_mtime)
        subprocess.run(["qemu-img", "convert", "-fqcow2", "-Oraw", volume, raw], check=True)
        read = ["debugfs", "-R", "cat /home/debian/note", f"{raw}?offset={ROOT_AT}"]
        return subprocess.check_output(read, text=True, stderr=subprocess.DEVNULL).strip()

    def _with_address(self, vm):
        status = self.site.vms.status(vm)
        return status["server"].get("addresses") and status
