"""`wakeline doctor`."""

import sys

import click

from wakeline.cli.shared import manager_options, options
from wakeline.cli.shared.options import option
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
    from wakeline.cli.work import examining
    from wakeline.runtime import loading
    from wakeline.runtime.doctor import server_checks
    from wakeline.runtime.doctor.cluster_checks import ClusterChecks

    loaded, roles = loading.load(controllers), roles or tuple(_ROLES)
    in_cluster = ClusterChecks(
        cluster, loaded, controllers, nats.installation, namespace, roles, watcher, api_export_name
    )
    examinations = [in_cluster.all(), server_checks.nats(log_settings(nats))]
    if "worker" in roles:
        examinations.append(server_checks.store(store_address(store)))
        if any(map(loading.uses_hosts, loaded)):
            examinations.append(server_checks.hosts(vm))
    sys.exit(0 if examining.run(examinations, output) else 1)
