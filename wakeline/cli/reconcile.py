"""`wakeline reconcile`."""

import gc
from typing import Any

import click

from wakeline.cli.shared import manager_options, options


@click.command()
@options.cluster
@options.nats
@manager_options.log
@manager_options.worker
@manager_options.webhooks
@manager_options.vm
@manager_options.process
def reconcile(**groups: Any) -> None:
    """Run one worker, which reconciles. Workers share the objects."""
    gc.disable()  # Importing makes next to no garbage. `serve` turns it on again.
    from wakeline.cli.work import serving

    serving.serve(**groups)
