"""Finding the servers' programs: on PATH, else in the user's cache, else by fetching them."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from wakeline.errors import SetupError

_PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server 1.34.*",
    "kube-controller-manager": "kubernetes-server 1.34.*",
    "kubectl": "kubernetes-client 1.34.*",
    "nats-server": "nats-server >=2.9.10",
}


def locate(program: str, package: str | None = None) -> Path:
    """`package` is the conda-forge package of a program that is not one of the stack's."""
    # Debian keeps servers in sbin, which is not on a user's PATH.
    if found := shutil.which(program) or shutil.which(program, path="/usr/local/sbin:/usr/sbin"):
        return Path(found)
    return fetched(program, package)


def fetched(program: str, package: str | None = None) -> Path:
    package = package or _PACKAGES[program]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wakeline"
    home = cache / package.split()[0]
    try:
        home.mkdir(parents=True, exist_ok=True)
        with (home / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ((home / ".complete").exists() and (home / "bin" / program).exists()):
                _fetch(program, package, home)
                (home / ".complete").touch()
    except OSError as error:
        raise SetupError(f"cannot use {home}: {error.strerror}; set XDG_CACHE_HOME") from None
    return home / "bin" / program


def _fetch(program: str, package: str, home: Path) -> None:
    print(f"Fetching {program} into {home}", file=sys.stderr, flush=True)
    try:
        asyncio.run(_from_conda_forge(package, home))
    except Exception as error:  # Its errors share no base class.
        if program == "nats-server" and _from_debian(program, home):
            return
        cause = str(error).strip().partition("\n")[0]
        raise SetupError(
            f"{program} is not on PATH, and conda-forge did not provide it ({cause}). Install it "
            "with your package manager or from its project's releases, and put it on PATH"
        ) from None


async def _from_conda_forge(package: str, home: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    shown = sys.stderr.isatty()
    gateway = Gateway(cache_dir=home.parent / "repodata", show_progress=shown)
    records = await solve(
        ["conda-forge"], [package], gateway=gateway, virtual_packages=VirtualPackage.detect()
    )
    await install(records, home, cache_dir=home.parent / "packages", show_progress=shown)


def _from_debian(program: str, home: Path) -> bool:
    """Unpacks the package, which needs no root."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            subprocess.run(["apt-get", "download", program], cwd=scratch, capture_output=True)
            package = next(Path(scratch).glob("*.deb"))
            subprocess.run(["dpkg", "-x", package, scratch], check=True)
            (home / "bin").mkdir(exist_ok=True)
            shutil.copy(next(Path(scratch).glob(f"usr/*bin/{program}")), home / "bin")
        except (OSError, StopIteration, subprocess.CalledProcessError):
            return False
    return True
