"""The options of the watcher and the workers."""

from dataclasses import dataclass
from pathlib import Path

import click

from wakeline.cli.shared import options, values
from wakeline.cli.shared.options import FILE, Decorator, group, option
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
    option(
        "--nats-replicas",
        type=click.IntRange(1, 5),
        default=1,
        help="How many copies NATS keeps of the streams. Read only when they are created.",
    ),
    option(
        "--log-max-bytes",
        type=values.size,
        metavar="SIZE",
        help="The log's size limit. An existing limit is raised, never lowered.  [default: 1Gi]",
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
        help="Serve /healthz, /readyz and /metrics at this address. Use *:PORT for all interfaces.",
    ),
    option(
        "--traces",
        is_flag=True,
        help="Send OpenTelemetry traces. The OTEL_* variables configure the exporter.",
    ),
    option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="The format of the log lines on stderr.",
    ),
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
        help="With -v, or a level of 4 or more, also log the reconciles that did nothing.",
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
    "--selector",
    "-l",
    default="",
    metavar="LABELS",
    help="Reconcile only the objects that match this label selector.",
)
_WATCH = (
    selector,
    _duration(
        "--watch-timeout", "30s", "Restart each watch this often, which detects a dead connection."
    ),
    _duration(
        "--relist-every", "1h", "List every object this often, and correct the log if it differs."
    ),
    _duration("--retention", "24h", "Keep a deleted object's events this long."),
)


lease_lock_name = option(
    "--lease-lock-name",
    metavar="NAME",
    help="The name of the watchers' Lease.  [default: <installation>-watcher]",
)
_ELECTION = (
    _switch("--leader-elect", "Elect one leader among the watchers, with a Lease."),
    _duration(
        "--leader-elect-lease-duration", "8s", "How long a leader that hangs keeps the Lease."
    ),
    lease_lock_name,
    option(
        "--lease-lock-namespace",
        also=("POD_NAMESPACE",),
        type=values.label,
        metavar="NAME",
        help="The namespace of the Lease.  [default: $POD_NAMESPACE, else the context's]",
    ),
    option(
        "--holder-identity",
        also=("POD_NAME",),
        metavar="NAME",
        help="This watcher's name in the Lease.  [default: $POD_NAME, else host name and PID]",
    ),
)


election = group("watcher", WatcherOptions, *_ELECTION)
watcher = group("watcher", WatcherOptions, *_WATCH, *_ELECTION)

store = option(
    "--store",
    metavar="URL",
    help="The database for leases, retries and timers: sqlite:///FILE or postgresql://...  "
    "[default: a SQLite file in ~/.local/state/wakeline]",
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
        help="How many reconciles run at once, for each controller and cluster.",
    ),
    _duration("--reconcile-timeout", "60s", "Fail a reconcile that takes longer."),
    _duration("--shutdown-grace", "20s", "After SIGTERM, let reconciles finish for this long."),
    _duration("--lease-duration", "5s", "How long a worker that hangs keeps its partitions."),
    _switch("--journal", "Record reconciles, for history and replay."),
    option(
        "--journal-max-bytes",
        type=values.size,
        metavar="SIZE",
        help="The journal's size limit. An existing one is raised, never lowered.  [default: 1Gi]",
    ),
    _duration(
        "--journal-max-age",
        None,
        "How long the journal keeps a record. It is raised, never lowered.  [default: 7d]",
    ),
)


webhook_ca = option(
    "--webhook-ca",
    type=FILE,
    help="The CA certificate that signed --webhook-cert. It goes into each caBundle.",
)
webhooks = group(
    "webhooks",
    WebhookOptions,
    option(
        "--webhook-listen",
        type=values.address,
        metavar="[HOST:]PORT",
        default="127.0.0.1:9443",
        help="Serve the controllers' webhooks at this address, if they have any.",
    ),
    option(
        "--webhook-cert",
        type=FILE,
        help="The webhooks' TLS certificate.  [default: the workers make and rotate their own]",
    ),
    option("--webhook-key", type=FILE, help="The private key of --webhook-cert."),
    webhook_ca,
    option(
        "--webhook-token",
        type=values.token,
        metavar="TEXT",
        help="Answer only webhook requests that carry this token. End --webhook-url in /TEXT.",
    ),
)


_vm_driver = option(
    "--vm-driver",
    metavar="NAME",
    default="docker",
    help="What runs the VMs: docker, libvirt, fake, or the name of a driver plugin.",
)
_hosts_file = option(
    "--hosts", type=FILE, help="A YAML file of hosts, images and limits. It replaces --vm-driver."
)
_fake_dir = option(
    "--fake-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the fake driver keeps its files.  [default: in ~/.local/state/wakeline]",
)
known_hosts = option(
    "--hosts", type=FILE, help="The hosts file. With it, a host that has no VM counts as drained."
)
hosts_with_a_store = option(
    "--hosts", type=FILE, required=True, help="The hosts file, which names the store of backups."
)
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
        help="If more servers than this have no VM, stop none of them, and say so.",
    ),
    _duration(
        "--orphan-grace", "60s", "Stop and keep a server once its VM has been gone this long."
    ),
    _fake_dir,
    option(
        "--fake-delay",
        type=values.duration,
        metavar="TIME",
        default="0",
        help="How long the fake driver takes to create a server.",
    ),
    option(
        "--fake-failure-rate",
        type=click.FloatRange(0, 1),
        default=0,
        help="The fraction of the fake driver's changes that fail.",
    ),
    option(
        "--fake-record",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Append the fake driver's calls to this file, as JSON Lines.",
    ),
)
