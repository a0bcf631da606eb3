"""System libvirt daemons, each as on a machine of its own: its own network, files and processes.

They are configured as Debian installs them, but for what a machine without systemd cannot do.
Nothing leads out of their networks.
"""

import importlib.util
import os
import platform
import secrets
import shutil
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

from tests.support.libvirtd import BASE, CMDLINE, build_small_guest
from tests.support.waiting import until
from wakeline.errors import SetupError
from wakeline.localstack.child import Child

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PROGRAMS = ("libvirtd", "virtlogd", "qemu-system-x86_64", "dnsmasq", "iptables", "ip", "unshare")
DEFAULT_POOL = "/var/lib/libvirt/images"

_QEMU_USER = 64055
_SETTINGS = 'security_driver="none"\ncgroup_controllers=[]\nnamespaces=[]\nmax_core=0\n'
_BOOT = """
    set -e
    cd "$1"
    hostname "$2"
    ip link set lo up
    mount -t overlay -o lowerdir=/etc,upperdir=etc,workdir=work none /etc
    mount --bind libvirt /etc/libvirt  # The machine's own may define networks and pools.
    mount --bind var /var
    mount --bind run /run
    if [ -e /dev/kvm ]; then mount --bind no-kvm /dev/kvm; fi
    virtlogd --daemon
    while true; do libvirtd || sleep 1; done
"""
# Not the usual range, which a guest that is a host itself needs for its own guests.
_NETWORK = """
    <network>
      <name>default</name>
      <forward mode='nat'/>
      <bridge name='virbr0' stp='off'/>
      <ip address='192.168.150.1' netmask='255.255.255.0'>
        <dhcp><range start='192.168.150.2' end='192.168.150.254'/></dhcp>
      </ip>
    </network>
"""


class Hypervisor(Child):
    def __init__(self, name, *, pool=DEFAULT_POOL, shares_our_network=False):
        """Only a test that has left the machine's network may share its own."""
        _require_programs()
        self.folder = home = Path(tempfile.mkdtemp(prefix="wl-"))
        self.pool, self._pool_inside = home / pool.lstrip("/"), pool
        self.logs = home / "var/log/libvirt/wakeline"
        self.address, self.link = None, None
        _install(name, home, self.pool)
        socket = home / "run/libvirt/libvirt-sock"
        self.uri = f"qemu+unix:///system?socket={socket}"
        # All that it starts ends with it, since they have a PID namespace of their own.
        command = ["unshare", "--mount", "--uts", "--pid", "--mount-proc", "--kill-child"]
        command += [] if shares_our_network else ["--net"]
        command += ["sh", "-c", _BOOT, "-", home, name]
        super().__init__(
            name, command, home / "log", environment={"PATH": PATH}, is_ready=socket.exists
        )

    def start(self, within=90):
        import libvirt

        super().start(within)
        self.link = libvirt.open(self.uri)
        target = f"<target><path>{self._pool_inside}</path></target>"
        self.link.storagePoolCreateXML(f"<pool type='dir'><name>default</name>{target}</pool>")
        self.link.networkCreateXML(_NETWORK)
        self.link.getCapabilities()  # The first time is slow.

    def signal_all(self, number):
        """Its daemon and its guests. SIGSTOP is as if the machine had lost its network."""
        namespace = Path(f"/proc/{self.pid}/ns/pid_for_children").readlink()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (process / "ns/pid").readlink() == namespace:
                    os.kill(int(process.name), number)

    def restart_daemon(self):
        """Its guests run on."""
        import libvirt

        def reconnected():
            with suppress(libvirt.libvirtError):
                self.link = libvirt.open(self.uri)
                return pid_file.read_text() != before

        before = (pid_file := self.folder / "run/libvirtd.pid").read_text()
        namespace = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        subprocess.run(["nsenter", namespace, "sh", "-c", f"kill -9 {int(before)}"], check=True)
        until(reconnected)

    def entry(self, **options):
        """For the hosts file."""
        usual = {"uri": self.uri, "migration_address": self.address, "migration_plain_text": True}
        return {"driver": "libvirt", "options": usual | options}

    def small_entry(self, **options):
        """One whose VMs are the busybox guest, on the image base.img. That boots in seconds."""
        if not (boot := self.folder / "var/boot").exists():
            boot.mkdir()
            build_small_guest(boot)
            (self.pool / "base.img").write_bytes(BASE)
        files = {"kernel": "/var/boot/vmlinuz", "initrd": "/var/boot/initrd"}
        return self.entry(**files, cmdline=CMDLINE, **options)

    def serial_log(self, vm):
        files = [each for each in self.files(vm) if each.suffix == ".log"]
        return files[0].read_text(errors="replace") if files else ""

    def inside(self, *command):
        """A command that sees its network and its files."""
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", *map(str, command)]

    def run(self, *command, **options):
        done = subprocess.run(self.inside(*command), capture_output=True, text=True, **options)
        assert done.returncode == 0, done
        return done.stdout

    def domains(self, vm):
        return [each for each in self.link.listAllDomains() if vm["metadata"]["uid"] in each.name()]

    def files(self, vm):
        pattern = f"*{vm['metadata']['uid']}*"
        return sorted([*self.pool.glob(pattern), *self.logs.glob(pattern)])

    def discard(self):
        with suppress(Exception):
            self.link.close()
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


def connect(first, second):
    """A cable between the two, for their migrations."""
    name = f"wl{secrets.token_hex(4)}"
    ends = [name, "netns", first.pid, "type", "veth", "peer", name, "netns", second.pid]
    subprocess.run(["ip", "link", "add", *map(str, ends)], check=True)
    for number, host in enumerate((first, second), 1):
        host.address = f"192.0.2.{number}"
        host.run("ip", "address", "add", f"{host.address}/30", "dev", name)
        host.run("ip", "link", "set", name, "up")
    return name


def _require_programs():
    if os.geteuid() != 0 or platform.machine() != "x86_64":
        raise SetupError("a private system libvirt daemon needs root, on x86_64")
    if not importlib.util.find_spec("libvirt"):
        raise SetupError("the [libvirt] extra is not installed")
    if missing := [each for each in PROGRAMS if not shutil.which(each, path=PATH)]:
        raise SetupError(f"{', '.join(missing)} is not installed")


def _install(name, home, pool):
    for part in (
        "etc/libvirt",
        "libvirt",
        "work",
        "run",
        "var/tmp",
        "var/log/libvirt",
        "var/cache",
    ):
        (home / part).mkdir(parents=True)
    pool.mkdir(parents=True)
    for link in ("var/run", "var/lock"):
        (home / link).symlink_to("/run")
    (home / "no-kvm").touch(mode=0)  # So that guests run under emulation on every machine.
    (home / "etc/hosts").write_text(f"127.0.0.1 localhost {name}\n")
    accounts = {
        "passwd": f"libvirt-qemu:x:{_QEMU_USER}:{_QEMU_USER}::/var/lib/libvirt:/bin/false\n",
        "group": f"libvirt-qemu:x:{_QEMU_USER}:\n",
    }
    for file, line in accounts.items():
        (home / "etc" / file).write_text(line + Path("/etc", file).read_text())
    (home / "libvirt/qemu.conf").write_text(_SETTINGS)
    # libvirt refuses to migrate between two daemons that take themselves for one host.
    daemon = f'host_uuid="{uuid.uuid4()}"\nauth_unix_rw="none"\nauth_unix_ro="none"\n'
    (home / "libvirt/libvirtd.conf").write_text(daemon)
