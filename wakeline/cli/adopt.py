"""`wakeline adopt`."""

import click

from wakeline.cli.shared import options
from wakeline.cli.shared.options import option
from wakeline.runtime.options import ClusterOptions


@click.command()
@options.cluster
@options.installation
@options.namespace
@option("--dry-run", is_flag=True, help="Print what would be adopted, and change nothing.")
def adopt(cluster: ClusterOptions, installation: str, namespace: str, dry_run: bool) -> None:
    """Take over controller101's running containers.

    It looks for them on the engine at DOCKER_HOST. No container is restarted.
    """
    from wakeline.cli.work import adoption

    if not adoption.adopt(cluster, installation, namespace, dry_run=dry_run):
        raise SystemExit(1)
