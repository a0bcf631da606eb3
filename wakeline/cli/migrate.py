"""`wakeline migrate`."""

import sys

import click

from wakeline.cli.shared import options, values
from wakeline.cli.shared.options import option
from wakeline.runtime.options import ClusterOptions


@click.command()
@option(
    "--to",
    "host",
    type=values.host,
    metavar="HOST",
    help="The target host.  [default: the emptiest one that the VM fits on]",
)
@option(
    "--no-wait", is_flag=True, help="Create the VirtualMachineMigration, and do not wait for it."
)
@options.migration_timeout
@options.the_vm
def migrate(
    host: str | None,
    no_wait: bool,
    timeout: float | None,
    target: values.Target,
    namespace: str | None,
    cluster: ClusterOptions,
) -> None:
    """Move a running guest to another host.

    It exits 1 if the guest stays where it was.
    """
    from wakeline.cli.work import moving

    place = target.namespace or namespace
    has_moved = moving.migrate(cluster, place, target.name, host, wait=not no_wait, timeout=timeout)
    sys.exit(0 if has_moved else 1)
