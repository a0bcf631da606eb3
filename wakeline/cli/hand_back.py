"""`wakeline hand-back`."""

import sys

import click

from wakeline.cli.shared import manager_options, options
from wakeline.runtime.options import ClusterOptions


@click.command("hand-back")
@options.cluster
@options.controllers
@options.namespace
@manager_options.selector
def hand_back(
    cluster: ClusterOptions, controllers: tuple[str, ...], namespace: str, selector: str
) -> None:
    """Give a controller's objects back to the operator that its takes_over() names.

    Stop the workers first. Each object gets that operator's finalizer in place of ours, and each
    child its field manager. You can run it again.
    """
    from wakeline.cli.work import taking_over
    from wakeline.runtime import loading

    scope = taking_over.Scope(cluster, loading.load(controllers), namespace, selector)
    sys.exit(0 if taking_over.hand_back(scope) else 1)
