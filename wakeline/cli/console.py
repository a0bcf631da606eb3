"""`wakeline console`."""

import click

from wakeline.cli.shared import manager_options, options, values
from wakeline.runtime.options import ClusterOptions, VmOptions


@click.command()
@options.the_vm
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
    from wakeline.cli.work import consoles

    wanted = consoles.Wanted(target.namespace or namespace, target.name, cluster, installation, vm)
    consoles.console(wanted)
