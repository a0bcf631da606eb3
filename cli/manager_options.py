"""The options of the watcher and the workers."""

from dataclasses import dataclass
from pathlib import Path

import click

from wakeline.cli import options, values
from wakeline.cli.options import FILE, Decorator, group, option
from wakeline.runtime.options import VmOptions, WatcherOptions, WebhookOptions, WorkerOptions


def _duration(name: str, default: str | None, help: str) -> Decorator:
    return option(name, type=values.positive_duration, metavar="TIME", default=default, help=help)


def _switch(name: str, help: str) -> Decorator:
    """On by default, and set as Go's flags are: `--name` or `--name=false`."""
    return option(
        name,
        type=bool,
        is_flag=False,
        flag_value="true",
        default="true",
        metavar="[true|false]",
        help=help,
    )


log = options.several(
    option("--nats-replicas", type=click.IntRange(1, 5), default=1, help="Copies of a new log."),
    option("--partitions", type=click.IntRange(1, 1024), help="Of a new log.  [default: 32]"),
    option(
        "--log-max-bytes",
        type=values.size,
        metavar="SIZE",
        help="The log's limit. It raises that of an existing log.  [default: 1Gi]",
    ),
)


@dataclass(frozen=True)
class ProcessOptions:
    controllers: tuple[str, ...]
    namespace: str
    api_export_name: str | None
    listen: tuple[str | None, int] | None
    traces: bool
    log_format: str
    verbosity: int


process = group(
    "process",
    ProcessOptions,
    options.controllers,
    options.namespace,
    options.api_export,
    option(
        "--listen",
        type=values.address,
        metavar="[HOST:]PORT",
        help="Serve /healthz, /readyz and /metrics here. The host * is every address.",
    ),
    option("--traces", is_flag=True, help="Send OpenTelemetry traces, where OTEL_* says."),
    option("--log-format", type=click.Choice(["text", "json"]), default="text", help="Of stderr."),
    option(
        "--verbosity",
        "--v",
        "-v",
        "verbosity",
        type=values.verbosity,
        metavar="[N]",
        default="0",
        is_flag=False,
        flag_value="4",
        show_default=False,
        help="Alone, or from 4 up: also log reconciles that did nothing.",
    ),
    option(
        "--logtostderr",
        type=bool,
        is_flag=False,
        flag_value="true",
        hidden=True,
        expose_value=False,
        help="Logs always go to stderr.",
    ),
)


selector = option(
    "--selector", "-l", default="", metavar="LABELS", help="Watch these objects alone."
)
_WATCH = (
    selector,
    _duration("--watch-timeout", "30s", "Renew each watch this often, so that a dead one shows."),
    _duration("--relist-every", "1h", "Compare the log with a full list this often."),
    _duration("--retention", "24h", "Keep a deleted object's events this long."),
)


lease_lock_name = option(
    "--lease-lock-name", metavar="NAME", help="[default: <installation>-watcher]"
)
_ELECTION = (
    _switch("--leader-elect", "Publish only while holding a Lease."),
    _duration(
        "--leader-elect-lease-duration", "8s", "How long a leader that hangs keeps the Lease."
    ),
    lease_lock_name,
    option(
        "--lease-lock-namespace",
        also=("POD_NAMESPACE",),
        type=values.label,
        metavar="NAME",
        help="[default: $POD_NAMESPACE, else the context's]",
    ),
    option(
        "--holder-identity",
        also=("POD_NAME",),
        metavar="NAME",
        help="[default: $POD_NAME, else host and process]",
    ),
)


election = group("watcher", WatcherOptions, *_ELECTION)
watcher = group("watcher", WatcherOptions, *_WATCH, *_ELECTION)

store = option(
    "--store",
    metavar="URL",
    help="sqlite:///FILE or postgresql://...  [default: a file in ~/.local/state/wakeline]",
)
worker = group(
    "worker",
    WorkerOptions,
    store,
    option(
        "--concurrency",
        "--threads",
        "concurrency",
        also=("WAKELINE_THREADS",),
        type=click.IntRange(1, 4096),
        default=16,
        help="Reconciles at once, for each controller and cluster.",
    ),
    _duration("--reconcile-timeout", "60s", "Fail a reconcile that takes longer."),
    _duration("--shutdown-grace", "20s", "After SIGTERM, let reconciles finish for this long."),
    _duration("--lease-duration", "5s", "How long a worker that hangs keeps its partitions."),
    _switch("--journal", "Record reconciles, for history and replay."),
    option(
        "--journal-max-bytes",
        type=values.size,
        metavar="SIZE",
        help="The journal's limit. It raises that of an existing one.  [default: 1Gi]",
    ),
    _duration("--journal-max-age", None, "Of the journal's records, likewise.  [default: 7d]"),
)


webhook_ca = option(
    "--webhook-ca", type=FILE, help="The authority of --webhook-cert, for the API server to trust."
)
webhooks = group(
    "webhooks",
    WebhookOptions,
    option(
        "--webhook-listen",
        type=values.address,
        metavar="[HOST:]PORT",
        default="127.0.0.1:9443",
        help="Serve the controllers' webhooks here, if they have any.",
    ),
    option("--webhook-cert", type=FILE, help="[default: one that is made and rotated]"),
    option("--webhook-key", type=FILE, help="The key of --webhook-cert."),
    webhook_ca,
    option(
        "--webhook-token",
        type=values.token,
        metavar="TEXT",
        help="Answer only a --webhook-url that ends in /TEXT.",
    ),
)


_vm_driver = option(
    "--vm-driver", metavar="NAME", default="docker", help="docker, libvirt, fake or a plugin's."
)
_hosts_file = option(
    "--hosts", type=FILE, help="Several hosts and the tenants' limits, in place of --vm-driver."
)
_fake_dir = option(
    "--fake-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The fake driver's servers.  [default: in ~/.local/state/wakeline]",
)
known_hosts = option("--hosts", type=FILE, help="Refuse a host that this file does not have.")
hosts = group("vm", VmOptions, _vm_driver, _hosts_file, _fake_dir)
vm = group(
    "vm",
    VmOptions,
    _vm_driver,
    _hosts_file,
    options.default_image,
    option(
        "--max-orphans",
        type=click.IntRange(0),
        default=10,
        help="Remove no server without a VM if there are more than this.",
    ),
    _duration("--orphan-grace", "60s", "Remove a server once its VM has been gone this long."),
    _fake_dir,
    option(
        "--fake-delay", type=values.duration, metavar="TIME", default="0", help="Of each creation."
    ),
    option("--fake-failure-rate", type=click.FloatRange(0, 1), default=0, help="Of its effects."),
    option(
        "--fake-record",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Append the fake driver's calls here, as JSON Lines.",
    ),
)
