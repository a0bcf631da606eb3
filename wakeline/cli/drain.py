"""`wakeline drain`."""

import sys
from pathlib import Path

import click

from wakeline.cli.shared import manager_options, options, values
from wakeline.cli.shared.options import option
from wakeline.runtime.options import ClusterOptions


@click.command()
@click.argument("host", type=values.host)
@option(
    "--parallel", type=click.IntRange(1, 64), default=2, help="How many migrations run at once."
)
@options.migration_timeout
@manager_options.known_hosts
@options.any_namespace
@options.cluster
def drain(
    host: str,
    parallel: int,
    timeout: float | None,
    hosts: Path | None,
    namespace: str | None,
    cluster: ClusterOptions,
) -> None:
    """Move every guest off a cordoned host.

    First set the host's `cordoned: true` in the hosts file. It exits 1 if any VM stays.
    """
    from wakeline.cli.work import moving

    sys.exit(0 if moving.drain(cluster, namespace or "", host, hosts, parallel, timeout) else 1)
