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
@option("--watch", "-w", is_flag=True, help="Refresh every 2 s, until Ctrl-C.")
@options.output
@options.nats
def status(watch: bool, output: str, nats: NatsOptions) -> None:
    """Show the watchers, the workers, and the objects that are stuck.

    It exits 1 if a process or a server has a problem. A stuck object alone does not count.
    """
    from wakeline.cli import status

    sys.exit(0 if status.show(log_settings(nats), output, watch=watch) else 1)


@click.command()
@click.argument("target", metavar="[KIND/NAME]", required=False, type=values.target)
@option("--all", "everything", is_flag=True, help="Retry every object that is failing.")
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

    Name the object as KIND/NAME, like vm/web, or with its namespace, like vm/shop/web.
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
    help="Check only what a watcher or a worker needs.  [default: both]",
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
    """Check each connection and permission, and print the fix.

    Run it with the same options and credentials as the watcher and the workers. It changes nothing.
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
@option(
    "--ui-token",
    type=values.token,
    metavar="TEXT",
    help="The token that the page asks for.  [default: a new one, printed in the link]",
)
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
