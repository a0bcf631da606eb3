"""`wakeline upgrade-storage`."""

import click

from wakeline._internal.support.terminal import echo
from wakeline.cli.shared import options
from wakeline.runtime.options import ClusterOptions


@click.command("upgrade-storage")
@options.cluster
@options.controllers
def upgrade_storage(cluster: ClusterOptions, controllers: tuple[str, ...]) -> None:
    """Store every object in its controller's version, so that older ones can be dropped.

    If the versions differ in their fields, a worker must be running to convert them.
    """
    from wakeline.runtime import installing, loading

    echo(*installing.upgrade_storage(cluster, loading.load(controllers)))
