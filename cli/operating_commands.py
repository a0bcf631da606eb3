"""The commands that look at a running installation, or act on it."""

import sys
from pathlib import Path

import click

from wakeline.cli import manager_options, options, values
from wakeline.cli.options import option
from wakeline.runtime.options import (
    ClusterOptions,
    NatsOptions,
    VmOptions,
    WatcherOptions,
    log_settings,
    store_address,
)

_ROLES = ["watcher", "worker"]


@click.command()
@option("--watch", "-w", is_flag=True, help="Show it again and again, until Ctrl-C.")
@options.output
@options.nats
def status(watch: bool, output: str, nats: NatsOptions) -> None:
    """Show what runs, what is stuck, and why.

    It exits 1 if the installation has a problem.
    """
    from wakeline.cli import status

    sys.exit(0 if status.show(log_settings(nats), output, watch=watch) else 1)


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
    from wakeline.cli import retrying
    from wakeline.events.reports import RetryRequest

    if bool(target) == everything:
        raise click.UsageError("name one object, like vm/test-vm, or pass --all")
    kind, place, name = target or (None, None, None)
    request = RetryRequest(kind=kind, name=name, namespace=place or namespace, cluster=cluster)
    retrying.retry(log_settings(nats), request, output)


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
@manager_options.store
@manager_options.election
@manager_options.vm
def doctor(
    roles: tuple[str, ...],
    output: str,
    cluster: ClusterOptions,
    controllers: tuple[str, ...],
    namespace: str,
    api_export_name: str | None,
    nats: NatsOptions,
    store: str | None,
    watcher: WatcherOptions,
    vm: VmOptions,
) -> None:
    """Check each server and right, and say what mends it.

    Give it the options and the credentials of the processes. It changes nothing.
    """
    from wakeline.cli import doctor, loading
    from wakeline.runtime.built_in import is_vm
    from wakeline.runtime.doctor import server_checks
    from wakeline.runtime.doctor.cluster_checks import ClusterChecks

    loaded, roles = loading.load(controllers), roles or tuple(_ROLES)
    in_cluster = ClusterChecks(
        cluster, loaded, controllers, nats.installation, namespace, roles, watcher, api_export_name
    )
    examinations = [in_cluster.all(), server_checks.nats(log_settings(nats))]
    if "worker" in roles:
        examinations.append(server_checks.store(store_address(store)))
        if any(map(is_vm, loaded)):
            examinations.append(server_checks.hosts(vm))
    sys.exit(0 if doctor.run(examinations, output) else 1)


@click.command()
@options.exported_log
@options.ui_port
@option("--ui-token", type=values.token, metavar="TEXT", help="[default: a new one, in the link]")
@options.nats
@options.controllers
def ui(
    file: Path | None,
    ui_port: int,
    ui_token: str | None,
    nats: NatsOptions,
    controllers: tuple[str, ...],
) -> None:
    """Serve a read-only web page of a running installation, or of an exported log.

    With --file, pass --controller to see your kinds' columns and short names. A running
    installation reports those itself.
    """
    from wakeline.cli import loading
    from wakeline.runtime.status import kinds
    from wakeline.ui import server

    def announce(link: str) -> None:
        click.echo(f"Open {link}\nCtrl-C stops the page.")

    known = kinds.described([*loading.load(controllers if file else ()), *loading.built_in()])
    server.run(file or log_settings(nats), known, ui_port, ui_token, announce)


COMMANDS = (status, retry, doctor, ui)
