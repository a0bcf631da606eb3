"""`wakeline watch`."""

import gc
from typing import Any

import click

from wakeline.cli.shared import manager_options, options


@click.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.watcher
@manager_options.process
def watch(**groups: Any) -> None:
    """Run the watcher, which publishes the cluster's changes to the log."""
    gc.disable()  # Importing makes next to no garbage. `serve` turns it on again.
    from wakeline.cli.work import serving

    serving.serve(**groups)
