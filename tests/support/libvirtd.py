"""An unprivileged libvirt daemon, with a pool, a base image and a small real Linux to boot."""

import fcntl
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.cache import USER_CACHE
from wakeline.errors import SetupError
from wakeline.localstack.child import Child

CACHE = USER_CACHE / "wakeline/guest"
MODULES = "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk"
MODULES += " virtio_balloon button evdev cdrom isofs"
PANIC_MODULES = "pvpanic pvpanic-mmio"
BASE = b"base..." + bytes(2**20 - 7)
CMDLINE = "console=ttyS0 quiet panic=-1"

# It says what it finds, then does what its user data asks.
INIT = f"""#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /seed; /bin/busybox --install -s /bin
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
exec >/dev/ttyS0 2>&1
for module in {MODULES}; do insmod /modules/$module.ko 2>/dev/null; done
mount -t iso9660 -o ro /dev/vdb /seed
memory=$(dmesg | sed -n 's|.*Memory: [0-9]*K/\\([0-9]*\\)K.*|\\1|p')
echo "booted cpus=$(nproc) mib=$(((memory + 1023) / 1024)) disk=$(blockdev --getsize64 /dev/vda)"
echo "disk says $(head -c 7 /dev/vda)"; printf written | dd of=/dev/vda conv=fsync 2>/dev/null
for name in $(ls /sys/block | grep 'vd[c-z]'); do
    echo "$(cat /sys/block/$name/serial) has '$(head -c 7 /dev/$name | tr -d '\\0')'"
    printf written | dd of=/dev/$name conv=fsync 2>/dev/null
done
records() {{ dd if=$1 bs=4k skip=1 count=4k 2>/dev/null | tr -d '\\0' | grep '^record'; }}
write_records() {{
    for disk in /dev/vda $(ls /dev/vdc 2>/dev/null); do
        n=$(records $disk | awk '$2 != NR {{ exit }} {{ n = NR }} END {{ print n + 0 }}')
        echo "$disk has $n records"
    done
    while [ $((n += 1)) -le 4000 ]; do
        for disk in /dev/vda $(ls /dev/vdc 2>/dev/null); do
            echo "record $n" | dd of=$disk bs=4k seek=$n conv=fsync 2>/dev/null
        done
        echo "synced $n"; sleep 0.2
    done
}}
grep -q writer /seed/user-data && write_records &
cat /seed/user-data /seed/meta-data; echo; echo ready
grep -q power-off /seed/user-data && poweroff -f
grep -q shell /seed/user-data && sh </dev/ttyS0 &
grep -q pvpanic /seed/user-data && for x in {PANIC_MODULES}; do insmod /modules/$x.ko; done
grep -q panic /seed/user-data && echo 0 >/proc/sys/kernel/panic && echo c >/proc/sysrq-trigger
grep -q fill /seed/user-data && yes | dd of=/dev/vda bs=1k seek=9 count=8k conv=fsync && echo filled
grep -q deaf /seed/user-data && while true; do sleep 100; done
button=$(grep -l 'Power Button' /sys/class/input/event*/device/name | cut -d/ -f5)
dd if=/dev/input/$button bs=24 count=1 >/dev/null 2>&1
echo goodbye; poweroff -f
"""


class Libvirtd(Child):
    def __init__(self):
        if platform.machine() != "x86_64" or not importlib.util.find_spec("libvirt"):
            raise SetupError("the test guest needs x86_64, and the [libvirt] extra")
        daemon = shutil.which("libvirtd", path=f"{os.environ['PATH']}:/usr/sbin")
        if not (daemon and all(map(shutil.which, ("qemu-system-x86_64", "busybox", "cpio")))):
            raise SetupError("libvirtd, QEMU, busybox or cpio is not installed")
        self.folder = home = Path(tempfile.mkdtemp(prefix="wl-virt-"))
        for part in ("run", "cache", "pool", "config/libvirt"):
            (home / part).mkdir(parents=True)
        settings = 'stdio_handler="file"\nsecurity_driver="none"\nmax_core=0\n'
        (home / "config/libvirt/qemu.conf").write_text(settings)
        self.pool, self.base = home / "pool", BASE
        (self.pool / "base.img").write_bytes(self.base)
        build_small_guest(home)
        user = []
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "nobody:nogroup", home], check=True)
            user = [
                "setpriv",
                "--reuid=nobody",
                "--regid=nogroup",
                "--clear-groups",
                "--pdeathsig=keep",
            ]
        places = {
            f"XDG_{name}": str(home / part)
            for name, part in (
                ("RUNTIME_DIR", "run"),
                ("CONFIG_HOME", "config"),
                ("CACHE_HOME", "cache"),
            )
        }
        environment = places | {"PATH": "/usr/sbin:/usr/bin", "HOME": str(home)}
        socket = home / "run/libvirt/libvirt-sock"
        self.uri = f"qemu+unix:///session?socket={socket}"
        super().__init__(
            "libvirtd",
            [*user, daemon],
            home / "log",
            environment=environment,
            is_ready=socket.exists,
        )

    def start(self, within=90):
        import libvirt

        super().start(within)
        self.link = libvirt.open(self.uri)
        target = f"<target><path>{self.pool}</path></target>"
        self.link.storagePoolCreateXML(f"<pool type='dir'><name>images</name>{target}</pool>")
        self.link.getCapabilities()  # The first time is slow.

    def options(self, **more):
        boot = {"kernel": str(self.folder / "vmlinuz"), "initrd": str(self.folder / "initrd")}
        boot["cmdline"] = CMDLINE
        return {"uri": self.uri, "pool": "images", "network": None} | boot | more

    def serial_log(self, vm):
        files = list(self.pool.glob(f"*{vm['metadata']['uid']}.serial.log"))
        return files[0].read_text(errors="replace") if files else ""

    def discard(self):
        with suppress(Exception):
            for domain in self.link.listAllDomains():
                if domain.isActive():
                    domain.destroy()
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


def build_small_guest(home):
    kernel, root = _debian_kernel(), home / "initramfs"
    shutil.copy(next(kernel.glob("boot/vmlinuz-*")), home / "vmlinuz")
    for part in ("bin", "modules"):
        (root / part).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "bin")
    for module in kernel.rglob("*.ko"):
        if module.stem in f"{MODULES} {PANIC_MODULES}".split():
            shutil.copy(module, root / "modules")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc > ../initrd", shell=True, cwd=root, check=True)


def _debian_kernel():
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (CACHE / "complete").exists():
            try:
                depends = subprocess.check_output(
                    ["apt-cache", "depends", "linux-image-cloud-amd64"], text=True
                )
                package = re.search(r"Depends: (\S+)", depends)[1]
                subprocess.run(
                    ["apt-get", "download", package], cwd=CACHE, check=True, capture_output=True
                )
                subprocess.run(
                    ["dpkg", "-x", next(CACHE.glob("*.deb")), CACHE / "kernel"], check=True
                )
            except (OSError, TypeError, subprocess.CalledProcessError):
                raise SetupError("the test guest needs Debian's cloud kernel, from apt") from None
            (CACHE / "complete").touch()
    return CACHE / "kernel"
