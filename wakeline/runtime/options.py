"""What a manager is told. Each field is the command line's option of that name, with its default.

Times are in seconds, and sizes in bytes. The command line imports this, so it must stay light.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from wakeline.errors import SetupError

if TYPE_CHECKING:
    from wakeline.events.log import LogSettings

EMBEDDED = "embedded"
"""In the place of a URL, the NATS that `wakeline run --nats embedded` has started."""
WORKER_LEASE = 5
WATCHER_LEASE = 8
"""The defaults are also the least: a shorter lease would not outlast one slow request."""
_LONGEST_LEASE = 3600
LABEL_RULE = "use up to 63 lower-case letters, digits and hyphens"


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """Which clusters to serve: `--kubeconfig`, and `--context`."""

    kubeconfig: str | None = None
    contexts: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class NatsOptions:
    """How to reach NATS, and how the log is created."""

    urls: str | Sequence[str] = field(default="nats://127.0.0.1:4222", repr=False)
    """`--nats`."""
    nats_credentials: Path | None = None
    nats_ca: Path | None = None
    nats_cert: Path | None = None
    nats_key: Path | None = None
    nats_replicas: int = 1
    installation: str = "wakeline"
    log_max_bytes: int | None = None

    def __post_init__(self) -> None:
        if not is_label(self.installation):
            raise SetupError(f"{self.installation!r} cannot name an installation: {LABEL_RULE}")
        _require_positive(self, "nats_replicas", "log_max_bytes")


@dataclass(frozen=True, kw_only=True)
class WatcherOptions:
    """What the watcher follows, and how the watchers elect a leader."""

    selector: str = ""
    watch_timeout: float = 30
    relist_every: float = 3600
    retention: float = 86400
    leader_elect: bool = True
    lease_lock_name: str | None = None
    lease_lock_namespace: str | None = None
    holder_identity: str | None = None
    leader_elect_lease_duration: float = WATCHER_LEASE

    def __post_init__(self) -> None:
        _require_positive(self, "watch_timeout", "relist_every", "retention")
        _require_lease(self, "leader_elect_lease_duration", WATCHER_LEASE)


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """The store, the concurrency and the journal of a worker."""

    store: str | None = field(default=None, repr=False)
    concurrency: int = 16
    reconcile_timeout: float = 60
    shutdown_grace: float = 20
    journal: bool = True
    journal_max_bytes: int | None = None
    journal_max_age: float | None = None
    lease_duration: float = WORKER_LEASE

    def __post_init__(self) -> None:
        _require_positive(self, "concurrency", "reconcile_timeout", "shutdown_grace")
        _require_positive(self, "journal_max_bytes", "journal_max_age")
        _require_lease(self, "lease_duration", WORKER_LEASE)


@dataclass(frozen=True, kw_only=True)
class WebhookOptions:
    """Where a worker serves webhooks, and with which certificate."""

    webhook_listen: tuple[str | None, int] = ("127.0.0.1", 9443)
    webhook_cert: Path | None = None
    webhook_key: Path | None = None
    webhook_ca: Path | None = None
    webhook_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        is_half = bool(self.webhook_cert) != bool(self.webhook_key)
        if is_half or (self.webhook_ca and not self.webhook_cert):
            raise SetupError("a certificate in files needs both --webhook-cert and --webhook-key")


@dataclass(frozen=True, kw_only=True)
class VmOptions:
    """The hosts of the VirtualMachine controller."""

    vm_driver: str = "docker"
    hosts: Path | None = None
    default_image: str = "nginx:stable"
    max_orphans: int = 10
    orphan_grace: float = 60
    fake_dir: Path | None = None
    fake_delay: float = 0
    fake_failure_rate: float = 0
    fake_record: Path | None = None

    def __post_init__(self) -> None:
        _require_positive(self, "orphan_grace")


def log_settings(nats: NatsOptions) -> "LogSettings":
    from wakeline.events.connection import NatsAddress
    from wakeline.events.log import LogSettings

    listed = _embedded_address(nats.installation) if is_embedded(nats) else _listed(nats)
    urls = tuple(url.strip() for url in listed.split(",") if url.strip())
    address = NatsAddress(urls, nats.nats_credentials, nats.nats_ca, nats.nats_cert, nats.nats_key)
    return LogSettings(address, nats.installation, nats.nats_replicas, nats.log_max_bytes)


def is_embedded(nats: NatsOptions) -> bool:
    return _listed(nats).strip() == EMBEDDED


def embedded_address_file(installation: str) -> Path:
    return state_folder() / EMBEDDED / installation / "url"


def _listed(nats: NatsOptions) -> str:
    return nats.urls if isinstance(nats.urls, str) else ",".join(nats.urls)


def _embedded_address(installation: str) -> str:
    try:
        return embedded_address_file(installation).read_text()
    except OSError:
        raise SetupError(
            f"the installation {installation} has no embedded NATS here: "
            "start `wakeline run --nats embedded`, or check --installation"
        ) from None


def lease_name(given: str | None, installation: str) -> str:
    return given or f"{installation}-watcher"


def store_address(given: str | None) -> str:
    return given or f"sqlite:///{state_folder() / 'store.db'}"


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "wakeline"


def is_label(text: str) -> bool:
    """Whether it is a name that is safe in subjects, container names and Kubernetes alike."""
    return re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text) is not None


def _require_positive(options: object, *names: str) -> None:
    for name in names:
        value = getattr(options, name)
        if not (value is None or (isinstance(value, int | float) and value > 0)):
            owner = type(options).__name__
            raise SetupError(f"{owner}({name}=...) takes a number above zero, not {value!r}")


def _require_lease(options: object, name: str, least: float) -> None:
    value = getattr(options, name)
    if not (isinstance(value, int | float) and least <= value <= _LONGEST_LEASE):
        flag = name.replace("_", "-")
        raise SetupError(f"--{flag} takes from {least} to {_LONGEST_LEASE} seconds, not {value!r}")
