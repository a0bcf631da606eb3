"""`wakeline lost-host`."""

import sys
from pathlib import Path

import click

from wakeline.cli.shared import manager_options, options, values
from wakeline.runtime.options import ClusterOptions


@click.command("lost-host")
@click.argument("host", type=values.host)
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@options.any_namespace
@manager_options.hosts_with_a_store
@options.cluster
def lost_host(
    host: str, yes: bool, namespace: str | None, hosts: Path, cluster: ClusterOptions
) -> None:
    """Declare a host lost, and restore its VMs elsewhere from their newest backups.

    That loses what they have written since, so it first says how old each backup is, and asks.
    It exits 1 if any VM or disk is not restored.
    """
    from wakeline.cli.work import recovering

    is_whole = recovering.declare_lost(hosts, cluster, namespace or "", host, is_confirmed=yes)
    sys.exit(0 if is_whole else 1)
