"""Where a server's program can be had without root. Each source leaves it in `home/bin`."""

import asyncio
import hashlib
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_SILENCE = 30


class Source(Protocol):
    def fetch(self, home: Path) -> None: ...


@dataclass(frozen=True)
class CondaForge:
    package: str

    def __str__(self) -> str:
        return "conda-forge"

    def fetch(self, home: Path) -> None:
        asyncio.run(self._install(home))

    async def _install(self, home: Path) -> None:
        from rattler import Gateway, VirtualPackage, install, solve

        shown = sys.stderr.isatty()
        gateway = Gateway(cache_dir=home.parent / "repodata", show_progress=shown)
        machine = VirtualPackage.detect()
        records = await solve(
            ["conda-forge"], [self.package], gateway=gateway, virtual_packages=machine
        )
        await install(records, home, cache_dir=home.parent / "packages", show_progress=shown)


@dataclass(frozen=True)
class Apt:
    """Unpacks packages, and installs nothing."""

    packages: tuple[str, ...]
    suite: str | None = None
    """One of Debian's, from the mirror that this system uses. `None` is the system's own."""

    def __str__(self) -> str:
        return f"Debian {self.suite}" if self.suite else "apt"

    def fetch(self, home: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            apt = self._apt_for_suite(scratch) if self.suite else ["apt-get"]
            _run(*apt, "download", *self.packages, folder=scratch)
            for package in scratch.glob("*.deb"):
                _run("dpkg", "-x", str(package), "root", folder=scratch)
            (home / "bin").mkdir(exist_ok=True)
            for program in scratch.glob("root/usr/*bin/*"):
                if program.is_file():
                    shutil.copy(program, home / "bin")

    def _apt_for_suite(self, scratch: Path) -> list[str]:
        """With lists of its own, so that the system's stay as they are."""
        asked = ["indextargets", "--no-release-info", "--format=$(REPO_URI)"]
        mirrors = _run("apt-get", *asked, folder=scratch).split()
        mirror = next((each for each in mirrors if each.endswith("/debian/")), None)
        if mirror is None:
            raise LookupError("this system uses no Debian mirror")
        line = f"deb [signed-by={_DEBIAN_KEYRING} target=Packages] {mirror} {self.suite} main\n"
        (scratch / "sources.list").write_text(line)
        for folder in ("lists/partial", "cache", "parts"):
            (scratch / folder).mkdir(parents=True)
        options = {
            "Dir::Etc::SourceList": scratch / "sources.list",
            "Dir::Etc::SourceParts": scratch / "parts",
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": "/dev/null",
            "Dir::Cache": scratch / "cache",
        }
        apt = ["apt-get", *(f"--option={name}={value}" for name, value in options.items())]
        _run(*apt, "update", folder=scratch)
        return apt


@dataclass(frozen=True)
class Release:
    """A build by the program's own makers. `{arch}` in an address is Go's name for the CPU."""

    file: str
    """The program itself, or a .tar.gz that holds it."""
    checksums: str
    """A file that has its SHA-256."""

    def __str__(self) -> str:
        return "its project's releases"

    def fetch(self, home: Path) -> None:
        arch = _ARCHITECTURES.get(platform.machine(), platform.machine())
        address = self.file.format(arch=arch)
        published = b"".join(_downloaded(self.checksums.format(arch=arch))).decode().split()
        with tempfile.TemporaryDirectory() as scratch:
            download = Path(scratch, address.rpartition("/")[2])
            with download.open("w+b") as file:
                file.writelines(_downloaded(address))
                file.seek(0)
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if digest not in published:
                raise ValueError(f"{download.name} does not match its published checksum")
            _unpack_programs(download, home / "bin")


def _downloaded(address: str) -> Iterator[bytes]:
    import requests  # Slow, and only a first start needs it.

    with requests.get(address, stream=True, timeout=_SILENCE) as response:
        response.raise_for_status()
        yield from response.iter_content(2**18)


def _unpack_programs(download: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if not download.name.endswith(".tar.gz"):
        Path(shutil.copy(download, folder)).chmod(0o755)
        return
    with tarfile.open(download) as archive:
        for member in archive:
            if member.isfile() and member.mode & 0o100 and (data := archive.extractfile(member)):
                program = folder / Path(member.name).name
                program.write_bytes(data.read())
                program.chmod(0o755)


def _run(*command: str, folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
    return done.stdout
