"""Finding the servers' programs: on PATH, else in the user's cache, else by fetching them."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from wakeline.errors import SetupError
from wakeline.localstack.sources import Apt, CondaForge, Release, Source

_LINUX_ONLY = (
    "Wakeline fetches its servers on Linux alone: on {system}, run `docker compose up --wait` "
    "in its checkout instead"
)


def nats_release(version: str) -> Release:
    folder = f"https://github.com/nats-io/nats-server/releases/download/v{version}"
    return Release(f"{folder}/nats-server-v{version}-linux-{{arch}}.tar.gz", f"{folder}/SHA256SUMS")


def _etcd_release(version: str) -> Release:
    folder = f"https://github.com/etcd-io/etcd/releases/download/v{version}"
    return Release(f"{folder}/etcd-v{version}-linux-{{arch}}.tar.gz", f"{folder}/SHA256SUMS")


def _kubernetes(program: str, package: str) -> tuple[str, list[Source]]:
    file = f"https://dl.k8s.io/release/v1.34.3/bin/linux/{{arch}}/{program}"
    return package, [CondaForge(f"{package} 1.34.*"), Release(file, f"{file}.sha256")]


SOURCES: dict[str, tuple[str, list[Source]]] = {
    "etcd": ("etcd", [CondaForge("etcd"), _etcd_release("3.5.24")]),
    "kube-apiserver": _kubernetes("kube-apiserver", "kubernetes-server"),
    "kube-controller-manager": _kubernetes("kube-controller-manager", "kubernetes-server"),
    "kubectl": _kubernetes("kubectl", "kubernetes-client"),
    "nats-server": (
        "nats-server-newest",
        [Apt(("nats-server",), "sid"), nats_release("2.15.1"), Apt(("nats-server",))],
    ),
}
"""Each program's folder in the cache, and where to try for it, in order."""


def locate(program: str, package: str | None = None) -> Path:
    """`package` is the conda-forge package of a program that is not one of the stack's."""
    # Debian keeps servers in sbin, which is not on a user's PATH.
    if found := shutil.which(program) or shutil.which(program, path="/usr/local/sbin:/usr/sbin"):
        return Path(found)
    return fetched(program, package)


def fetched(program: str, package: str | None = None) -> Path:
    folder, sources = (package, [CondaForge(package)]) if package else SOURCES[program]
    return cached(program, folder, sources)


def cached(program: str, folder: str, sources: Sequence[Source]) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wakeline" / folder
    file, complete = home / "bin" / program, home / ".complete"
    try:
        home.mkdir(parents=True, exist_ok=True)
        with (home / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (complete.exists() and file.exists()):
                complete.unlink(missing_ok=True)
                _fetch(file, home, sources)
                complete.touch()
    except OSError as error:
        raise SetupError(f"cannot use {home}: {error.strerror}; set XDG_CACHE_HOME") from None
    return file


def _fetch(file: Path, home: Path, sources: Sequence[Source]) -> None:
    if (system := platform.system()) != "Linux":
        raise SetupError(_LINUX_ONLY.format(system="macOS" if system == "Darwin" else system))
    print(f"Fetching {file.name} into {home}", file=sys.stderr, flush=True)
    causes = []
    for source in sources:
        try:
            source.fetch(home)
            # A build may be for another C library than this system's.
            subprocess.run([file, "--help"], capture_output=True, check=True)
            return
        except Exception as error:  # The sources' errors share no base class.
            cause = str(error).strip().partition("\n")[0]
            causes.append(f"  {source}: {cause}")
    remedy = f"{file.name} could not be fetched. Install it, and put it on PATH. These were tried:"
    raise SetupError("\n".join([remedy, *causes]))
