"""`wakeline preview`."""

import sys

import click

from wakeline.cli.shared import manager_options, options
from wakeline.runtime.options import ClusterOptions


@click.command()
@options.cluster
@options.controllers
@options.namespace
@manager_options.selector
@options.installation
def preview(
    cluster: ClusterOptions,
    controllers: tuple[str, ...],
    namespace: str,
    selector: str,
    installation: str,
) -> None:
    """Print what a controller would do to each live object, and what it must take over.

    It changes nothing. Writes are dry runs, and of the services it calls only the queries. It exits
    1 if a reconcile fails or cannot be followed to its end, or if takes_over() lacks something.
    """
    from wakeline.cli.work import taking_over
    from wakeline.runtime import loading

    scope = taking_over.Scope(cluster, loading.load(controllers), namespace, selector)
    sys.exit(0 if taking_over.preview(scope, installation) else 1)
