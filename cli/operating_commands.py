"""The commands that look at a running installation, or act on it."""

import sys
from pathlib import Path

import click

from wakeline.cli import options, service_options, values
from wakeline.cli.options import ClusterOptions, NatsOptions, option
from wakeline.cli.service_options import ElectionOptions, VmOptions

_ROLES = ["watcher", "worker"]


@click.command()
@option("--watch", "-w", is_flag=True, help="Show it again and again, until Ctrl-C.")
@options.output
@options.nats
def status(watch: bool, output: str, nats: NatsOptions) -> None:
    """Show what runs, what is stuck, and why.

    It exits 1 if the installation has a problem.
    """
    from wakeline.cli.operating import status

    sys.exit(0 if status.show(nats.log_settings(), output, watch=watch) else 1)


@click.command()
@click.argument("target", metavar="[KIND/NAME]", required=False, type=values.target)
@option("--all", "everything", is_flag=True, help="Every object that is failing.")
@options.any_namespace
@options.any_cluster
@options.output
@options.nats
def retry(
    target: values.Target | None,
    everything: bool,
    namespace: str | None,
    cluster: str | None,
    output: str,
    nats: NatsOptions,
) -> None:
    """Clear an object's backoff and reconcile it now.

    Name it like vm/test-vm, or with its namespace: vm/shop/web.
    """
    from wakeline.cli.operating import retrying
    from wakeline.events.reports import RetryRequest

    if bool(target) == everything:
        raise click.UsageError("name one object, like vm/test-vm, or pass --all")
    kind, place, name = target or (None, None, None)
    request = RetryRequest(kind=kind, name=name, namespace=place or namespace, cluster=cluster)
    retrying.retry(nats.log_settings(), request, output)


@click.command()
@option(
    "--role",
    "roles",
    type=click.Choice(_ROLES),
    multiple=True,
    help="Check what this process needs, and no more.  [default: both]",
)
@options.output
@options.cluster
@options.controllers
@options.namespace
@options.api_export
@options.nats
@service_options.store
@service_options.election
@service_options.vm
def doctor(
    roles: tuple[str, ...],
    output: str,
    cluster: ClusterOptions,
    controllers: tuple[str, ...],
    namespace: str,
    api_export_name: str | None,
    nats: NatsOptions,
    store: str | None,
    election: ElectionOptions,
    vm: VmOptions,
) -> None:
    """Check each server and right, and say what mends it.

    Give it the options and the credentials of the processes. It changes nothing.
    """
    from wakeline.cli import loading
    from wakeline.cli.operating import doctor, server_checks
    from wakeline.cli.operating.cluster_checks import ClusterChecks

    loaded, roles = loading.load(controllers), roles or tuple(_ROLES)
    in_cluster = ClusterChecks(
        cluster, loaded, controllers, nats.installation, namespace, roles, election, api_export_name
    )
    examinations = [in_cluster.all(), server_checks.nats(nats.log_settings())]
    if "worker" in roles:
        examinations.append(server_checks.store(service_options.store_address(store)))
        if any(map(loading.is_vm, loaded)):
            examinations.append(server_checks.hosts(vm))
    sys.exit(0 if doctor.run(examinations, output) else 1)


@click.command()
@options.exported_log
@options.ui_port
@option("--ui-token", type=values.token, metavar="TEXT", help="[default: a new one, in the link]")
@options.nats
def ui(file: Path | None, ui_port: int, ui_token: str | None, nats: NatsOptions) -> None:
    """Serve a read-only page, live or of an exported log."""
    from wakeline.cli.ui import server

    server.run(file or nats.log_settings(), ui_port, ui_token)


COMMANDS = (status, retry, doctor, ui)
