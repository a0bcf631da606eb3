"""`wakeline kept`."""

import sys

import click

from wakeline.cli.shared import manager_options, options
from wakeline.runtime.options import ClusterOptions, VmOptions

_kept_servers = options.several(
    options.any_namespace, options.cluster, options.installation, manager_options.hosts
)


@click.group()
def kept() -> None:
    """List the servers that no VM uses, give one back, or remove it.

    These connect straight to the hosts, with your own credentials.
    """


@kept.command("list")
@_kept_servers
def list_kept(
    namespace: str | None, cluster: ClusterOptions, installation: str, vm: VmOptions
) -> None:
    """List the servers that no VM uses.

    It exits 1 if a host could not be asked.
    """
    from wakeline.cli.work import keeping

    sys.exit(0 if keeping.show(keeping.Where(cluster, installation, vm, namespace or "")) else 1)


@kept.command("give-back")
@click.argument("server")
@_kept_servers
def give_back(
    server: str, namespace: str | None, cluster: ClusterOptions, installation: str, vm: VmOptions
) -> None:
    """Give a kept server back to the VM of its namespace and name.

    The server that the VM has now is stopped, and is kept in its turn.
    """
    from wakeline.cli.work import keeping

    keeping.give_back(keeping.Where(cluster, installation, vm, namespace or ""), server)


@kept.command("remove")
@click.argument("servers", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@_kept_servers
def remove_kept(
    servers: tuple[str, ...],
    yes: bool,
    namespace: str | None,
    cluster: ClusterOptions,
    installation: str,
    vm: VmOptions,
) -> None:
    """Remove kept servers, with their disks and snapshots."""
    from wakeline.cli.work import keeping

    where = keeping.Where(cluster, installation, vm, namespace or "")
    keeping.remove(where, servers, is_confirmed=yes)
