"""A Debian disk image, made from Debian's packages and laid out as its cloud images are.

It boots by BIOS and by UEFI. Its file systems are made from folders, so no disk is ever mounted.
"""

import fcntl
import hashlib
import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from tests.support.libvirtd import CACHE
from wakeline.errors import SetupError

SUITE = "bookworm"
PACKAGES = [
    *("linux-image-cloud-amd64", "grub-pc-bin", "grub-efi-amd64-bin"),
    *("systemd-sysv", "udev", "dbus", "netplan.io", "iproute2", "isc-dhcp-client"),
    *("cloud-init", "cloud-guest-utils", "e2fsprogs", "fdisk", "sudo"),
    *("openssh-server", "qemu-guest-agent"),
]
PROGRAMS = ("mmdebstrap", "mke2fs", "mkfs.vfat", "mcopy", "sfdisk", "qemu-img", "unshare")

MIB, SECTOR = 2**20, 512
BIOS_AT, EFI_AT, ROOT_AT, END = 1 * MIB, 4 * MIB, 68 * MIB, 2048 * MIB
ROOT_BYTES = END - ROOT_AT - MIB

# The root is the first partition by number and the last on the disk, so that it can grow.
PARTITIONS = f"""label: gpt
disk1: start={ROOT_AT // SECTOR}, size={ROOT_BYTES // SECTOR}, type=linux
disk14: start={BIOS_AT // SECTOR}, size=3MiB, type=21686148-6449-6E6F-744E-656564454649
disk15: start={EFI_AT // SECTOR}, size=64MiB, type=uefi
"""
FILES = {
    "etc/fstab": "LABEL=root / ext4 rw,discard,errors=remount-ro 0 1\n",
    "etc/default/locale": "LANG=C.UTF-8\n",
    "etc/hostname": "localhost\n",
    "etc/machine-id": "",
    "etc/resolv.conf": "",
    "etc/cloud/cloud.cfg.d/90_datasources.cfg": "datasource_list: [NoCloud]\n",
    "boot/grub/grub.cfg": """
        serial --speed=115200
        insmod all_video
        loadfont /usr/share/grub/unicode.pf2
        terminal_output gfxterm serial
        set timeout=0
        menuentry Debian {
            linux /vmlinuz root=LABEL=root ro console=tty0 console=ttyS0,115200
            initrd /initrd.img
        }
    """,
}
_GRUB_PREFIX = "(hd0,gpt1)/boot/grub"


def image(more_packages=(), suite=SUITE):
    """The path of a qcow2 file. It is built again only if this file or the arguments change."""
    recipe = Path(__file__).read_bytes() + repr((suite, sorted(more_packages))).encode()
    file = CACHE / f"debian-{hashlib.sha256(recipe).hexdigest()[:12]}.qcow2"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "debian.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            _require_programs()
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                _build(Path(work), suite, [*PACKAGES, *more_packages]).rename(file)
    return file


def _require_programs():
    if os.geteuid() != 0:
        raise SetupError("building the Debian guest needs root")
    if missing := [each for each in PROGRAMS if not shutil.which(each)]:
        raise SetupError(f"building the Debian guest needs {', '.join(missing)}")


def _build(work, suite, packages):
    root, disk = work / "root", work / "disk"
    wanted = ["--variant=minbase", f"--include={','.join(packages)}"]
    # It mounts /proc and /dev for the packages' scripts, so it gets mounts of its own.
    _run("unshare", "--mount", "mmdebstrap", *wanted, suite, root)
    _configure(root)
    with disk.open("wb") as empty:
        empty.truncate(END)
    _run("sfdisk", disk.name, cwd=work, input=PARTITIONS.encode())
    _install_bios_loader(root, disk)
    _install_uefi_loader(root, disk)
    place = ["-E", f"offset={ROOT_AT}", disk, f"{ROOT_BYTES // 1024}k"]
    _run("mke2fs", "-t", "ext4", "-L", "root", "-d", root, *place)
    _run("qemu-img", "convert", "-O", "qcow2", disk, work / "disk.qcow2")
    return work / "disk.qcow2"


def _configure(root):
    for path, content in FILES.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).unlink(missing_ok=True)
        (root / path).write_text(content)
    for key in root.glob("etc/ssh/ssh_host_*"):  # cloud-init makes each guest's own.
        key.unlink()
    _run("chroot", root, "systemctl", "enable", "systemd-networkd")


def _grub_image(root, platform, *modules):
    shutil.copytree(root / "usr/lib/grub" / platform, root / "boot/grub" / platform)
    command = ["grub-mkimage", f"--format={platform}", f"--prefix={_GRUB_PREFIX}"]
    output = f"boot/grub/{platform}/core.img"
    _run("chroot", root, *command, f"--output=/{output}", "part_gpt", "ext2", *modules)
    return (root / output).read_bytes()


def _install_bios_loader(root, disk):
    """As grub-install does, which needs a device. Each stage is told the sector of the next."""
    first = bytearray((root / "usr/lib/grub/i386-pc/boot.img").read_bytes()[:440])
    core = bytearray(_grub_image(root, "i386-pc", "biosdisk"))
    struct.pack_into("<Q", first, 0x5C, BIOS_AT // SECTOR)
    struct.pack_into("<Q", core, 0x1F4, BIOS_AT // SECTOR + 1)
    with disk.open("r+b") as file:
        file.write(first)
        file.seek(BIOS_AT)
        file.write(core)


def _install_uefi_loader(root, disk):
    (folder := disk.with_name("EFI") / "BOOT").mkdir(parents=True)
    (folder / "BOOTX64.EFI").write_bytes(_grub_image(root, "x86_64-efi"))
    _run("mkfs.vfat", "-F16", f"--offset={EFI_AT // SECTOR}", disk, (ROOT_AT - EFI_AT) // 1024)
    _run("mcopy", "-s", "-i", f"{disk}@@{EFI_AT}", folder.parent, "::")


def _run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    if done.returncode:
        raise SetupError(f"{command[0]} failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout
