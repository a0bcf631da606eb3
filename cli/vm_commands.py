"""The commands that look into a VM, move it, or deal with a server that none uses."""

import sys
from pathlib import Path

import click

from wakeline.cli import manager_options, options, values
from wakeline.cli.options import option
from wakeline.runtime.options import ClusterOptions, VmOptions

_the_vm = options.several(
    click.argument("target", metavar="vm/NAME", type=values.vm_target),
    option(
        "--namespace",
        "-n",
        type=values.label,
        metavar="NAME",
        help="The VM's namespace.  [default: the context's]",
    ),
    options.cluster,
)
_timeout = option(
    "--timeout",
    type=values.positive_duration,
    metavar="TIME",
    help="Stop waiting after this long. The migration itself goes on.",
)


@click.command()
@option(
    "--follow", "-f", is_flag=True, help="Keep printing until the VM stops, or you press Ctrl-C."
)
@_the_vm
@options.installation
@manager_options.hosts
def logs(
    follow: bool,
    target: values.Target,
    namespace: str | None,
    cluster: ClusterOptions,
    installation: str,
    vm: VmOptions,
) -> None:
    """Print a guest's serial log, or a container's output.

    It connects straight to the VM's host, with your own credentials.
    """
    from wakeline.cli import consoles

    wanted = consoles.Wanted(target.namespace or namespace, target.name, cluster, installation, vm)
    consoles.logs(wanted, follow=follow)


@click.command()
@_the_vm
@options.installation
@manager_options.hosts
def console(
    target: values.Target,
    namespace: str | None,
    cluster: ClusterOptions,
    installation: str,
    vm: VmOptions,
) -> None:
    """Attach to a guest's serial console, or a container's output.

    Press Ctrl-] to detach. It connects straight to the VM's host, with your own credentials.
    """
    from wakeline.cli import consoles

    wanted = consoles.Wanted(target.namespace or namespace, target.name, cluster, installation, vm)
    consoles.console(wanted)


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
@_timeout
@_the_vm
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
    from wakeline.cli import moving

    place = target.namespace or namespace
    has_moved = moving.migrate(cluster, place, target.name, host, wait=not no_wait, timeout=timeout)
    sys.exit(0 if has_moved else 1)


@click.command()
@click.argument("host", type=values.host)
@option(
    "--parallel", type=click.IntRange(1, 64), default=2, help="How many migrations run at once."
)
@_timeout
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
    from wakeline.cli import moving

    sys.exit(0 if moving.drain(cluster, namespace or "", host, hosts, parallel, timeout) else 1)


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
    from wakeline.cli import keeping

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
    from wakeline.cli import keeping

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
    from wakeline.cli import keeping

    where = keeping.Where(cluster, installation, vm, namespace or "")
    keeping.remove(where, servers, is_confirmed=yes)


COMMANDS = (logs, console, migrate, drain, kept)
