"""The commands that look into a VM, or move it."""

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

    if hosts:
        moving.require_known(host, hosts)
    sys.exit(0 if moving.drain(cluster, namespace or "", host, parallel, timeout) else 1)


COMMANDS = (logs, console, migrate, drain)
