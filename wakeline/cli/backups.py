"""`wakeline backups`."""

import sys
from pathlib import Path

import click

from wakeline.cli.shared import manager_options, options, values
from wakeline.runtime.options import ClusterOptions


@click.group()
def backups() -> None:
    """List the backups in the store, restore one as a new VM, or remove one.

    These connect straight to the store, with your own credentials. A BACKUP is written as the list
    has it. NAMESPACE/VM stands for that VM's newest good one.
    """


@backups.command("list")
@options.any_namespace
@manager_options.hosts_with_a_store
def list_backups(namespace: str | None, hosts: Path) -> None:
    """List the backups in the store. It needs no cluster.

    It exits 1 if any is damaged.
    """
    from wakeline.cli.work import archiving

    sys.exit(0 if archiving.show(hosts, namespace) else 1)


@backups.command()
@click.argument("backup")
@click.option("--as", "name", type=values.dotted_name, help="Make a clone with this name.")
@manager_options.hosts_with_a_store
@options.cluster
def restore(backup: str, name: str | None, hosts: Path, cluster: ClusterOptions) -> None:
    """Create a VM and its disks as a backup describes them, with that backup's data.

    To restore a VM that exists, create a VirtualMachineRestore instead.
    """
    from wakeline.cli.work import archiving

    archiving.restore(hosts, cluster, backup, name)


@backups.command()
@click.argument("vm", metavar="NAMESPACE/VM")
@manager_options.hosts_with_a_store
@options.cluster
def allow(vm: str, hosts: Path, cluster: ClusterOptions) -> None:
    """Let this cluster's namespace restore the backups that another cluster made of a VM.

    `restore` does that too. This is for when you apply your own manifests.
    """
    from wakeline.cli.work import archiving

    archiving.allow(hosts, cluster, vm)


@backups.command()
@click.argument("names", metavar="BACKUP...", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@manager_options.hosts_with_a_store
@options.cluster
def remove(names: tuple[str, ...], yes: bool, hosts: Path, cluster: ClusterOptions) -> None:
    """Remove backups from the store, for good. Each must be named in full."""
    from wakeline.cli.work import archiving

    archiving.remove(hosts, cluster, names, is_confirmed=yes)
