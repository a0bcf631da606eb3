"""`wakeline logs`."""

import click

from wakeline.cli.shared import manager_options, options, values
from wakeline.cli.shared.options import option
from wakeline.runtime.options import ClusterOptions, VmOptions


@click.command()
@option(
    "--follow", "-f", is_flag=True, help="Keep printing until the VM stops, or you press Ctrl-C."
)
@options.the_vm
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
    from wakeline.cli.work import consoles

    wanted = consoles.Wanted(target.namespace or namespace, target.name, cluster, installation, vm)
    consoles.logs(wanted, follow=follow)
